"""`agdbg listen`, and what its listener lets in."""

import http.client
import json
import re
import signal
import urllib.parse

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from agdbg.xstate.program import MAX_FRAME_BYTES
from agent_hook.storage.discovery import live_processes
from tests.debugger.xstate import programs as js

DOOR = {"id": "door", "initial": "shut", "states": {"shut": {"on": {"OPEN": "open"}}, "open": {"type": "final"}}}


def system(name, **fields):
    return json.dumps({"type": f"@statelyai.system.{name}", **fields})


def faults(client):
    return "\n".join(each.entry.name for each in client.calls("fault"))


@js.needs_packages
@pytest.mark.parametrize(("url", "printed"), [("", "started\n"), ("ws://127.0.0.1:1/", "dialled\n")])
def test_the_manuals_example_dials_only_when_it_is_given_an_address(lab, url, printed):
    no_network = 'globalThis.WebSocket = function () { console.log("dialled"); process.exit(); };'
    example = js.manual_blocks()[0].replace("const url =", "//")  # The prelude has that line.
    script = js.write(lab, no_network, js.V5, example, 'console.log("started"); process.exit();')
    assert lab.spawn(["node", script], {"STATELY_INSPECT_URL": url} if url else {}).finish() == printed


@js.needs_packages
def test_programs_started_elsewhere_share_one_recording(lab):
    listener, url = js.listen(lab)
    client = lab.attach(listener)
    first_block = js.manual_blocks()[0].replace("const url =", "//")  # The prelude has that line.
    programs = [
        lab.spawn(["node", js.write(lab, *pieces, name=f"{name}.mjs")], {"STATELY_INSPECT_URL": url})
        for name, pieces in {"a": (js.ADDRESSED_INSPECT, js.V5, js.RUN), "b": (js.V5, first_block)}.items()
    ]
    client.holds(2)  # Both call their root `x:0`.
    programs[0].kill()
    client.holds(1)
    listener.process.send_signal(signal.SIGINT)
    assert listener.finish() == f"{url}\n"
    client.until(lambda: client.source.is_over)
    roots = [run for run in client.history.runs if run.parent is None]
    assert [(run.name, run.entry.status) for run in roots] == [("writer", "unfinished")] * 2
    assert [client.history.state(run)["draft"] for run in roots] == ["about owls"] * 2
    assert client.source.condition == "exited" and live_processes() == []
    assert url.rpartition("/")[2] not in client.source.file.read_text()


def test_only_the_right_path_on_loopback_gets_in_and_no_web_page(lab):
    listener, url = js.listen(lab)
    assert re.fullmatch(r"ws://127\.0\.0\.1:\d+/[\w-]{43}", url)
    bare = url.rpartition("/")[0]
    for address, origin, status in (
        (bare, None, 404),
        (url[:-1], None, 404),
        (f"{bare}/?r={url[-43:]}", None, 404),
        (url, "http://localhost", 403),
        (url, "null", 403),
    ):
        with pytest.raises(InvalidStatus) as refused, connect(address, origin=origin, proxy=None):
            pass
        assert refused.value.response.status_code == status
    parts = urllib.parse.urlsplit(url)
    page = http.client.HTTPConnection(parts.netloc)
    page.request("GET", f"{parts.path}?r=room")
    assert b"agdbg attach" in page.getresponse().read()
    page.close()
    assert "has connected" not in listener.stderr


def test_garbage_and_unknown_messages_are_named_and_the_rest_is_shown(lab):
    listener, url = js.listen(lab)
    client = lab.attach(listener)
    with connect(url, proxy=None) as oversized, pytest.raises(ConnectionClosed):
        oversized.send("x" * (MAX_FRAME_BYTES + 1))
        oversized.recv()
    with connect(url, proxy=None) as connection:
        connection.send(json.dumps({"type": "@statelyai.register", "protocolVersion": 9}))
        assert json.loads(connection.recv()) == {"type": "@statelyai.registered", "protocolVersion": 9}
        for frame in (
            "not json",
            b"\xff\x00",
            "[" * 100_000,
            "null",
            '{"type": "@statelyai.system.actorTeleported"}',
            '{"type": "@xstate.event", "_version": "3.0.0", "sessionId": "lost", "event": {"type": "X"}}',
            '{"type": "@xstate.actor", "sessionId": "bad", "definition": "{"}',
            system("actorSnapshot", sessionId=5),
            system("actorRegistered", sessionId="p", parentSessionId="q"),
            system("actorRegistered", sessionId="q", parentSessionId="p"),
            system("actorRegistered", sessionId="odd", machine={"states": {"a": 5, "b": {"on": 7, "invoke": [3]}}}),
            system("actorSnapshot", sessionId="odd", snapshot={"value": [1], "status": {}}, sent=[{"event": 1}]),
            system("actorSnapshot", sessionId="odd", snapshot={"status": "done"}, sent=[{"event": 1}]),
            system("actorRegistered", sessionId="x:0", actorId="x:0", machine=DOOR),
            system("actorSnapshot", sessionId="x:0", snapshot={"value": "shut", "context": {"cut": "\ud83d"}}),
            system(
                "actorSnapshot", sessionId="x:0", snapshot={"value": "open", "status": "done"}, event={"type": "OPEN"}
            ),
        ):
            connection.send(frame)
        client.until(lambda: "run door ok" in client.outline() and "larger than 32 MiB" in faults(client))
    for named in ("protocol 9", "actorTeleported", "inspect 3.0.0", "not a JSON object", "actorSnapshot message"):
        assert named in faults(client)
    assert [each.entry.name for each in client.calls("enter")] == ["shut", "open"]
    assert "The program goes on" not in listener.stderr
