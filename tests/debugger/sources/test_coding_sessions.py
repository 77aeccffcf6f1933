"""Sessions of Claude Code, Codex, Cursor and Gemini CLI."""

import pytest

from agdbg.errors import BadInput
from tests.foreign_files import counts, lines, opened, saved, tool_calls, warnings


def at(second):
    return f"2026-01-01T00:{second // 60:02}:{second % 60:02}.000Z"


def user(second, content, **more):
    message = {"role": "user", "content": content}
    return {"type": "user", "sessionId": "s", "timestamp": at(second), "message": message, **more}


def reply(second, key, block, written=5, model="claude-haiku-4-5", **more):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": written}
    message = {"id": key, "role": "assistant", "model": model, "content": [block], "usage": usage}
    return {"type": "assistant", "sessionId": "s", "timestamp": at(second), "message": message, **more}


def use(key, name="Read", **arguments):
    return {"type": "tool_use", "id": key, "name": name, "input": arguments}


def result(key, content="ok", **more):
    return [{"type": "tool_result", "tool_use_id": key, "content": content, **more}]


def text(words):
    return {"type": "text", "text": words}


def test_a_claude_code_reply_counts_once_with_its_last_usage(lab):
    last = reply(9, "m2", text("Done."), uuid="u")
    session = lines(
        {"type": "file-history-snapshot", "snapshot": {}},
        user(0, "Read both."),
        reply(2, "m1", use("a", path="a"), written=1),
        user(3, result("a", "A")),
        reply(4, "m1", use("b", path="b"), written=20),
        user(7, result("b", "B")),
        last,
        last,
        reply(10, "x", text("No response requested."), model="<synthetic>"),
        {"type": "custom-title", "customTitle": "Reading"},
    )
    client = opened(lab, session)
    assert counts(client) == (2, 2, 225) and not warnings(client)
    assert tool_calls(client) == [("Read", {"path": "a"}, "A"), ("Read", {"path": "b"}, "B")]
    assert [call.entry.seconds for call in client.calls("model")] == [4, 2]
    assert client.history.runs[0].name == "Reading"


def delegating(**told):
    return [
        user(0, "Look."),
        reply(1, "m1", use("a", "Task", prompt="Left.", description="left", subagent_type="Explore")),
        reply(1, "m1", use("b", "Task", prompt="Right.", description="right")),
        user(20, result("a"), **({"toolUseResult": {"agentId": "left"}} if told else {})),
        user(21, result("b"), **({"toolUseResult": {"agentId": "right"}} if told else {})),
        reply(22, "m2", text("Done.")),
    ]


def sub_agent(name, start, **marks):
    records = [
        user(start, f"{name.title()}."),
        reply(start + 2, f"{name}1", use(f"{name}-read", path=name)),
        user(start + 4, result(f"{name}-read")),
        reply(start + 6, f"{name}2", text("Found.")),
    ]
    chain = [{"uuid": f"{name}{n}", "parentUuid": f"{name}{n - 1}" if n else None} for n in range(4)]
    return [record | link | {"isSidechain": True} | marks for record, link in zip(records, chain, strict=True)]


@pytest.mark.parametrize("place", ["inline", "beside", "folder", "folder with meta"])
def test_claude_code_sub_agents_run_inside_the_calls_that_started_them(lab, place):
    records = delegating(by_id=True) if place == "beside" else delegating()
    agents = {"left": sub_agent("left", 2), "right": sub_agent("right", 3)}
    if place == "inline":
        records[3:3] = [record for pair in zip(*agents.values(), strict=True) for record in pair]
    for call_id, (name, own) in zip("ab", agents.items() if place != "inline" else (), strict=False):
        stem = f"agent-{name}" if place == "beside" else f"s/subagents/agent-{name}"
        if place == "folder with meta":
            own[0]["message"]["content"] = "Something else."
            saved(lab, {"toolUseId": call_id}, f"{stem}.meta.json")
        saved(lab, lines(*own), f"{stem}.jsonl")
    client = opened(lab, lines(*records), "s.jsonl")
    assert counts(client) == (6, 4, 630) and not warnings(client)
    _, left, right = client.history.runs
    assert (left.name, right.name, left.entry.seconds) == ("Explore: left", "right", 6)
    assert [left.entry.parent, right.entry.parent] == [call.entry for call in client.calls("tool")[:2]]


