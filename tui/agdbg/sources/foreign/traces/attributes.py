"""What a span means, by its attributes. Span names are never consulted.

The names are OpenTelemetry's and OpenInference's, then those of OpenLLMetry, ADK, the Vercel AI SDK and a few others.
"""

import ast
import contextlib
import warnings
from typing import TypeAlias

from agdbg.text.values import embedded_json
from agent_hook.protocol.events import Usage
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import ABSENT, Json

Attributes: TypeAlias = dict[str, Json]

_OPERATIONS = {
    "chat": "model", "generate_content": "model", "text_completion": "model", "completion": "model",
    "call_llm": "model", "execute_tool": "tool", "invoke_agent": "step", "invoke_workflow": "step",
    "embeddings": "function", "embedding": "function", "retrieval": "function", "create_agent": "function",
}  # fmt: skip
_OPENINFERENCE_KINDS = {"LLM": "model", "TOOL": "tool", "AGENT": "step", "CHAIN": "step"}
_TRACELOOP_KINDS = {"tool": "tool", "agent": "step", "workflow": "step", "task": "step"}
_VERCEL_KINDS = {
    "doGenerate": "model", "doStream": "model", "toolCall": "tool", "generateText": "step", "streamText": "step",
    "generateObject": "step", "streamObject": "step",
}  # fmt: skip
_MODEL_KEYS = (
    "gen_ai.request.model", "llm.request.model_name", "llm.model_name", "gen_ai.response.model",
    "llm.response.model_name", "ai.model.id",
)  # fmt: skip
_COUNT_KEYS = {
    "input_tokens": (
        "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "ai.usage.inputTokens",
        "ai.usage.promptTokens", "ai.usage.tokens", "gen_ai.aggregated_usage.input_tokens",
    ),
    "output_tokens": (
        "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion",
        "ai.usage.outputTokens", "ai.usage.completionTokens", "gen_ai.aggregated_usage.output_tokens",
    ),
    "cache_read_tokens": (
        "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read", "gen_ai.usage.details.cache_read_tokens",
        "ai.usage.cachedInputTokens",
    ),
    "cache_write_tokens": (
        "gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.cache_write_input_tokens",
        "llm.token_count.prompt_details.cache_write", "gen_ai.usage.details.cache_write_tokens",
    ),
}  # fmt: skip
_LONGEST_REPR = 100_000


def first(attributes: Attributes, *keys: str) -> Json:
    return next((attributes[key] for key in keys if attributes.get(key) not in (None, "", "__REDACTED__")), None)


def kind_of(attributes: Attributes, *, is_leaf: bool) -> str | None:
    """None for a span that has nothing to do with an agent."""
    if "(merged tools)" in (attributes.get("gen_ai.tool.name"), attributes.get("tool.name")):
        return None  # ADK sums up parallel calls, each of which has its own span.
    if "openinference.span.kind" in attributes:
        return _OPENINFERENCE_KINDS.get(str(attributes["openinference.span.kind"]).upper(), "function")
    operation = first(attributes, "gen_ai.operation.name", "llm.request.type")
    if kind := _OPERATIONS.get(str(operation)) or _TRACELOOP_KINDS.get(str(attributes.get("traceloop.span.kind"))):
        return kind
    if "ai.operationId" in attributes:
        return _VERCEL_KINDS.get(str(attributes["ai.operationId"]).rpartition(".")[2], "function")
    has_model = first(attributes, "gen_ai.request.model", "gen_ai.response.model") is not None
    # Makers name their own operations. One in which a model wrote something, and nothing else happened, is its call.
    has_written = is_leaf and first(attributes, *_COUNT_KEYS["output_tokens"]) is not None
    if has_written or (has_model and not operation):
        return "model"
    if "gen_ai.tool.name" in attributes and (is_leaf or not operation):
        return "tool"
    return "function" if operation else None


def name_of(kind: str | None, attributes: Attributes) -> Json:
    keys: dict[str | None, tuple[str, ...]] = {
        "model": _MODEL_KEYS,
        "tool": ("gen_ai.tool.name", "tool.name", "traceloop.entity.name", "ai.toolCall.name"),
        "step": ("gen_ai.agent.name", "agent.name", "gen_ai.workflow.name", "traceloop.entity.name"),
    }
    return first(attributes, *keys.get(kind, ()))


def call_id(kind: str | None, attributes: Attributes) -> Json:
    if kind == "model":
        return first(attributes, "gen_ai.response.id", "ai.response.id")
    return first(attributes, "gen_ai.tool.call.id", "tool.id", "ai.toolCall.id")


