import re

import pytest

from agdbg.console import search
from agdbg.console.registry import COMMANDS, completions, execute
from agdbg.text.changes import diff_lines
from tests.programs import ONE_RUN, SHOP


@pytest.fixture
def client(lab):
    return lab.record([SHOP, ONE_RUN])[1]


def seq_of(client, name):
    return next(entry.seq for entry in client.history.entries if entry.name == name)


def test_goto_moves_print_to_that_moment(client):
    assert client.data("print state.attempts") == 1
    client.do(f"goto {seq_of(client, 'find_order')}")
    assert client.data("print [state.attempts, len(state.messages), args.order, result.total]") == [0, 2, "8812", 900]
    assert client.data("print [tool_calls, tokens]") == [1, 120]
    client.do("goto now")
    assert client.data("print tool_calls") == 2
    assert "runs from 1 to" in client.refusal("goto 999")


def test_diff_compares_any_two_moments(client):
    moments = f"{seq_of(client, 'triage')} {seq_of(client, 'refund')}"
    assert [(each["change"], each["path"]) for each in client.data(f"diff {moments}")] == [
        ("changed", "state.attempts"),
        ("added", "state.messages[1]"),
        ("added", "state.order"),
    ]
    assert "+1 message · ≈ +" in client.do(f"diff {moments}")
    assert "120 tokens spent" in client.do(f"diff {moments}")


def test_diff_takes_snapshot_labels(lab):
    _, client = lab.record(
        """
        import agent_hook
        state = {"note": "the quick brown fox", "items": ["a", "c"]}
        with agent_hook.run("r", state=state):
            agent_hook.snapshot("one")
            state["note"] = "the slow brown fox"
            state["items"].insert(1, "b")
            agent_hook.snapshot("two")
        """
    )
    assert client.do("diff one two").splitlines()[1:] == ["~ note  the [-quick-]{+slow+} brown fox", '+ items[1]  "b"']


def test_blame_names_the_steps_that_wrote_a_path(client):
    assert [(each["writer"], each["after"]) for each in client.data("blame state.attempts")] == [
        ("at the start", 0),
        ("act", 1),
    ]
    assert [each["writer"] for each in client.data("blame state.order.total")] == ["triage"]
    assert "a thread or task that makes no call" in client.do("blame state.attempts")
    assert "never had a value" in client.refusal("blame state.nothing")


def test_blame_tells_an_edit_from_a_step(lab):
    _, client = lab.debug([SHOP, ONE_RUN], "tool refund")
    client.do("set state.attempts 7")
    assert [each["writer"] for each in client.data("blame state.attempts")] == ["at the start", "act", "set by hand"]


def test_lineage_follows_a_whole_value(client):
    seen = {(each["name"], path) for each in client.data("lineage 8812") for path in each["paths"]}
    assert {("find_order", "args.order"), ("find_order", "result.order"), ("refund", "args.order")} <= seen
    assert {
        ("triage", "state.order.order"),
        ("ask", "args.messages[0].content"),
        ("act", "args.state.order.order"),
    } <= seen
    assert "not in this history" in client.refusal("lineage 881")


def test_find_searches_logs_too_and_moves_the_cursor(client):
    assert [each["kind"] for each in client.data("find PAYING")] == ["log"]
    assert client.debugger.cursor.kind == "log"


def test_filter_keeps_matches_inside_their_parents(client):
    assert [each["name"] for each in client.data("filter args.amount > 500")] == ["refund"]
    assert client.outline() == ["run support ok", "  step act ok", "    tool refund ok"]
    client.do("filter")
    assert len(client.outline()) == 7


def test_where_shows_the_source_line(lab):
    _, client = lab.debug([SHOP, ONE_RUN], "tool refund")
    frames = client.data("where")
    assert [frame["name"] for frame in frames] == ["run support", "act", "tool refund"]
    assert frames[1]["source_line"] == "act(state)"
    assert frames[2]["source_line"].startswith('state["receipt"] = refund(')
    file = lab.folder / "agent.py"
    file.write_text(f"# Every line has moved.\n{file.read_text()}")
    assert [frame["source_line"] for frame in client.data("where")] == [None] * 3
    assert client.do("where").count("saved since the program began") == 3


