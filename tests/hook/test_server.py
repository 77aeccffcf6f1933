import json

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.programs import ONE_RUN, SHOP


def test_the_handshake_needs_the_token_and_no_origin(lab):
    process = lab.launch([SHOP, ONE_RUN], "--pause").announcement()
    assert process.url.startswith("ws://127.0.0.1:")
    right = {"Authorization": f"Bearer {process.token}"}
    for headers, status in (
        ({}, 401),
        ({"Authorization": "Bearer é"}, 401),
        (right | {"Origin": "http://localhost"}, 403),
    ):
        with pytest.raises(InvalidStatus) as refusal, connect(process.url, additional_headers=headers, proxy=None):
            pass
        assert refusal.value.response.status_code == status


def test_garbage_is_refused_and_changes_nothing(lab):
    program, client = lab.debug([SHOP, ONE_RUN])
    process = program.announcement()
    headers = {"Authorization": f"Bearer {process.token}"}
    with connect(f"{process.url}/?offset=end", additional_headers=headers, proxy=None) as raw:
        for frame in (
            b"\xff",
            '{"id": 7, "command": {"type": "teleport"}}',
            '{"id": 8, "command": {"type": "resume", "how": "x"}}',
        ):
            raw.send(frame)
        messages = (json.loads(frame) for frame in raw)
        acks = (message for message in messages if message["type"] == "ack")
        assert [(ack.get("id", 0), ack["ok"]) for _, ack in zip(range(3), acks, strict=False)] == [
            (0, False),
            (7, False),
            (8, False),
        ]
    assert client.at() == "before step triage"
    assert len(program.stderr.splitlines()) == 1


def test_a_client_reconnects_with_no_gap_and_no_duplicate(lab):
    program, client = lab.debug([SHOP, ONE_RUN], "tool")
    other = lab.attach(program)
    first = client.source._connection
    client._portal.call(first.transport.abort)
    assert other.at("continue") == "before tool refund"
    client.until(lambda: client.source.condition == "live" and client.source._connection not in (first, None))
    client.until(lambda: client.history.last_seq == other.history.last_seq)
    assert client.outline() == other.outline()
