"""JSON Schemas as a short signature, and as a value to start editing from."""

import json

from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import Json, is_object

_EMPTY = {"string": "", "integer": 0, "number": 0, "boolean": False, "null": None}
_DEEPEST = 5


def _resolved(schema: Json, root: Json) -> dict[str, Json]:
    if is_object(schema) and isinstance(schema.get("$ref"), str):
        target = lookup(root, schema["$ref"].split("/")[1:])
        schema = {**target, **schema} if is_object(target) else schema
    return schema if is_object(schema) else {}


def _listed(schema: dict[str, Json], *keys: str) -> list[Json]:
    return next((list(schema[key]) for key in keys if isinstance(schema.get(key), list)), [])


def signature(schema: Json, root: Json = None, depth: int = 0) -> str:
    """Such as `{reason: string, notify?: boolean}`."""
    root = schema if root is None else root
    schema = _resolved(schema, root)
    if choices := _listed(schema, "enum") or ([schema["const"]] if "const" in schema else []):
        return " | ".join(json.dumps(choice, ensure_ascii=False) for choice in choices)
    if depth >= _DEEPEST:
        return "…"
    if options := _listed(schema, "anyOf", "oneOf"):
        return " | ".join(signature(option, root, depth + 1) for option in options)
    if is_object(schema.get("properties")):
        fields = (
            f"{name}{'' if name in _listed(schema, 'required') else '?'}: {signature(part, root, depth + 2)}"
            for name, part in schema["properties"].items()
        )
        return "{" + ", ".join(fields) + "}"
    if schema.get("type") == "array":
        return f"[{signature(schema.get('items'), root, depth + 1)}]"
    return " | ".join(map(str, _listed(schema, "type"))) or str(schema.get("type", "any"))


def example(schema: Json, root: Json = None, depth: int = 0) -> Json:
    root = schema if root is None else root
    schema = _resolved(schema, root)
    for key in ("default", "const"):
        if key in schema:
            return schema[key]
    if choices := _listed(schema, "examples", "enum"):
        return choices[0]
    if depth >= _DEEPEST:
        return None
    if options := _listed(schema, "anyOf", "oneOf"):
        return example(options[0], root, depth + 1)
    kind = next(iter(_listed(schema, "type")), schema.get("type"))
    if kind == "object" or "properties" in schema:
        properties = schema["properties"] if is_object(schema.get("properties")) else {}
        return {name: example(part, root, depth + 1) for name, part in properties.items()}
    if kind in ("integer", "number"):
        return schema.get("minimum", 0)
    return [] if kind == "array" else _EMPTY.get(str(kind), "")
