"""Spans in each of their encodings, and what overlapping ones add up to."""

import json
import sys

import pytest

from agdbg.errors import BadInput
from tests.foreign_files import counts, lines, opened, tool_calls, warnings

USAGE = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}
BARE_CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
CHAT = BARE_CHAT | USAGE
AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper"}
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find"}
OUTLINE = ["run helper ok", "  step helper ok", "    model gpt-4o ok", "    tool find error"]


@pytest.fixture
def finished():
    """Spans that the SDK itself has made."""
    sdk = pytest.importorskip("opentelemetry.sdk.trace")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("OTEL_SDK_DISABLED", raising=False)
        tracer = sdk.TracerProvider(shutdown_on_exit=False).get_tracer("test")
    with tracer.start_as_current_span("agent", attributes=AGENT) as agent:
        with tracer.start_as_current_span("chat", attributes=CHAT) as chat:
            pass
        with pytest.raises(KeyError), tracer.start_as_current_span("tool", attributes=TOOL) as tool:
            raise KeyError("sku")
    return [chat, tool, agent]


def encoded(spans):
    encoder = pytest.importorskip("opentelemetry.exporter.otlp.proto.common.trace_encoder")
    return encoder.encode_spans(spans).SerializeToString()


@pytest.mark.parametrize("how", ["console", "request", "collector's file"])
def test_what_the_sdk_writes_opens(lab, finished, how):
    if how == "console":
        content = "\n".join(each.to_json() for each in finished).encode()
    elif how == "request":
        content = encoded(finished)
    else:
        content = b"".join(len(body).to_bytes(4) + body for body in (encoded(finished[:1]), encoded(finished[1:])))
    client = opened(lab, content)
    assert client.outline() == OUTLINE and counts(client) == (1, 1, 110)
    assert client.calls("tool")[0].error.type == "KeyError"


def test_protobuf_is_refused_when_cut_short_or_without_its_extra(lab, finished, monkeypatch):
    body = encoded(finished)
    with pytest.raises(BadInput, match="OTLP protobuf, but is cut short"):
        opened(lab, body[:-9])
    monkeypatch.setitem(sys.modules, "opentelemetry.proto.trace.v1.trace_pb2", None)
    with pytest.raises(BadInput, match="needs agdbg's `otlp` extra"):
        opened(lab, body)


def test_jaegers_download_opens(lab):
    def in_jaeger(key, parent, start, tags, **more):
        references = [{"refType": "CHILD_OF", "traceID": "t", "spanID": parent}] if parent else []
        times = {"startTime": 10**15 + start * 10**6, "duration": 10**6 if parent else 9 * 10**6}
        pairs = [{"key": name, "value": value} for name, value in tags.items()]
        return {"traceID": "t", "spanID": key, "references": references, **times, "tags": pairs, **more}

    logs = [{"fields": [{"key": "event", "value": "exception"}, {"key": "exception.type", "value": "KeyError"}]}]
    failed = in_jaeger("c", "a", 3, TOOL | {"error": True}, logs=logs)
    client = opened(lab, {"data": [{"spans": [failed, in_jaeger("b", "a", 1, CHAT), in_jaeger("a", "", 0, AGENT)]}]})
    assert client.outline() == OUTLINE and counts(client) == (1, 1, 110)
    assert (client.calls("model")[0].entry.seconds, client.calls("tool")[0].error.type) == (1, "KeyError")


def span(key, parent, start, end, attributes, scope="framework", trace="t"):
    times = {"start_time": 10**18 + int(start * 1e9), "end_time": 10**18 + int(end * 1e9)}
    ids = {"trace_id": trace, "span_id": key, "parent_span_id": parent}
    return {**ids, "name": "span", **times, "attributes": attributes, "scope": {"name": scope}}


