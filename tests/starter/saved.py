"""What must hold for a thread that an earlier process has saved, in any database."""

from agdbg.text.timing import has_duration
from tests.starter.imported import statuses


def check_saved_threads(program, client, contents):
    """The threads `A7`, `B8` and `broken` are there. `contents` gives all that the database holds."""
    before = contents()
    assert statuses(client) == {"broken": "failed", "B8": "waiting", "A7": "waiting"}
    assert [row["detail"] for row in client.data("threads waiting")] == ["at approve: Refund 900?"] * 2
    assert "there is no thread A77" in client.refusal("load A77")
    loaded = client.do("load A7")
    assert "Refund 900?" in loaded and "its times are those of the loading" in loaded
    assert client.outline()[:2] == ["run LangGraph running", "  emit input"]
    assert client.data("print state.order.amount") == 900
    assert "waits for an answer" in client.refusal("start --thread A7 other")

    [looking_up, _] = client.calls("step")
    assert client.at(f"fork {looking_up.entry.seq}") == "before step look_up"
    assert client.at("set state.request Z1", "continue").startswith("at event")
    client.debugger.return_to_now()  # As for the next `agdbg exec`, which knows nothing of what this one selected.
    assert client.do("send resume copy") == "sent resume; thread A7-fork1 runs on"
    client.do("wait")
    assert statuses(client) == {"A7-fork1": "finished", "broken": "failed", "B8": "waiting", "A7": "waiting"}
    assert contents() == before
    assert [has_duration(client.history, each.entry) for each in client.calls("step")[:3]] == [False, False, True]

    client.do("send resume yes", "wait")
    assert program.stdout == "PAID Z1 copy for ann\nPAID A7 yes for ann\n"
    assert statuses(client)["A7"] == "finished" and contents() != before
    assert client.data("start --thread A7 C9") == {"thread": "A7", "is_new": False}
    assert '["looked up", "paid yes", "looked up", "paid no"]' in client.do("wait", "send resume no", "wait")
    client.do("load broken")
    assert client.calls("step")[-1].last.error.type == "KeyError"
