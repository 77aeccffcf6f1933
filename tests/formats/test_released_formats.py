"""A recording made by a released version opens, whole, in every later one."""

from pathlib import Path

HERE = Path(__file__).parent


def test_format_1_opens_whole(lab):
    client = lab.open(HERE / "format_1.jsonl")
    assert [call.result for call in client.calls("model")] == ["Refund 8812."] * 8
    assert client.calls("model")[-1].args["messages"][0]["content"] == "Refund only what the order cost. " * 40
    assert client.calls("tool")[-1].error.message == "the gateway is down"
    assert client.data("print len(state.messages)") == 9
    log = lab.agdbg("log", HERE / "format_1.jsonl").stdout
    assert "APPROVE" in log and "set args.amount" in log


def test_format_1_replays(lab):
    replayed = lab.agdbg("run", "--replay", HERE / "format_1.jsonl", "--verify", HERE / "agent_1.py")
    assert "verified" in replayed.stderr
    assert "{8812: Order(total=Decimal('900.00'), placed=datetime.date(2026, 1, 2))}" in replayed.stdout
