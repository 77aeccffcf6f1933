"""The first release's recording of each adapter opens whole. Opening needs no framework."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "adapters_1"

# The statuses of the model calls, those of the tool calls, and the number of answers that were given with `send`.
EXPECTED = {
    "property": ("", "ok", 0),
    "agent_actions": ("ok " * 5 + "error ok", "ok ok error" + " ok" * 9, 0),
    "anthropic": ("ok " * 5 + "error", "ok ok error", 0),
    "decorators": ("ok ok error", "ok error ok", 1),
    "dreadnode": ("ok " * 5 + "error", "ok ok error", 0),
    "langgraph": ("ok " * 5 + "error ok ok", "ok ok error ok", 1),
    "openai_agents": ("ok " * 5 + "error ok ok", "ok ok error ok", 1),
    "openai_chat": ("ok " * 5 + "error", "ok ok error", 0),
    "openai_responses": ("ok " * 5 + "error", "ok ok error", 0),
    "pydantic_ai": ("ok " * 5 + "error ok ok", "ok ok error ok", 1),
    "statemachine": ("", "ok error ok", 1),
    "transitions": ("", "ok error ok", 1),
    "undecorated": ("ok ok", "ok", 0),
}


@pytest.mark.parametrize("name", sorted({path.stem for path in FOLDER.glob("*.jsonl")} | EXPECTED.keys()))
def test_it_opens_whole(lab, name):
    path = FOLDER / f"{name}.jsonl"
    client = lab.open(path)
    entries = client.history.entries
    models, tools = (" ".join(each.status for each in entries if each.kind == kind) for kind in ("model", "tool"))
    sent = [*client.history.how_holds_ended.values()].count("send")
    assert (models, tools, sent) == EXPECTED[name]
    assert not [each for each in entries if each.kind == "fault" or each.status == "unfinished"]

    starts = [event for event in map(json.loads, path.read_text().splitlines()) if event["type"] == "start"]
    assert {event["seq"] for event in starts} <= {each.seq for each in entries}
    for call in client.calls("model", "tool"):
        assert call.args and (call.error.message if call.entry.status == "error" else call.result)
