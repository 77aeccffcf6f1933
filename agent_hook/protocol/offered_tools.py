"""Reads the tools that a request offers, in any provider's shape."""

import functools
import re

from agent_hook.protocol.values import Json, is_object

_WRAPPER_KEYS = ("function", "custom", "toolSpec", "systemTool")
_SCHEMA_KEYS = (
    "parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema",
    "params_json_schema", "schema",
)  # fmt: skip
_PLAIN_SCHEMA_KEYS = ("title", "description", "default", "required", "minimum", "maximum")


@functools.cache
def _snake_case(key: str) -> str:
    return re.sub("([A-Z])", r"_\1", key).lower()


def either_case(owner: Json, key: str) -> Json:
    """The member with this camel-case key, which Gemini and its SDK's own types also spell in snake case."""
    return (owner[key] if key in owner else owner.get(_snake_case(key))) if isinstance(owner, dict) else None


def offered_in(request: dict[str, Json]) -> list[Json]:
    """One entry for each tool, also where the request groups them."""
    config = request.get("toolConfig")
    given = config["tools"] if isinstance(config, dict) and "tools" in config else request.get("tools")
    tools: list[Json] = []
    for tool in given if isinstance(given, list) else ():
        if not isinstance(tool, dict):
            tools.append(tool)
        elif isinstance(group := either_case(tool, "functionDeclarations") or tool.get("tools"), list):
            tools += group
        elif "cachePoint" not in tool:
            tools.append(tool)
    return tools


def unwrapped(tool: dict[str, Json]) -> dict[str, Json]:
    return next((tool[key] for key in _WRAPPER_KEYS if is_object(tool.get(key))), tool)


def read_tool(tool: Json) -> tuple[str, str, Json]:
    """Its name, description and JSON Schema."""
    if not is_object(tool):
        return str(tool.get("text", tool.get("type")) if isinstance(tool, dict) else tool), "", None
    tool = unwrapped(tool)
    schema = next((tool[key] for key in _SCHEMA_KEYS if tool.get(key)), None)
    if isinstance(schema, dict) and schema.keys() == {"json"}:
        schema = schema["json"]
    elif isinstance(schema, dict) and schema.get("type") == "OBJECT":
        schema = _from_gemini(schema)
    name = tool.get("name") or tool.get("type") or (next(iter(tool)) if len(tool) == 1 else "tool")
    return str(name), str(tool.get("description") or ""), schema


def _from_gemini(schema: Json) -> Json:
    """Gemini's own schemas have types in capitals, and `nullable`."""
    if not isinstance(schema, dict):
        return {}
    plain = {key: schema[key] for key in _PLAIN_SCHEMA_KEYS if schema.get(key) is not None}
    if isinstance(properties := schema.get("properties"), dict):
        plain["properties"] = {name: _from_gemini(part) for name, part in properties.items()}
    if "items" in schema:
        plain["items"] = _from_gemini(schema["items"])
    kind = str(schema.get("type")).lower()
    if isinstance(options := either_case(schema, "anyOf"), list):
        plain["anyOf"] = [*map(_from_gemini, options), *([{"type": "null"}] if schema.get("nullable") else [])]
    elif kind in ("object", "array", "string", "number", "integer", "boolean", "null"):
        plain["type"] = [kind, "null"] if schema.get("nullable") else kind
    if plain.get("type") == "string" and schema.get("enum"):
        plain["enum"] = schema["enum"]
    return plain
