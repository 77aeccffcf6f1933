"""Turns JSON into the types a program declares, and those types into JSON Schema."""

import dataclasses
import functools
import json
import pathlib
import typing
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from agent_hook.capture.shapes import is_pydantic_model
from agent_hook.capture.signatures import annotations_of
from agent_hook.errors import Refused
from agent_hook.protocol.paths import format_path
from agent_hook.protocol.values import TAG, Json, Path, is_object, is_placeholder, tag_of

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", list: "array"}
_PLAIN_KEYWORDS = {"type", "properties", "required", "additionalProperties", "$defs", "title", "description", "default"}


def type_hints(owner: Any) -> dict[str, Any]:
    """The annotations of a class or function, without those that cannot be resolved."""
    if is_pydantic_model(owner):
        return {name: field.rebuild_annotation() for name, field in owner.model_fields.items()}
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except (NameError, TypeError, AttributeError):
        pass
    hints: dict[str, Any] = {}
    for name, annotation in annotations_of(owner).items():
        holder = type("Holder", (), {"__annotations__": {name: annotation}, "__module__": owner.__module__})
        try:
            hints |= typing.get_type_hints(holder, include_extras=True)
        except (NameError, TypeError, AttributeError):
            continue
    return hints


def _needs_pydantic(annotation: Any, seen: frozenset[int] = frozenset()) -> bool:
    if hasattr(annotation, "__pydantic_validator__") or type(annotation).__module__.startswith(_PYDANTIC_MODULES):
        return True
    if id(annotation) in seen:
        return False
    has_fields = isinstance(annotation, type) and (dataclasses.is_dataclass(annotation) or issubclass(annotation, dict))
    parts = type_hints(annotation).values() if has_fields else typing.get_args(annotation)
    return any(_needs_pydantic(part, seen | {id(annotation)}) for part in parts)


_PYDANTIC_MODULES = ("pydantic.", "annotated_types")


def json_schema(annotation: Any) -> Json:
    """`{}`, which allows anything, for a type that has no schema."""
    if isinstance(annotation, dict):
        return annotation
    try:
        if _needs_pydantic(annotation):
            import pydantic

            schema = pydantic.TypeAdapter(annotation).json_schema()
        else:
            schema = msgspec.json.schema(annotation, schema_hook=lambda cls: {"title": cls.__name__})
    except (TypeError, NameError, RuntimeError):
        return {}
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        definitions = schema["$defs"]
        if json.dumps(definitions).count(f'/{name}"') == 0:
            definitions = {key: value for key, value in definitions.items() if key != name}
        schema = {**schema["$defs"][name], **({"$defs": definitions} if definitions else {})}
    return schema


def convert(value: Json, annotation: Any, path: Path) -> Any:
    """`value` as an instance of `annotation`, which may also be a JSON Schema. Refuses what does not fit."""
    if annotation is Any or annotation is object:
        return value
    if isinstance(annotation, dict):
        _validate(value, annotation, path)
        return value
    try:
        if _needs_pydantic(annotation):
            import pydantic

            converted = pydantic.TypeAdapter(annotation).validate_json(json.dumps(value), strict=True)
        else:
            converted = msgspec.convert(value, annotation, dec_hook=_convert_custom, str_keys=True)
    except (ValueError, TypeError, NameError, RuntimeError, msgspec.ValidationError) as error:
        # The schema's complaint names the path, the value and the constraint; the converter's may not.
        _validate(value, json_schema(annotation), path)
        raise Refused(f"{format_path(path)}: {_show(value)} does not fit: {_reason(error)}") from None
    _refuse_dropped_keys(value, converted, path)
    return converted


def _convert_custom(cls: type, value: Any) -> Any:
    if issubclass(cls, pathlib.PurePath) and isinstance(value, str):
        return cls(value)
    raise TypeError(f"a {cls.__name__} cannot be made from JSON")


def _refuse_dropped_keys(value: Json, converted: Any, path: Path) -> None:
    """Both converters ignore unknown fields, so a misspelt optional one would vanish."""
    if isinstance(value, list) and isinstance(converted, list | tuple):
        for index, (item, converted_item) in enumerate(zip(value, converted, strict=False)):
            _refuse_dropped_keys(item, converted_item, (*path, index))
    if not isinstance(value, dict):
        return
    if isinstance(converted, dict):
        members = converted if all(isinstance(key, str) for key in converted) else value
    else:
        known = json_schema(type(converted)).get("properties", value)
        members = {key: getattr(converted, key, None) for key in value if key in known or hasattr(converted, key)}
    for key, item in value.items():
        if key not in members:
            raise Refused(f"{format_path((*path, key))}: there is no such field")
        _refuse_dropped_keys(item, members[key], (*path, key))


