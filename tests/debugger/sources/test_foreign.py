import json

import pytest

from agdbg.errors import BadInput
from agdbg.sources.foreign import documents
from agdbg.sources.recording import FileSource, recordings
from agdbg.sources.targets import open_file
from tests.foreign_files import opened, tool_calls
from tests.programs import ONE_RUN, SHOP
from tests.screen import screen


def asks(*calls):
    wanted = [
        {"id": key, "type": "function", "function": {"name": name, "arguments": args}} for key, name, args in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": wanted}


def answers(key, text):
    return {"role": "tool", "tool_call_id": key, "content": text}


OPENAI = [
    {"role": "user", "content": "Héllo 日本"},
    asks(("1", "find", '{"id": 1}'), ("2", "find", '{"id": 2}')),
    answers("2", "second"),
    answers("1", "first"),
    asks(("1", "pay", '{"api_key": "hunter2"}'), ("1", "mail", "{oops")),
    answers("1", "paid"),
    answers("1", "Error: bad"),
    asks(("3", "lost", "")),
]
PAIRED = [
    ("find", {"id": 1}, "first"),
    ("find", {"id": 2}, "second"),
    ("pay", {"api_key": "‹redacted›"}, "paid"),
    ("mail", {"arguments": "{oops"}, "Error: bad"),
    ("lost", {}, None),
]


@pytest.mark.parametrize(
    ("content", "runs"),
    [
        (OPENAI, 1),
        ({"messages": OPENAI}, 1),
        ([{"traj": OPENAI}, {"traj": OPENAI}], 2),
        ([OPENAI, OPENAI], 2),
        ("\n".join(json.dumps(message) for message in OPENAI).encode(), 1),
        (f"{json.dumps({'messages': OPENAI})}\r\n\r\n{json.dumps(OPENAI)}\r\n".encode("utf-8-sig"), 2),
        (json.dumps({"messages": OPENAI}, indent=2, ensure_ascii=False).encode("utf-16"), 1),
    ],
    ids=["bare", "messages", "array of runs", "array of lists", "a message a line", "bom crlf lines", "utf-16"],
)
def test_every_wrapping_of_a_message_list_gives_the_same_calls(lab, content, runs):
    client = opened(lab, content)
    assert tool_calls(client) == PAIRED * runs
    assert client.calls("tool")[-1].entry.status == "unfinished"
    assert client.calls("model")[1].args == {"messages": OPENAI[:4]}


def test_an_anthropic_conversation_opens(lab):
    use = {"type": "tool_use", "id": "a", "name": "find", "input": {"id": "x"}}
    messages = [
        {"role": "user", "content": "hi"},
        {"role": "assistant", "content": [use, use | {"id": "b"}], "usage": {"input_tokens": 5, "output_tokens": 2}},
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "found"}]},
                {"type": "tool_result", "tool_use_id": "b", "content": "no such id", "is_error": True},
            ],
        },
    ]
    tools = [{"name": "find", "input_schema": {"properties": {"id": {"type": "integer"}}}}]
    client = opened(lab, {"model": "claude-sonnet-4-5", "system": "Be kind.", "tools": tools, "messages": messages})
    first, second = client.calls("tool")
    assert (first.result, second.error.message) == ("found", "no such id")
    assert [each["code"] for each in client.data("findings")] == ["invalid-arguments", "tool-error"]
    assert client.data("print tokens") == 7 and client.data("print cost") > 0
    assert "Be kind." in client.do(f"show {client.calls('model')[0].entry.seq}")


def test_a_reply_saved_one_block_a_message_is_one_model_call(lab):
    use = {"type": "tool_use", "id": "a", "name": "find", "input": {}}
    blocks = [[{"type": "thinking", "thinking": "Hm."}], "Looking.", [use], [use | {"id": "b"}]]
    client = opened(lab, [OPENAI[0], *({"role": "assistant", "content": content} for content in blocks)])
    assert (len(client.calls("model")), len(client.calls("tool"))) == (1, 2)