def test_a_model_call_reads_as_a_conversation(lab):
    _, client = lab.record(
        """
        import agent_hook
        SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}
        TOOLS = [{"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": SCHEMA}}]
        @agent_hook.model
        def ask(messages, tools, temperature):
            message = {"role": "assistant", "content": "line one\\nline two", "reasoning_content": "thinking hard"}
            usage = {"prompt_tokens": 7, "completion_tokens": 3}
            return {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}
        messages = [{"role": "user", "content": "old question"}]
        ask(messages, TOOLS, 0.2)
        messages.append({"role": "user", "content": "new question"})
        ask(messages, TOOLS, 0.2)
        """
    )
    brief = client.do("show")
    expected = ["old question", "line two", "add  {a?: integer}  Adds.", "temperature  0.2", " all` adds"]
    assert sorted(expected, key=brief.index) == expected and "properties" not in brief and "choices" not in brief
    shown = client.do("show all")
    assert shown == client.do(re.search(r"`(show \d+ all)`", brief)[1])
    expected = ["temperature  0.2", "add  {a?: integer}", "Adds.", "old question", "new since call", "new question",
                "reply · stop · 7 in · 3 out", "thinking hard", "  line one\n  line two", "raw response"]  # fmt: skip
    positions = [shown.index(text) for text in expected]
    assert positions == sorted(positions)


def test_runs_are_grouped_by_thread_and_can_be_switched_to(lab):
    _, client = lab.record(
        """
        import agent_hook
        for thread in ("ann", "bob", "ann"):
            with agent_hook.run("chat", thread_id=thread, state={"who": thread}): pass
        """
    )
    assert client.do("usage").startswith("only run 3 chat, of 3 runs")
    assert [(each["group"], each["run"]) for each in client.data("runs")] == [
        ("thread ann", 1),
        ("thread ann", 3),
        ("thread bob", 2),
    ]
    client.do("switch 2")
    assert client.data("print state.who") == "bob"


def test_a_filter_that_is_still_being_tried_gives_way_to_the_next(client, monkeypatch):
    async def typed_meanwhile():
        await execute(client.debugger, "filter")

    monkeypatch.setattr(search, "_SECONDS_IN_A_TURN", -1)
    monkeypatch.setattr(search, "let_the_screen_catch_up", typed_meanwhile)
    assert "gave up" in client.do("filter args.amount > 500")
    assert client.debugger.filter is None and len(client.outline()) == 7


def test_completion_offers_commands_paths_and_names(client):
    assert completions(client.debugger, "fi") == ["filter", "find", "findings", "finish"]
    assert completions(client.debugger, "print state.u") == ["state.user"]
    assert completions(client.debugger, "break tool re") == ["refund"]
    assert completions(client.debugger, "nonsense x") == []


def test_help_names_every_command(client):
    assert set(COMMANDS) <= set(client.do("help").split())
    assert "next stop point" in client.do("help pause")


def test_a_recording_refuses_to_act(client):
    for line in ("continue", "pause", "send X", "break tool", "call refund"):
        assert "recording" in client.refusal(line)


def test_blame_names_entered_states_pure_steps_and_removals(lab):
    _, client = lab.record(
        """
        import agent_hook
        state, pure = {}, agent_hook.step(lambda: {"n": 2}, name="pure")
        with agent_hook.run("r", state=state):
            agent_hook.enter("first")
            state["n"] = 1
            state.update(pure())
            agent_hook.enter("last")
            del state["n"]
        """
    )
    assert [line.split(maxsplit=1)[1] for line in client.do("blame state.n").splitlines()] == [
        "first  added 1",
        "after pure  1 → 2",
        "last  removed 2",
    ]


def test_lineage_does_not_match_inside_a_longer_value(lab):
    values = ["user_7_old", "ORD-1-B", "jim.bob@x.co.uk", 90.5, -90, "see /users/user_7, ORD-1 and bob@x.co.", 90.0]
    _, client = lab.record(f"import agent_hook\nagent_hook.emit('all', {values})")
    found = [client.data(f"lineage {value}")[0]["paths"] for value in ("user_7", "ORD-1", "bob@x.co", "90")]
    assert found == [["data[5]"], ["data[5]"], ["data[5]"], ["data[6]"]]


def test_a_message_list_that_appears_whole_reads_as_messages():
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "paid"}]}
    lines = diff_lines({}, {"messages": [{"type": "human", "content": "Hi", "additional_kwargs": {}}, result]})
    assert [line.plain for line in lines][:2] == ["+ messages[0]  user: Hi", "+ messages[1]  tool: paid"]


def test_a_member_of_a_large_collection_is_found_where_it_is_new(lab):
    _, client = lab.record("""
        import agent_hook
        step = agent_hook.step(lambda data: None, name="visit")
        data = {"rows": {f"row{n}": "plain" for n in range(200)}, "urls": [f"url{n}" for n in range(200)]}
        data["rows"]["row7"] = "needle"
        with agent_hook.run("crawl"):
            step(data), step(data)
            data["rows"]["row9"] = "needle"
            data["urls"].insert(50, "needle")
            step(data), step(data)
        """)
    assert [each["paths"] for each in client.data("find needle")] == [
        ["args.data.rows.row7"],
        ["args.data.rows.row9", "args.data.urls[50]"],
    ]