def _reason(error: Exception) -> str:
    details = error.errors() if hasattr(error, "errors") else None
    return f"{format_path(details[0]['loc'])} {details[0]['msg']}".strip() if details else str(error)


def _show(value: Json) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 80 else text[:79] + "…"


def _validate(value: Json, schema: Json, path: Path) -> None:
    if complaint := _complaint(_validator(json.dumps(schema)).iter_errors(value), path):
        raise Refused(complaint)


def schema_complaint(captured: Json, schema: Json, path: Path) -> str | None:
    """How a captured value misses a schema. Placeholders and typed values get the benefit of the doubt."""
    if not schema or not is_object(schema) or _plainly_fits(captured, schema):
        return None
    try:
        errors = list(_validator(json.dumps(schema)).iter_errors(captured))
    except Exception:  # A recorded schema may be malformed, or refer to what is not there, in any way.
        return None
    return _complaint((error for error in errors if not _is_in_doubt(error)), path)


def _plainly_fits(value: Json, schema: Json) -> bool:
    """For the usual flat schema, at a twentieth of a validator's cost. False only means that one must look."""
    if type(schema) is not dict or not schema.keys() <= _PLAIN_KEYWORDS:
        return False
    if "type" in schema and schema["type"] != _JSON_TYPES.get(type(value)):
        return False
    if type(value) is not dict:
        return True
    properties, required = schema.get("properties", {}), schema.get("required", [])
    if type(properties) is not dict or type(required) is not list or not all(str(name) in value for name in required):
        return False
    is_open = "additionalProperties" not in schema
    return all(_plainly_fits(value[key], properties[key]) if key in properties else is_open for key in value)


def _is_in_doubt(error: Any) -> bool:
    inside_a_tag = any(isinstance(parent, str) and parent == TAG for parent in error.absolute_path)
    return (
        inside_a_tag
        or bool(tag_of(error.instance))
        or is_placeholder(error.instance)
        or any(map(_is_in_doubt, error.context))
    )


@functools.lru_cache(maxsize=256)
def _validator(schema_text: str) -> Any:
    import jsonschema
    import referencing

    schema = json.loads(schema_text)
    cls = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    # An empty registry keeps a remote `$ref` from being fetched.
    return cls(schema, registry=referencing.Registry())


def _complaint(errors: Iterable[Any], path: Path) -> str | None:
    import jsonschema

    error = jsonschema.exceptions.best_match(errors)
    if error is None:
        return None
    missing = f": {error.message}" if error.validator in ("required", "additionalProperties") else ""
    constraint = f"{error.validator} {_show(error.validator_value)}"
    place = format_path((*path, *error.absolute_path))
    return f"{place}: {_show(error.instance)} breaks the constraint {constraint}{missing}"


def is_plain_json(annotation: Any, depth: int = 0) -> bool:
    """Whether a value of this type is captured with just the keys that its schema names."""
    if hasattr(annotation, "__required_keys__"):
        parts = tuple(type_hints(annotation).values())
    elif isinstance(annotation, type) and not typing.get_args(annotation):
        return annotation in (str, int, float, bool, dict, list, type(None))
    else:
        parts = typing.get_args(annotation)
    return depth < 8 and all(is_plain_json(part, depth + 1) for part in parts if part is not Any)


def read_entered(text: str, accept: Callable[[Json], Any], *, text_fits: bool = True) -> Any:
    """Hands `accept` what the user typed: as JSON, or else as plain text where a string fits."""
    try:
        value = json.loads(text)
    except ValueError as error:
        problem = Refused(f'not valid JSON: {error}. A string goes in double quotes: "…"')
        if not text_fits or text.lstrip()[:1] in tuple("{[\"'") or text in ("True", "False", "None"):
            raise problem from None
        try:
            return accept(text)
        except Refused as refusal:
            raise Refused(f"{refusal} (read as text, because it is not JSON)") from None
    try:
        return accept(value)
    except Refused as refusal:
        if not text_fits or isinstance(value, str) or value is None:
            raise
        try:
            return accept(text)
        except Refused:
            raise refusal from None