def test_what_a_file_lacks_is_not_invented(lab):
    client = opened(lab, OPENAI)
    assert "no times" in client.refusal("print elapsed") and "no usage" in client.refusal("print tokens")
    assert "tokens unknown · cost unknown · time unknown" in client.do("usage")
    assert "estimated" in client.do("usage")
    assert "0ms" not in lab.agdbg("log", "trace").stdout + client.do("usage") + client.do("runs")


def span(key, parent, start, end, attributes, trace="ab" * 16, **more):
    typed = {
        name: {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}
        for name, value in attributes.items()
    }
    times = {"startTimeUnixNano": str(10**18 + start * 10**9), "endTimeUnixNano": str(10**18 + end * 10**9)}
    pairs = [{"key": name, "value": value} for name, value in typed.items()]
    return {
        "traceId": trace,
        "spanId": key,
        "parentSpanId": parent,
        "name": "anything",
        **times,
        "attributes": pairs,
        **more,
    }


def export(*spans, key="resourceSpans"):
    return {key: [{"scopeSpans": [{"spans": list(spans)}]}]}


REQUEST = {"role": "assistant", "parts": [{"type": "tool_call", "id": "1", "name": "find", "arguments": {"id": 1}}]}
FAILED = {"status": {"code": 2, "message": "boom"}}
GEN_AI = [
    span(
        "04" * 8,
        "02" * 8,
        3,
        5,
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "find",
            "gen_ai.tool.call.arguments": '{"id": 1}',
        },
        **FAILED,
    ),
    span("01" * 8, "", 0, 9, {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper"}),
    span("02" * 8, "AQEBAQEBAQE=", 0, 9, {"http.method": "POST"}),
    span(
        "03" * 8,
        "02" * 8,
        1,
        3,
        {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": 10},
    ),
    span("05" * 8, "03" * 8, 1, 3, {"gen_ai.operation.name": "chat", "gen_ai.output.messages": json.dumps([REQUEST])}),
]


@pytest.mark.parametrize(
    "content",
    [
        export(*GEN_AI),
        export(*GEN_AI, key="batches"),
        [export(*GEN_AI[:2]), export(*GEN_AI[1:])],
        "\n".join(json.dumps(export(each)) for each in GEN_AI).encode(),
    ],
    ids=["one", "tempo", "array with a repeated span", "lines"],
)
def test_gen_ai_spans_become_one_run_with_each_request_once(lab, content):
    client = opened(lab, content)
    assert client.outline() == ["run helper ok", "  step helper ok", "    model gpt-4o ok", "    tool find error"]
    (model,), (tool,) = client.calls("model"), client.calls("tool")
    assert (model.entry.tokens, model.entry.seconds, tool.args, tool.error.message) == (10, 2, {"id": 1}, "boom")
    assert "→ find" in client.do(f"show {model.entry.seq}")


def test_openinference_spans_and_several_traces_open(lab):
    llm = {
        "openinference.span.kind": "LLM",
        "llm.model_name": "m",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.contents.0.message_content.text": "hi",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "find",
    }
    tool = {"openinference.span.kind": "TOOL", "tool.name": "find", "input.value": "{'id': True}", "output.value": "ok"}
    client = opened(lab, export(span("a", "", 0, 1, llm), span("b", "", 0, 0, tool, trace="cd" * 16)))
    assert len(client.history.runs) == 2
    assert client.calls("model")[0].args == {"messages": [{"role": "user", "content": [{"text": "hi"}]}]}
    assert tool_calls(client) == [("find", {"id": True}, "ok")]


def test_a_pretty_printed_recording_reads_the_same(lab):
    _, original = lab.record([SHOP, ONE_RUN])
    pretty = "\n".join(json.dumps(json.loads(line), indent=2) for line in recordings()[0].read_text().splitlines())
    assert tool_calls(opened(lab, pretty.encode())) == tool_calls(original)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"messages": [\n{"role": "user"},\n{"role" "x"}]}', "broken JSON at line 3"),
        (b'{"messages": []}\n{"messages": [', "broken JSON at line 2"),
        ({"spans": []}, "OpenAI-style and Anthropic-style"),
        ({"messages": [{"role": "user"}, "text"]}, r"message \[1\] of run 1 has no role"),
        ([{"messages": []}, {"other": 1}], "run 2 has no message list"),
        (export(span("a", "", 0, 1, {"http.method": "GET"})), "no span has gen_ai"),
        (export(span("a", "a", 0, 1, {})), "their own ancestors"),
        ({"resourceSpans": [5]}, "malformed span"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(9),
)
def test_bad_input_is_refused_with_its_cause(lab, content, cause):
    with pytest.raises(BadInput, match=cause):
        opened(lab, content)


def test_a_file_past_the_limit_is_refused_unread(lab):
    with (lab.folder / "huge").open("wb") as file:
        file.truncate(documents.MAX_BYTES + 1)
    with pytest.raises(BadInput, match="larger than 1 GiB"):
        FileSource(lab.folder / "huge")


def test_a_long_conversation_takes_linear_space(lab):
    sizes = [opened(lab, OPENAI[:4] * turns).history.store.size for turns in (100, 800)]
    assert sizes[1] < 10 * sizes[0]


def test_check_gives_one_result_a_run_and_goes_on_past_a_bad_file(lab):
    looping = [each for _ in range(3) for each in (asks(("1", "find", "{}")), answers("1", "nothing"))]
    lab.write(json.dumps([OPENAI[:4], looping]), "runs.json")
    lab.write("{", "broken.json")
    lab.agdbg("check", "runs.json#1")
    assert "loop" in lab.agdbg("check", "runs.json", code=1).stdout
    done = lab.agdbg("check", "--json", "broken.json", "runs.json", code=2)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["file"], each["run"], each["tool_calls"], each["model_calls"]) for each in results] == [
        ("runs.json", 1, 2, 1),
        ("runs.json", 2, 3, 3),
    ]
    assert {"code": "loop", "severity": "warning"}.items() <= results[1]["findings"][0].items()
    assert "broken.json: broken JSON at line 1" in done.stderr