def test_a_sub_agent_whose_file_is_absent_is_said_to_be_left_out(lab):
    assert counts(opened(lab, lines(*delegating(by_id=True)))) == (2, 2, 210)
    assert "not counted: agent-left.jsonl" in lab.agdbg("check", "trace").stderr


def test_prompts_follow_a_rewind_and_a_compaction(lab):
    session = lines(
        user(0, "One."),
        reply(1, "m1", text("1")),
        user(2, "Two.", parentUuid="m1"),
        reply(3, "m2", text("2")),
        user(4, "No, three.", parentUuid="m1"),
        reply(5, "m3", text("3")),
        {"type": "system", "subtype": "compact_boundary"},
        user(6, "Summary.", isCompactSummary=True),
        reply(7, "m4", text("4")),
    )
    prompts = [call.args["messages"] for call in opened(lab, session).calls("model")]
    assert [(len(each), each[-1]["content"]) for each in prompts[2:]] == [(3, "No, three."), (1, "Summary.")]
    assert "a compaction are not counted" in lab.agdbg("check", lab.folder / "trace").stderr


def test_a_session_that_ends_in_an_api_error_has_failed(lab):
    refused = reply(1, "x", text("API Error: 500"), model="<synthetic>", isApiErrorMessage=True)
    assert warnings(opened(lab, lines(user(0, "Hi."), refused))) == ["failed-run"]
    assert not warnings(opened(lab, lines(user(0, "Hi."), refused, reply(2, "m", text("Hello.")))))


def test_claude_codes_printed_stream_opens_with_its_own_total(lab):
    records = [
        reply(0, "m1", use("a", "Task")),
        reply(0, "i", text("Hi."), parent_tool_use_id="a"),
        user(0, result("a")),
    ]
    end = {"type": "result", "subtype": "success", "usage": {"input_tokens": 200, "output_tokens": 50}}
    client = opened(lab, lines({"type": "system", "subtype": "init"}, *(r | {"timestamp": None} for r in records), end))
    assert counts(client) == (2, 1, 250) and client.history.runs[1].entry.parent.name == "Task"


def line(kind, **payload):
    return {"timestamp": at(0), "type": kind, "payload": payload}


def item(kind, **fields):
    return line("response_item", type=kind, **fields)


