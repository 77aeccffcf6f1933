"""What every wire format must do, and what only Gemini, Converse and Ollama do."""

import json

import pytest

from agent_hook.adapters.wire.dialects import failure_in
from agent_hook.adapters.wire.dialects.routes import dialect_for
from agent_hook.kit.turns import ToolRequest, ToolResult, as_text, offered_tools
from agent_hook.protocol.conversation import finish_reason, read_message, read_reply, read_request
from agent_hook.protocol.paths import lookup
from tests import provider

SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}
GEMINI, CONVERSE, OLLAMA = "/v1beta/models/m:generateContent", "/model/m/converse", "/api/chat"
STREAMED_PATHS = {GEMINI: "/v1beta/models/m:streamGenerateContent", CONVERSE: "/model/m/converse-stream"}
PATHS = ["/v1/chat/completions", "/v1/responses", "/v1/messages", GEMINI, CONVERSE, OLLAMA]
SCRIPTED = provider.calls(("refund", {"amount": 900}, "a"), ("refund", {"amount": 5}, "b"), text="Let me see to that.")


def sent(path, *, streams):
    path = STREAMED_PATHS.get(path, path) if streams else path
    request = {"model": "m", "stream": streams, "stream_options": {"include_usage": True}}
    return provider.answer_at(path, SCRIPTED, request), request


def add_up(dialect, events, request):
    assembly = dialect.assembly(request)
    return [assembly.add(event) for event in events if event != "[DONE]"], assembly.reply


def said(reply):
    [message] = read_reply(reply)
    return message.text, [(part.name, json.loads(as_text(part.value))) for part in message.of_kind("call")]


@pytest.mark.parametrize("path", PATHS)
def test_a_stream_adds_up_to_the_whole_reply_and_is_whole_only_at_its_end(path):
    whole, _ = sent(path, streams=False)
    steps, reply = add_up(dialect_for(path), *sent(path, streams=True))
    assert reply == whole
    assert [step.is_last for step in steps] == [False] * (len(steps) - 1) + [True]
    assert said(reply) == (SCRIPTED.text, [("refund", {"amount": 900}), ("refund", {"amount": 5})])
    assert finish_reason(reply)
    assert "".join(step.text for step in steps).startswith(f"{SCRIPTED.text}\n→ refund ")


@pytest.mark.parametrize("path", PATHS)
def test_each_slot_of_a_stream_names_the_place_of_a_tool_request(path):
    dialect = dialect_for(path)
    steps, reply = add_up(dialect, *sent(path, streams=True))
    requests = list(dialect.requests(reply))
    assert {slot.place for step in steps for slot in step.slots} == {each.place for each in requests}
    assert [lookup(reply, each.place) for each in requests] == [each.holder for each in requests]
    assert all(step.asks_for_tool for step in steps if step.slots)


@pytest.mark.parametrize("path", [*PATHS, "/api/generate"])
def test_a_made_up_reply_survives_being_streamed(path):
    dialect, request = dialect_for(path), {"stream_options": {"include_usage": True}}
    replies = [dialect.complete("Hello", "m")]
    assert said(replies[0]) == ("Hello", [])
    replies += [dialect.complete(sent(path, streams=False)[0], "m")] if path in PATHS else []
    for reply in replies:
        assert add_up(dialect, dialect.events(reply, request), request)[1] == reply


CONVERSATIONS = {
    GEMINI: {
        "systemInstruction": {"role": "user", "parts": [{"text": "Be careful."}]},
        "tools": [{"function_declarations": [{"name": "refund", "parameters": {
            "type": "OBJECT", "properties": {"amount": {"type": "INTEGER"}}, "required": ["amount"]}}]}],
        "contents": [
            {"parts": [{"text": "Refund me."}]},
            {"role": "model", "parts": [{"functionCall": {"id": "x", "name": "refund", "args": {"amount": 9}}}]},
            {"role": "user", "parts": [{"function_response": {"name": "refund", "response": {"error": "no"}}}]},
        ],
    },
    CONVERSE: {
        "system": [{"text": "Be careful."}],
        "toolConfig": {"tools": [{"toolSpec": {"name": "refund", "inputSchema": {"json": SCHEMA}}},
                                 {"cachePoint": {}}]},
        "messages": [
            {"role": "user", "content": [{"text": "Refund me."}]},
            {"role": "assistant", "content": [
                {"toolUse": {"toolUseId": "x", "name": "refund", "input": {"amount": 9}}}]},
            {"role": "user", "content": [
                {"toolResult": {"toolUseId": "x", "status": "error", "content": [{"text": "no"}]}}]},
        ],
    },
    OLLAMA: {
        "model": "m",
        "tools": [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}],
        "messages": [
            {"role": "system", "content": "Be careful."},
            {"role": "user", "content": "Refund me."},
            {"role": "assistant", "tool_calls": [{"function": {"name": "refund", "arguments": {"amount": 9}}}]},
            {"role": "tool", "content": "no"},
        ],
    },
}  # fmt: skip