@pytest.mark.anyio
async def test_findings_show_in_every_pane_and_the_list_jumps_to_the_evidence(lab):
    looping = [each for n in range(3) for each in (asks(("1", "find", "{}")), answers("1", "nothing"))]
    async with screen(target=open_file(str(lab.write(json.dumps(looping), "run.json")))) as ui:
        await ui.shows("! loop", "∑ finished", pane=ui.panes.timeline)
        await ui.press("1")
        await ui.shows("find ×3!", pane=ui.panes.diagram)
        await ui.press("exclamation_mark")
        await ui.shows("enter chooses")
        await ui.press("enter")
        await ui.shows("── evidence", "Read the result", pane=ui.panes.calls)
        await ui.press("right_square_bracket")
        await ui.shows("── tool find", "◀ PAST")
        await ui.press("u")
        await ui.shows("context at each model call, estimated")


def test_a_reply_spread_over_responses_items_is_one_model_call(lab):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}]}
    items = [
        {"role": "user", "content": "hi"},
        thought,
        {"type": "web_search_call", "id": "w"},
        {"type": "function_call", "call_id": "1", "name": "find", "arguments": "{bad"},
        {"type": "function_call_output", "call_id": "1", "output": "found"},
        thought,
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]},
    ]
    client = opened(lab, items)
    assert (len(client.calls("model")), tool_calls(client)) == (2, [("find", {"arguments": "{bad"}, "found")])
    assert [each["code"] for each in client.data("findings")] == ["invalid-arguments"]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "admin"}, "a role that agdbg does not know"),
        ({"role": "assistant", "content": [{"type": "tool-call", "toolName": "find"}]}, "Vercel AI SDK"),
        ({"role": "assistant", "content": [{"type": "toolCall", "name": "find"}]}, "a block of type toolCall"),
        ({"role": "assistant", "content": [{"type": "act", "name": "f", "args": {}, "text": "hi"}]}, "of type act"),
        ({"role": "assistant", "content": "", "toolCalls": [{"name": "find"}]}, "the field toolCalls"),
        ({"role": "assistant", "content": "", "tool_calls": '[{"name": "find"}]'}, "the field tool_calls"),
        ({"role": "assistant", "blocks": [{"type": "tool_use"}]}, "neither content nor parts"),
    ],
    ids=range(7),
)
def test_another_dialect_is_refused_rather_than_misread(lab, message, cause):
    with pytest.raises(BadInput, match=cause):
        opened(lab, [message])