def counted(total, last):
    info = {
        "total_token_usage": {"input_tokens": total, "output_tokens": total // 10},
        "last_token_usage": {"input_tokens": last, "cached_input_tokens": 50, "output_tokens": last // 10},
    }
    return line("event_msg", type="token_count", info=info)


OPENING = [
    line("session_meta", id="s", base_instructions={"text": "Be brief."}),
    line("turn_context", model="gpt-5"),
    item("message", role="user", content=[{"type": "input_text", "text": "Mend it."}]),
    line("event_msg", type="token_count", info=None),
]
SHELL = item("function_call", name="shell", call_id="a", arguments='{"command": "ls"}')
PATCH = item("custom_tool_call", name="apply_patch", call_id="b", input="*** Begin Patch")
LISTED = item("function_call_output", call_id="a", output="x.py")
PATCHED = item("custom_tool_call_output", call_id="b", output="Done")
ANSWER = item("message", role="assistant", content=[{"type": "output_text", "text": "Mended."}])
FIRST, SECOND = counted(100, 100), counted(300, 200)


@pytest.mark.parametrize(
    "records",
    [
        [SHELL, PATCH, FIRST, LISTED, PATCHED, FIRST, ANSWER, SECOND],
        [SHELL, PATCH, LISTED, PATCHED, FIRST, ANSWER, SECOND, SECOND],
        [FIRST, SHELL, LISTED, PATCH, PATCHED, FIRST, SECOND, ANSWER],
    ],
    ids=["after the items", "after the results", "before the items"],
)
def test_codex_usage_goes_to_its_request_wherever_it_is_written(lab, records):
    client = opened(lab, lines(*OPENING, *records))
    assert [(call.entry.name, call.entry.tokens) for call in client.calls("model")] == [("gpt-5", 110), ("gpt-5", 220)]
    assert tool_calls(client) == [
        ("shell", {"command": "ls"}, "x.py"),
        ("apply_patch", {"input": "*** Begin Patch"}, "Done"),
    ]
    assert client.calls("model")[0].args["instructions"] == "Be brief." and not warnings(client)


def test_codex_searches_and_compactions_are_counted(lab):
    search = item("web_search_call", status="completed", action={"query": "q"})
    compacted = line("compacted", message="Summary.")
    client = opened(lab, lines(*OPENING, search, ANSWER, FIRST, SECOND, compacted, ANSWER, counted(400, 100)))
    assert counts(client) == (3, 1, 440) and tool_calls(client) == [("web_search", {"query": "q"}, "completed")]
    assert client.calls("model")[2].args["messages"] == [{"role": "user", "content": "Summary."}]


def test_what_a_codex_sub_agent_copied_from_its_parent_is_not_counted(lab):
    records = [line("session_meta", id="s", subagent_history_start_ordinal=4), SHELL, LISTED, FIRST, ANSWER, SECOND]
    assert counts(opened(lab, lines(*(each | {"ordinal": n} for n, each in enumerate(records))))) == (1, 0, 220)


def test_cursors_calls_have_no_results_and_are_not_blamed_for_it(lab):
    asked = {"role": "assistant", "message": {"content": [{"type": "tool_use", "name": "Shell", "input": {"c": "ls"}}]}}
    client = opened(lab, lines({"role": "user", "message": {"content": "Go."}}, *[asked] * 4, {"type": "turn_ended"}))
    assert counts(client) == (4, 4, 0) and not warnings(client)
    assert {call.entry.status for call in client.calls("tool")} == {"unfinished"}


def test_gemini_cli_opens_as_a_document_and_as_lines(lab):
    header, asked = {"sessionId": "s", "projectHash": "p"}, {"id": "1", "type": "user", "content": "Read."}
    tokens = {"input": 100, "output": 10, "cached": 40, "thoughts": 5, "tool": 0, "total": 115}
    begun = {"id": "2", "type": "gemini", "content": "", "model": "gemini-2.5-pro", "tokens": tokens}
    answer = [{"functionResponse": {"id": "c", "name": "read", "response": {"output": "text"}}}]
    whole = begun | {"toolCalls": [{"id": "c", "name": "read", "args": {"path": "a"}, "result": answer}]}
    for content in (header | {"messages": [asked, whole]}, lines(header, asked, begun, {"$set": {"x": 1}}, whole)):
        client = opened(lab, content)
        assert counts(client) == (1, 1, 115) and tool_calls(client) == [("read", {"path": "a"}, {"output": "text"})]


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([user(0, "Hi."), {"type": "advisor", "message": {}}], "record 2 of a Claude Code session is of type advisor"),
        ([reply(0, "m", {"type": "remote_tool_use"})], "a block of type remote_tool_use, which could be a call"),
        ([user(0, "Hi.", timestamp="noon")], "looks like a Claude Code session, but is malformed: .*noon"),
        ([*OPENING, item("teleport", name="a", input={})], "record 5 of a Codex rollout is an item of type teleport"),
        ([*OPENING, line("remote", tool_calls=[1])], "record 5 of a Codex rollout is of type remote"),
        ([{"type": "thread.started"}], "codex exec --json"),
        ([{"sessionId": "s", "projectHash": "p"}, {"type": "helper", "toolCalls": [1]}], "a message of type helper"),
    ],
    ids=range(7),
)
def test_what_could_be_a_call_and_is_not_understood_refuses_the_file(lab, records, cause):
    with pytest.raises(BadInput, match=cause):
        opened(lab, lines(*records))