ROOT, OUTER = span("r", None, 0, 9, AGENT), span("a", "r", 1, 3, CHAT)
OVERLAPS = {
    "a client's span beside the framework's": ([ROOT, OUTER, span("b", "r", 1.1, 2.9, CHAT, "client")], (1, 0, 110)),
    "in a trace of its own": ([ROOT, OUTER, span("b", None, 1.1, 2.9, CHAT, "client", "u")], (1, 0, 110)),
    "under another name": ([ROOT, OUTER, span("b", "r", 1.1, 2.9, CHAT) | {"name": "client"}], (1, 0, 110)),
    "without usage": ([ROOT, OUTER, span("b", "r", 1.01, 2.99, BARE_CHAT, "client")], (1, 0, 110)),
    "two equal requests at once": ([ROOT, OUTER, span("b", "r", 1.1, 2.9, CHAT)], (2, 0, 220)),
    "and each reported twice": (
        [ROOT, OUTER, span("b", "r", 1, 3, CHAT), *(span(key, "r", 1.1, 2.9, CHAT, "client") for key in "cd")],
        (2, 0, 220),
    ),
    "two responses": (
        [span(key, None, 1, 3, CHAT | {"gen_ai.response.id": key}, scope=key) for key in "ab"],
        (2, 0, 220),
    ),
    "usage only on the agent": ([span("r", None, 0, 9, AGENT | USAGE), span("a", "r", 1, 2, TOOL)], (0, 1, 110)),
    "usage on the agent too": ([span("r", None, 0, 9, AGENT | USAGE), OUTER], (1, 0, 110)),
    "on an agent beside the call": ([span("x", None, 0, 9, AGENT | USAGE), OUTER], (1, 0, 110)),
    "on an unknown operation": ([span("r", None, 0, 9, CHAT | {"gen_ai.operation.name": "turn"}), OUTER], (1, 0, 110)),
    "a maker's own name for a call": ([span("a", None, 0, 1, CHAT | {"gen_ai.operation.name": "ask"})], (1, 0, 110)),
    "a tool and its client": ([span("a", None, 0, 3, TOOL), span("b", "a", 1, 2, TOOL, "mcp")], (0, 1, 0)),
    "a tool that calls itself": ([span("a", None, 0, 3, TOOL), span("b", "a", 1, 2, TOOL)], (0, 2, 0)),
    "the sum of ADK's tools": (
        [OUTER, span("b", "a", 2, 3, TOOL), span("c", "a", 2, 3, TOOL | {"gen_ai.tool.name": "(merged tools)"})],
        (1, 1, 110),
    ),
}


@pytest.mark.parametrize("case", OVERLAPS)
def test_each_call_and_token_counts_once(lab, case):
    spans, expected = OVERLAPS[case]
    client = opened(lab, spans)
    assert counts(client) == expected and len(client.history.runs) == 1 and not warnings(client)


HI = [{"role": "user", "content": "hi"}]
DIALECTS = {
    "adk": (
        {
            "gen_ai.request.model": "gpt-4o",
            "gcp.vertex.agent.llm_request": json.dumps({"contents": [{"role": "user", "parts": [{"text": "hi"}]}]}),
            "gcp.vertex.agent.llm_response": json.dumps({"content": {"role": "model", "parts": [{"text": "hello"}]}}),
        },
        TOOL | {"gcp.vertex.agent.tool_call_args": '{"id": 1}', "gcp.vertex.agent.tool_response": "ok"},
    ),
    "vercel": (
        {"ai.operationId": "ai.streamText.doStream", "ai.model.id": "gpt-4o"}
        | {"ai.prompt.messages": json.dumps(HI), "ai.response.text": "hello"},
        {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "find"}
        | {"ai.toolCall.args": '{"id": 1}', "ai.toolCall.result": "ok"},
    ),
    "openinference and openllmetry": (
        {"openinference.span.kind": "LLM", "llm.request.model_name": "gpt-4o"}
        | {"input.value": json.dumps(HI), "output.value": "hello"},
        {"traceloop.span.kind": "tool", "traceloop.entity.name": "find"}
        | {"traceloop.entity.input": '{"id": 1}', "traceloop.entity.output": "ok"},
    ),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_content_is_found_under_each_makers_names(lab, dialect):
    model, tool = DIALECTS[dialect]
    client = opened(lab, [span("a", None, 0, 1, model), span("b", None, 1, 2, tool)])
    shown = client.do(f"show {client.calls('model')[0].entry.seq}")
    assert "model gpt-4o" in shown and "\n  hi\n" in shown and "\n  hello" in shown
    assert tool_calls(client) == [("find", {"id": 1}, "ok")]


def test_writes_to_the_cache_are_priced(lab):
    written = {"gen_ai.usage.input_tokens": 100_000, "gen_ai.usage.cache_write.input_tokens": 100_000}
    written["gen_ai.usage.output_tokens"] = 0
    client = opened(lab, [span("a", None, 0, 1, {"gen_ai.request.model": "claude-sonnet-4-5"} | written)])
    assert client.data("print cost") == pytest.approx(0.375)


def test_a_collectors_logs_among_its_traces_are_skipped(lab):
    export = {"resourceSpans": [{"scopeSpans": [{"spans": [{"spanId": "a", "attributes": CHAT}]}]}]}
    assert counts(opened(lab, lines({"resourceLogs": []}, export))) == (1, 0, 110)
