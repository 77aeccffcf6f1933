"""What a span means, by its OpenTelemetry GenAI or OpenInference attributes. Span names are never consulted."""

import ast
import contextlib
import warnings
from typing import TypeAlias

from agdbg.text.values import embedded_json
from agent_hook.protocol.events import Usage
from agent_hook.protocol.values import ABSENT, Json

Attributes: TypeAlias = dict[str, Json]

_OPERATIONS = {
    "chat": "model", "generate_content": "model", "text_completion": "model", "completion": "model",
    "execute_tool": "tool", "invoke_agent": "step", "invoke_workflow": "step",
}  # fmt: skip
_OPENINFERENCE_KINDS = {"LLM": "model", "TOOL": "tool", "AGENT": "step", "CHAIN": "step"}
_LONGEST_REPR = 100_000


def first(attributes: Attributes, *keys: str) -> Json:
    return next((attributes[key] for key in keys if attributes.get(key) not in (None, "", "__REDACTED__")), None)


def kind_of(attributes: Attributes) -> str | None:
    """None for a span that has nothing to do with an agent."""
    if "openinference.span.kind" in attributes:
        return _OPENINFERENCE_KINDS.get(str(attributes["openinference.span.kind"]).upper(), "function")
    if operation := first(attributes, "gen_ai.operation.name", "llm.request.type"):
        return _OPERATIONS.get(str(operation), "function")
    return "model" if "gen_ai.request.model" in attributes else "tool" if "gen_ai.tool.name" in attributes else None


def name_of(kind: str, attributes: Attributes) -> Json:
    keys = {
        "model": ("gen_ai.request.model", "llm.model_name", "gen_ai.response.model"),
        "tool": ("gen_ai.tool.name", "tool.name"),
        "step": ("gen_ai.agent.name", "agent.name", "gen_ai.workflow.name"),
    }
    return first(attributes, *keys.get(kind, ()))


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
    prompt = prompt or decoded(first(attributes, "input.value"))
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
    raw = decoded(first(attributes, "output.value"))
    reason = decoded(first(attributes, "gen_ai.response.finish_reasons", "llm.finish_reason"))
    reason = reason[0] if isinstance(reason, list) and reason else reason
    if replies is None or (isinstance(raw, dict) and "choices" in raw):
        return raw if raw is not None else {"finish_reason": reason, "not in the trace": True} if reason else ABSENT
    reply = replies[0] if isinstance(replies, list) and len(replies) == 1 else replies
    if isinstance(reply, dict) and reason:
        reply = {"finish_reason": reason} | reply
    return reply


def usage_of(attributes: Attributes) -> Usage | None:
    def count(*keys: str) -> int | None:
        value = first(attributes, *keys)
        text = str(value).removesuffix(".0")
        return int(text) if text.isdecimal() and len(text) < 16 else None

    model = first(attributes, "gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
    usage = Usage(
        input_tokens=count("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
        output_tokens=count(
            "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"
        ),
        cache_read_tokens=count(
            "gen_ai.usage.cache_read.input_tokens",
            "gen_ai.usage.cache_read_input_tokens",
            "llm.token_count.prompt_details.cache_read",
        ),
        cache_write_tokens=count(
            "gen_ai.usage.cache_creation.input_tokens", "llm.token_count.prompt_details.cache_write"
        ),
        model=model if isinstance(model, str) and model.isprintable() else None,
    )
    return None if usage.tokens is None else usage


def call_input(attributes: Attributes) -> Json:
    given = first(attributes, "gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "input.value")
    return ABSENT if given is None else decoded(given)


def call_output(attributes: Attributes) -> Json:
    given = first(attributes, "gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "output.value")
    return ABSENT if given is None else decoded(given)