def test_claude_codes_notes_of_its_requests_are_no_calls(lab):
    blob = {"type": "api-request-blob", "hash": "h", "message": {"role": "user", "content": [text("Look.")]}}
    assert counts(opened(lab, lines(user(0, "Look."), blob, reply(1, "m1", text("Done."))))) == (1, 0, 105)


@pytest.mark.parametrize("key", ["modelUsage", "model_usage_since_last_result"])
def test_claude_codes_printed_stream_counts_a_sub_agents_last_reply_and_all_tokens(lab, key):
    report = {"content": [text("Found.")], "usage": {"input_tokens": 100, "output_tokens": 7}}
    used = {"claude-haiku-4-5": {"inputTokens": 120, "cacheReadInputTokens": 180, "outputTokens": 40}}
    records = [
        reply(0, "m1", use("a", "Agent"), written=1),
        reply(1, "i", use("b"), written=1, parent_tool_use_id="a"),
        user(2, result("b"), parent_tool_use_id="a"),
        user(3, result("a"), tool_use_result=report),
        {"type": "result", "subtype": "success", "usage": {"input_tokens": 100, "output_tokens": 20}, key: used},
    ]
    assert counts(opened(lab, lines(*records))) == (3, 2, 340)


def test_joined_sessions_are_separate_runs_and_a_resumed_one_is_not(lab):
    def session(key, parent=None):
        asked = user(0, key, sessionId=key, uuid=f"{key}1", parentUuid=parent)
        return [asked, reply(1, key, text("Done."), sessionId=key, uuid=f"{key}2", parentUuid=f"{key}1")]

    client = opened(lab, lines(*session("a"), *session("b"), *session("c", parent="b2")))
    assert [len(run.model_calls) for run in client.history.runs] == [1, 2]
    rollouts = [[line("session_meta", id=key), *OPENING[1:], ANSWER, FIRST] for key in "ab"]
    client = opened(lab, lines(*rollouts[0], *rollouts[1]), "rollouts")
    assert [run.entry.tokens for run in client.history.runs] == [110, 110]


def test_codex_usage_that_is_written_twice_counts_once_also_if_the_file_ends_between(lab):
    recorded = line("token_usage_record", usage=FIRST["payload"]["info"]["last_token_usage"])
    assert counts(opened(lab, lines(*OPENING, SHELL, recorded))) == (1, 1, 110)
    assert counts(opened(lab, lines(*OPENING, SHELL, recorded, LISTED, FIRST, ANSWER, SECOND))) == (2, 1, 330)


def test_a_codex_turn_that_failed_fails_the_run_unless_it_went_on(lab):
    failed = line("event_msg", type="task_complete", error={"message": "stream disconnected"})
    assert warnings(opened(lab, lines(*OPENING, failed))) == ["failed-run"]
    assert not warnings(opened(lab, lines(*OPENING, failed, ANSWER, FIRST)))


def test_a_codex_loop_is_seen_though_each_output_has_its_own_id_and_time(lab):
    outputs = [f"Chunk ID: a{n}\nWall time: 0.{n} seconds\nProcess exited with code 0\nOutput:\nx.py" for n in range(3)]
    rounds = [each for said in outputs for each in (SHELL, item("function_call_output", call_id="a", output=said))]
    assert warnings(opened(lab, lines(*OPENING, *rounds))) == ["loop"]


def test_a_codex_sub_agent_is_said_to_be_left_out(lab):
    path = saved(lab, lines(*OPENING, item("function_call", name="spawn_agent", call_id="a", arguments="{}")), "r")
    assert "the calls of a sub-agent are not counted" in lab.agdbg("check", path).stderr


@pytest.mark.parametrize("other", [OPENING[0], {"messages": [{"role": "assistant", "content": "Hi."}]}])
def test_a_session_joined_to_another_format_is_refused(lab, other):
    with pytest.raises(BadInput, match=r"record 2 is of a (Codex rollout|message list)"):
        opened(lab, lines(user(0, "Look."), other))