@pytest.mark.parametrize(("path", "replaced"), [(GEMINI, {"result": "paid"}), (CONVERSE, "paid"), (OLLAMA, "paid")])
def test_a_conversation_is_read_and_its_result_can_be_replaced(path, replaced):
    dialect, request = dialect_for(path), json.loads(json.dumps(CONVERSATIONS[path]))
    assert dialect.accepts(request)
    assert list(offered_tools(request)) == [("refund", "", SCHEMA)]
    turn, asked, result = dialect.history(request)
    assert (turn, type(asked), asked.id) == (None, ToolRequest, result.id)
    assert result.is_error == (path != OLLAMA)
    result.replace("paid")
    assert (result.content, result.is_error) == (replaced, False)
    messages = [read_message(each) for each in read_request(request).prompt]
    assert [each.role for each in messages[:3]] == ["system", "user", "assistant"]
    assert [(part.kind, part.value) for each in messages for part in each.parts] == [
        ("text", "Be careful."), ("text", "Refund me."), ("call", {"amount": 9}), ("result", replaced),
    ]  # fmt: skip


def test_ollama_results_go_to_the_tool_that_they_name_and_otherwise_in_order():
    asked = {"role": "assistant", "tool_calls": [{"function": {"name": name}} for name in "abc"]}
    results = [{"role": "tool", "tool_name": "b"}, {"role": "tool"}, {"role": "tool"}]
    history = dialect_for(OLLAMA).history({"messages": [asked, *results]})
    assert [each.id for each in history if isinstance(each, ToolResult)] == ["b", "a", "c"]


def test_another_service_at_ollamas_path_is_not_a_model():
    assert not dialect_for(OLLAMA).accepts({"messages": [{"text": "hi"}], "room": 7})


@pytest.mark.parametrize(
    ("path", "model"),
    [
        ("/v1/projects/p/locations/l/publishers/google/models/gemini-2.5-pro:streamGenerateContent", "gemini-2.5-pro"),
        ("/model/us.amazon.nova-pro-v1%3A0/converse-stream", "us.amazon.nova-pro-v1:0"),
    ],
)
def test_the_path_names_the_model_and_asks_for_a_stream(path, model):
    assert (dialect_for(path).model(path, {}), dialect_for(path).streams(path, {})) == (model, True)


def test_gemini_keeps_thoughts_apart_and_adds_up_arguments_that_come_by_path():
    def call(*partials, **more):
        return {"functionCall": {"partialArgs": list(partials), "willContinue": True, **more}}

    parts = [
        {"text": "Hm", "thought": True},
        {"text": "m.", "thought": True},
        {"text": "So."},
        call(name="ship"),
        call({"jsonPath": "$.to[0].city", "stringValue": "Os", "willContinue": True}),
        call({"jsonPath": "$.to[0].city", "stringValue": "lo"}, {"jsonPath": "$.kg", "numberValue": 2}),
        {"functionCall": {}},
    ]
    _, reply = add_up(dialect_for(GEMINI), [{"candidates": [{"content": {"parts": [part]}}]} for part in parts], {})
    assert [(part.kind, part.value) for part in read_reply(reply)[0].parts] == [
        ("reasoning", "Hmm."), ("text", "So."), ("call", {"to": [{"city": "Oslo"}], "kg": 2}),
    ]  # fmt: skip
    assert next(dialect_for(GEMINI).requests(reply)).fixed


def test_converse_keeps_reasoning_and_citations_and_leaves_server_tools_alone():
    content = [
        {"reasoningContent": {"reasoningText": {"text": "Hmm.", "signature": "s"}}},
        {"toolUse": {"toolUseId": "a", "name": "nova_grounding", "type": "server_tool_use", "input": {}}},
        {"toolResult": {"toolUseId": "a", "content": [{"text": "found"}]}},
        {"citationsContent": {"content": [{"text": "So."}], "citations": [{"title": "t"}]}},
    ]
    dialect = dialect_for(CONVERSE)
    reply = dialect.complete({"output": {"message": {"content": content}}}, "m")
    assert add_up(dialect, dialect.events(reply, {}), {})[1] == reply
    assert list(dialect.requests(reply)) == []
    assert [part.kind for part in read_reply(reply)[0].parts] == ["reasoning", "call", "result", "text"]


@pytest.mark.parametrize(
    ("event", "failure"),
    [
        ({"throttlingException": {"message": "slow down"}}, "throttlingException: slow down"),
        ({"status": "failed", "error": {"message": "boom"}, "output": []}, "boom"),
        ({"choices": [{"error": {"message": "upstream"}}]}, "upstream"),
        ({"error": "no such model"}, "no such model"),
        ({"status": "completed", "error": None}, None),
    ],
)
def test_failures_that_come_with_the_status_200(event, failure):
    assert failure_in(event) == failure
