"""Streams as compatible servers really send them, added up without any client."""

import pytest

from agent_hook.adapters.wire.dialects.chat import Chat
from agent_hook.adapters.wire.dialects.messages import Messages
from agent_hook.adapters.wire.dialects.responses import Responses
from agent_hook.adapters.wire.framings import sse
from agent_hook.kit.turns import offered_tools
from agent_hook.protocol.conversation import read_reply


def add_up(dialect, events, **request):
    assembly = dialect.assembly(request)
    return [assembly.add(event).is_last for event in events], assembly.reply


def asked(dialect, reply):
    return [(each.id, each.name, each.holder[each.key]) for each in dialect.requests(reply)]


def chunk(index=0, finish=None, **delta):
    return {"choices": [{"index": index, "delta": delta, "finish_reason": finish}]}


def test_chat_tool_calls_that_share_an_index_or_repeat_their_name_stay_apart():
    def piece(key, name, arguments):
        return chunk(tool_calls=[{"index": 0, "id": key, "function": {"name": name, "arguments": arguments}}])

    events = [{"choices": []}, piece("a", "one", "{"), piece("a", "one", "}"), piece("b", "two", None)]
    _, reply = add_up(Chat(), [*events, piece(None, None, "{}"), {"choices": [{"delta": None}]}])
    assert asked(Chat(), reply) == [("a", "one", "{}"), ("b", "two", "{}")]


def test_a_chat_stream_is_whole_once_every_choice_has_finished():
    events = [chunk(1, content="b"), chunk(0, "stop", content="a"), chunk(1, "stop", content="b")]
    ends, reply = add_up(Chat(), events, n=2)
    assert ends == [False, False, True]
    assert {choice["index"]: choice["message"]["content"] for choice in reply["choices"]} == {0: "a", 1: "bb"}


def test_a_response_that_completes_without_its_output_keeps_what_was_streamed():
    reply = Responses().complete({"output": [{"type": "custom_tool_call", "name": "sh", "input": "ls"}]}, "small")
    *events, last = Responses().events(reply, {})
    _, whole = add_up(Responses(), [*events, {**last, "response": {**reply, "output": None}}])
    assert whole == reply


def test_thinking_is_kept_server_tools_are_not_the_programs_and_cut_arguments_stay_text():
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}

    events = [
        *block(0, {"type": "thinking", "thinking": ""}, {"thinking": "Hm"}, {"thinking": "m."}, {"signature": "s"}),
        *block(1, {"type": "server_tool_use", "name": "web_search", "input": {}}, {"partial_json": '{"q": 1}'}),
        *block(2, {"type": "tool_use", "id": "a", "name": "none", "input": {}}, {"partial_json": ""}),
        *block(3, {"type": "tool_use", "id": "b", "name": "cut", "input": {}}, {"partial_json": '{"x": '}),
    ]
    _, reply = add_up(Messages(), events)
    assert reply["content"][0] == {"type": "thinking", "thinking": "Hmm.", "signature": "s"}
    assert asked(Messages(), reply) == [("a", "none", {}), ("b", "cut", '{"x": ')]


def test_frames_are_split_byte_for_byte():
    frames, rest = [], b': ping\n\nevent: a\r\ndata: {"a":\r\ndata: 1}\r\n\r\ndata:[DONE]\n\ndata: {'
    while end := sse.frame_end(rest, 0):
        frames, rest = [*frames, rest[:end]], rest[end:]
    assert [sse.read(frame) for frame in frames] == [None, {"a": 1}, sse.DONE]
    assert rest == b"data: {"


def test_chat_tool_calls_without_ids_stay_apart():
    def piece(arguments):
        return chunk(tool_calls=[{"index": 0, "id": "", "function": {"name": "stock", "arguments": arguments}}])

    _, reply = add_up(Chat(), [piece('{"sku": '), piece('"A"}'), piece('{"sku": "B"}'), piece("")])
    assert asked(Chat(), reply) == [("", "stock", '{"sku": "A"}'), ("", "stock", '{"sku": "B"}')]


def test_chat_deltas_that_are_lists_add_up_with_those_that_are_text():
    def thought(text):
        details = [{"type": "reasoning.text", "format": "v1", "index": 0, "text": text}]
        content = [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]
        return chunk(content=content, reasoning_details=details)

    events = [thought("Six "), thought("sevens."), chunk(content=[{"type": "text", "text": "It "}])]
    _, reply = add_up(Chat(), [*events, chunk(content="is 42.")])
    assert [part[:2] for part in read_reply(reply)[0].parts] == [("reasoning", "Six sevens."), ("text", "It is 42.")]
    assert [each["text"] for each in reply["choices"][0]["message"]["reasoning_details"]] == ["Six sevens."]


def test_an_incomplete_block_is_dropped_and_a_fallback_names_the_model_as_in_the_sdk():
    usage = {"input_tokens": 1, "output_tokens": 1}
    opening = {"id": "m", "type": "message", "role": "assistant", "model": "big", "content": [], "usage": usage}
    fallback = {"type": "fallback", "from": {"model": "big"}, "to": {"model": "small"}, "trigger": {"type": "refusal"}}
    cut = {"type": "tool_use", "id": "a", "name": "refund", "input": {}}
    events = [
        {"type": "message_start", "message": opening},
        {"type": "content_block_start", "index": 0, "content_block": cut},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": '{"x": 9'}},
        {"type": "content_block_stop", "index": 0, "incomplete": True},
        {"type": "content_block_start", "index": 0, "content_block": fallback},
        {"type": "content_block_stop", "index": 0},
    ]
    _, reply = add_up(Messages(), events)
    assert (reply["model"], reply["content"]) == ("small", [fallback])
    sdk, snapshot, buffers = pytest.importorskip("anthropic.lib.streaming._beta_messages"), None, {}
    for event in events:
        snapshot = sdk.accumulate_event(event=event, current_snapshot=snapshot, json_bufs=buffers, request_headers={})
    assert (snapshot.model, [block.to_dict() for block in snapshot.content]) == (reply["model"], reply["content"])


def test_tools_in_a_namespace_are_offered_and_a_local_shell_is_the_programs_tool():
    tool = {"type": "function", "name": "refund", "parameters": {"type": "object"}}
    request = {"tools": [{"type": "shell"}, {"type": "namespace", "name": "crm", "tools": [tool]}]}
    assert list(offered_tools(request)) == [("refund", "", {"type": "object"})]
    local = {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}}
    hosted = {**local, "call_id": "b", "environment": {"type": "container_reference"}}
    assert asked(Responses(), {"output": [local, hosted]}) == [("a", "shell", {"commands": ["ls"]})]
