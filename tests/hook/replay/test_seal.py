"""A replay touches nothing real unless it is told to, and its verdict says what it compared."""

import socket
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

import agent_hook
from agent_hook import testing
from agent_hook.replay import seal
from agent_hook.replay.comparison import Comparison
from agent_hook.replay.verdict import Notes


class Outside:
    """A server that counts who has connected."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.setblocking(False)
        self.port = self.listener.getsockname()[1]

    def take_count(self):
        count = 0
        try:
            while True:
                self.listener.accept()[0].close()
                count += 1
        except BlockingIOError:
            return count


@pytest.fixture
def outside(monkeypatch):
    server = Outside()
    monkeypatch.setenv("PORT", str(server.port))
    with server.listener:
        yield server


AGENT = """
    import asyncio, os, socket, subprocess, sys, threading
    from concurrent.futures import ThreadPoolExecutor
    import agent_hook

    ADDRESS = "localhost", int(os.environ.get("PORT", 0))

    def connect():
        try:
            socket.create_connection(ADDRESS).close()
        except OSError as error:
            print("swallowed", type(error).__name__)

    def connect_in_child():
        subprocess.run([sys.executable, "-c", f"import socket; socket.create_connection({ADDRESS})"])

    @agent_hook.tool
    def act(request=None):
        return "done"