def decoded(value: Json) -> Json:
    """Structured values arrive as JSON text, and sometimes as a Python repr."""
    if (parsed := embedded_json(value)) is not ABSENT:
        return parsed
    if isinstance(value, str) and value[:1] in ("{", "[") and len(value) < _LONGEST_REPR:
        with (
            contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            return ast.literal_eval(value)
    return value


def _unflatten(attributes: Attributes, prefix: str) -> list[Json]:
    """The list that `prefix.0.a.b` and its like spell."""
    tree: dict[str, Json] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            *parents, last = key[len(prefix) + 1 :].split(".")
            node = tree
            for part in parents:
                if not isinstance(node.get(part), dict):
                    node[part] = {}
                node = node[part]
            node[last] = value
    rebuilt = _with_lists(tree)
    return rebuilt if isinstance(rebuilt, list) else []


def _with_lists(node: Json) -> Json:
    if not isinstance(node, dict):
        return node
    if node and all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    # OpenInference wraps each item in its own kind, and says `contents` for a list of parts.
    if len(node) == 1 and next(iter(node)) in ("message", "message_content", "tool_call", "tool"):
        return _with_lists(next(iter(node.values())))
    return {"content" if key == "contents" else key: _with_lists(child) for key, child in node.items()}


def _messages(attributes: Attributes, whole: tuple[str, ...], flattened: tuple[str, ...]) -> Json:
    given = decoded(first(attributes, *whole))
    return given or next(filter(None, (_unflatten(attributes, prefix) for prefix in flattened)), None)


def model_request(attributes: Attributes) -> dict[str, Json]:
    parameters = decoded(attributes.get("llm.invocation_parameters"))
    request = dict(parameters) if isinstance(parameters, dict) else {}
    request |= {
        key.removeprefix("gen_ai.request."): v for key, v in attributes.items() if key.startswith("gen_ai.request.")
    }
    tools = _messages(attributes, ("gen_ai.tool.definitions",), ("llm.tools", "llm.request.functions"))
    if isinstance(tools, list):
        request["tools"] = [_tool(tool) for tool in tools]
    if system := decoded(attributes.get("gen_ai.system_instructions")):
        request["system"] = system
    prompt = _messages(attributes, ("gen_ai.input.messages", "gen_ai.prompt"), ("llm.input_messages", "gen_ai.prompt"))
    adk = decoded(attributes.get("gcp.vertex.agent.llm_request"))
    if not prompt and (prompt := lookup(adk, ("contents",))) is not ABSENT:
        for name, key in (("system", "system_instruction"), ("tools", "tools")):
            if name not in request and (given := lookup(adk, ("config", key))) not in (ABSENT, None):
                request[name] = given
    if prompt is ABSENT or not prompt:
        prompt = decoded(first(attributes, "ai.prompt.messages", "input.value"))
    if prompt is not None:
        request["messages" if isinstance(prompt, list) else "input"] = prompt
    return request


def _tool(tool: Json) -> Json:
    if not isinstance(tool, dict):
        return decoded(tool)
    return (
        decoded(tool["json_schema"])
        if "json_schema" in tool
        else tool | {"parameters": decoded(tool.get("parameters"))}
    )


def model_reply(attributes: Attributes) -> Json:
    replies = _messages(
        attributes, ("gen_ai.output.messages", "gen_ai.completion"), ("llm.output_messages", "gen_ai.completion")
    )
    replies = replies or _other_reply(attributes)
    raw = decoded(first(attributes, "output.value", "gen_ai.output"))
    reason = decoded(
        first(attributes, "gen_ai.response.finish_reasons", "gen_ai.response.finish_reason", "llm.finish_reason")
    )
    reason = reason[0] if isinstance(reason, list) and reason else reason
    if replies is None or (isinstance(raw, dict) and "choices" in raw):
        return raw if raw is not None else {"finish_reason": reason, "not in the trace": True} if reason else ABSENT
    reply = replies[0] if isinstance(replies, list) and len(replies) == 1 else replies
    if isinstance(reply, dict) and reason:
        reply = {"finish_reason": reason} | reply
    return reply


def _other_reply(attributes: Attributes) -> Json:
    """As ADK, the Vercel AI SDK or any-agent has it."""
    if isinstance(content := lookup(decoded(attributes.get("gcp.vertex.agent.llm_response")), ("content",)), dict):
        return content
    text = first(attributes, "ai.response.text", "ai.response.object")
    asked = decoded(first(attributes, "ai.response.toolCalls", "gen_ai.output"))
    calls = [
        {"id": each.get("toolCallId"), "name": name, "arguments": first(each, "input", "args", "tool.args")}
        for each in (asked if isinstance(asked, list) else ())
        if isinstance(each, dict) and (name := first(each, "toolName", "tool.name"))
    ]
    return {"role": "assistant", "content": text, "tool_calls": calls} if text or calls else None


def usage_of(attributes: Attributes) -> Usage | None:
    counts: dict[str, Json] = {name: _count(first(attributes, *keys)) for name, keys in _COUNT_KEYS.items()}
    model = first(attributes, "gen_ai.response.model", "llm.response.model_name", "llm.model_name", *_MODEL_KEYS)
    usage = Usage(**counts, model=model if isinstance(model, str) and model.isprintable() else None)
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    if usage.input_tokens is not None and cached > usage.input_tokens:  # Anthropic's own count leaves the cache out.
        usage.input_tokens += cached
    return None if usage.tokens is None else usage


def _count(value: Json) -> int | None:
    text = str(value).removesuffix(".0")
    return int(text) if text.isdecimal() and len(text) < 15 else None


def call_input(attributes: Attributes) -> Json:
    given = first(
        attributes, "gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "input.value",
        "traceloop.entity.input", "ai.toolCall.args", "ai.toolCall.input", "gen_ai.tool.args", "tool_arguments",
    )  # fmt: skip
    return ABSENT if given is None else decoded(given)


def call_output(attributes: Attributes) -> Json:
    given = first(
        attributes, "gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "output.value",
        "traceloop.entity.output", "ai.toolCall.result", "ai.toolCall.output", "gen_ai.output", "tool_response",
    )  # fmt: skip
    return ABSENT if given is None else decoded(given)