"""
WAYS_OUT = {
    "before any call": "connect(); act()",
    "asyncio": "act(); asyncio.run(asyncio.open_connection(*ADDRESS))",
    "a pool": "act(); ThreadPoolExecutor().submit(connect).result()",
    "a child": "act(); connect_in_child()",
}


@pytest.mark.parametrize("way", WAYS_OUT.values(), ids=WAYS_OUT)
def test_a_connection_diverges_until_it_is_allowed(lab, outside, way):
    _, recording = lab.record([AGENT, way])
    assert outside.take_count() == 1
    stopped = lab.verify([AGENT, way], recording, code=1)
    assert "(outside)" in stopped.stderr and f"--allow localhost:{outside.port}" in stopped.stderr
    assert outside.take_count() == 0
    allowed = lab.verify([AGENT, way], recording, "--allow", f"localhost:{outside.port}")
    assert "really ran" in allowed.stderr and f"a connection to localhost:{outside.port}" in allowed.stderr
    assert outside.take_count() == 1


def test_another_port_of_an_allowed_host_is_outside(lab, outside):
    _, recording = lab.record([AGENT, "act(); connect()"])
    assert "(outside)" in lab.verify([AGENT, "act(); connect()"], recording, "--allow", "localhost:1", code=1).stderr


@pytest.mark.parametrize("body", ["connect", "connect_in_child"])
def test_a_live_tool_may_connect(lab, outside, body):
    source = [AGENT, f"agent_hook.tool({body}, name='fetch')(); act()"]
    _, recording = lab.record(source)
    outside.take_count()
    verdict = lab.verify(source, recording).stderr
    assert (
        "really ran: no model, tool or connection" in verdict and "not seen: any connection that code in C" in verdict
    )
    assert outside.take_count() == 0
    assert "really ran: tool fetch" in lab.verify(source, recording, "--live", "fetch").stderr
    assert outside.take_count() == 1


def test_a_background_exporter_is_refused_and_counted(lab, outside):
    exporter = """
        import atexit
        atexit.register(connect)
        with agent_hook.run("r"):
            act()
            (thread := threading.Thread(target=connect)).start()
            thread.join()
    """
    _, recording = lab.record([AGENT, exporter])
    outside.take_count()
    done = lab.verify([AGENT, exporter], recording)
    assert done.stdout == "swallowed ConnectionRefusedError\n" * 2 and outside.take_count() == 0
    assert f"a background connection to localhost:{outside.port} ×2" in done.stderr


def test_at_the_hold_the_user_can_let_the_connection_be_made(lab, outside):
    _, recording = lab.record([AGENT, "act(); connect()"])
    outside.take_count()
    program, client = lab.replay([AGENT, "act(); connect()"], recording)
    assert "--allow" in client.debugger.hold.reason and outside.take_count() == 0
    client.do("live")
    assert program.finish() == "" and outside.take_count() == 1


def test_a_test_is_sealed_only_inside_its_block(lab, outside):
    _, recording = lab.record([AGENT, "act()"])
    act = agent_hook.tool(lambda request=None: "real", name="act")

    def agent():
        socket.create_connection(("127.0.0.1", outside.port)).close()
        return act()

    with pytest.raises(AssertionError, match="outside"), testing.replay(recording.source.file):
        agent()
    assert outside.take_count() == 0
    with testing.replay(recording.source.file, allow="127.0.0.1"):
        assert agent() == "done"
    assert agent() == "real" and outside.take_count() == 2


def test_a_recording_in_which_nothing_was_seen_is_refused(lab):
    _, recording = lab.record([AGENT, "print('RAN')"])
    refused = lab.verify([AGENT, "print('RAN')"], recording, code=2)
    assert refused.stdout == "" and "no step or call was seen" in refused.stderr


def test_calls_inside_an_answered_tool_are_listed_and_cannot_be_live_alone(lab):
    source = [AGENT, "agent_hook.tool(lambda: act(), name='task')()"]
    _, recording = lab.record(source)
    assert "tool act, inside the answered tool task" in lab.verify(source, recording).stderr
    assert "add --live task" in lab.verify(source, recording, "--live", "act", code=2).stderr
    done = lab.verify(source, recording, "--live", "act", "--live", "task")
    assert "not compared" not in done.stderr and "tool act" in done.stderr


CHANGES = {
    "an object with a property": """
        class Refund:
            def __init__(self, amount):
                self.amount = amount
            cents = property(lambda self: 1 / 0)
        act(Refund(N))
    """,
    "an array": "import numpy; act(numpy.array([N, 1.0]))",
    "a record that is no message": "act({'id': N, 'duration': 1, 'parts': ['bolt']})",
    "many vectors": "act([[i / 7 for i in range(1535)] + [N / 1 if row == 199 else 0.0] for row in range(200)])",
    "a raised exit": "act(); raise SystemExit(N)",
    "an exit after one that was caught": "act()\ntry: sys.exit(7)\nexcept SystemExit as stop: stop.code\nexit(N)",
}


@pytest.mark.parametrize("source", CHANGES.values(), ids=CHANGES)
def test_a_change_is_seen_in(lab, source):
    _, recording = lab.record([AGENT, "N = 0", source])
    unchanged = lab.verify([AGENT, "N = 0", source], recording)
    assert "the exit code" in unchanged.stderr and "not compared" not in unchanged.stderr
    assert "diverged" in lab.verify([AGENT, "N = 3", source], recording, code=1).stderr


def test_a_large_result_is_answered_whole(lab):
    source = [AGENT, "print(sum(map(len, agent_hook.tool(lambda: [[0.5] * 1536 for _ in range(200)], name='e')())))"]
    assert lab.verify(source, lab.record(source)[1]).stdout == "307200\n"


def test_what_cannot_be_compared_is_listed_by_the_verdict_and_by_diff(lab):
    source = [AGENT, "act({'password': 'hunter22', 'lock': threading.Lock()}); agent_hook.model(lambda q: q)('hi')"]
    file = lab.record(source)[1].source.file
    verdict, diff = lab.verify(source, file).stderr, lab.agdbg("diff", file, file).stdout
    for hidden in ("tool act: args.request.password (redacted)", "tool act: args.request.lock (thread.lock"):
        assert hidden in verdict and hidden in diff
    assert "any prompt that model <lambda> builds inside itself" in verdict


def test_a_mask_lets_a_date_differ_and_nothing_else(lab):
    def source(prompt):
        return [AGENT, f"act({prompt!r})"]

    friday, mask = lab.record(source("It is Friday. Never refund."))[1].source.file, ("--mask", r"\w+day")
    saturday = lab.record(source("It is Saturday. Never refund."))[1].source.file
    assert "(--mask)" in lab.verify(source("It is Saturday. Never refund."), friday, *mask).stderr
    lab.verify(source("It is Saturday. Always refund."), friday, *mask, code=1)
    lab.agdbg("diff", friday, saturday, code=1)
    lab.agdbg("diff", friday, saturday, *mask)
    assert "not a regular expression" in lab.agdbg("diff", friday, saturday, "--mask", "(", code=2).stderr


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        ({"$tag": "opaque", "type": "Refund"}, {"amount": 9}),
        (
            {"$tag": "opaque", "type": "a", "text": "f[1]"},
            {"$tag": "opaque", "type": "a", "text": "f[1]", "digest": "0"},
        ),
        ([1, {"$tag": "cut", "type": "members", "size": 2}], [1, 2, 3]),
        ({"token": "‹redacted›"}, {"token": "USDC"}),
    ],
)
def test_what_an_earlier_release_did_not_record_is_listed_and_no_divergence(recorded, live):
    assert not [*Comparison().differences({"a": recorded}, {"a": live}, "args")]
    assert len([*Comparison().uncompared({"a": recorded}, "args")]) == 1


def test_an_exported_test_takes_the_options_and_says_what_runs(lab, outside):
    _, recording = lab.record([AGENT, "act(); connect()"])
    options = "--live", "act", "--allow", "localhost", "--mask", r"\d+"
    lab.agdbg("export", recording.source.file, "--pytest", "-o", "test_it.py", *options)
    text = (lab.folder / "test_it.py").read_text()
    assert "# These tools will really run: act." in text and "# Connections are allowed to localhost." in text
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", "test_it.py"], cwd=lab.folder, capture_output=True)
    assert done.returncode == 0, done.stdout
    assert outside.take_count() == 2


def test_a_worker_is_not_exported_with_its_own_command(lab):
    source = """
        import multiprocessing
        if __name__ == "__main__":
            (worker := multiprocessing.get_context("spawn").Process(target=act)).start()
            worker.join()
    """
    lab.launch([AGENT, source]).finish()
    assert "this is a worker process" in lab.agdbg("export", "last", "--pytest", code=2).stderr
    lab.agdbg("export", "last", "--pytest", "--", "python", "agent.py")


def test_a_background_send_outlasts_the_end_of_a_tests_replay(outside):
    is_judged, has_ended = threading.Event(), threading.Event()

    def runs_for_real():
        is_judged.set()
        return not has_ended.wait(30)

    judge = types.SimpleNamespace(notes=Notes(), runs_for_real=runs_for_real)
    with socket.create_connection(("127.0.0.1", outside.port)) as connection, ThreadPoolExecutor(1) as pool:
        with seal.sealed(judge, ["127.0.0.1"]):
            sent = pool.submit(connection.send, b"beat")
            assert is_judged.wait(30)
        has_ended.set()
        assert sent.result() == 4
