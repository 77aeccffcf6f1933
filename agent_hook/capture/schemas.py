"""Turns JSON into the types a program declares, and those types into JSON Schema."""

import dataclasses
import json
import pathlib
import typing
from collections.abc import Callable
from typing import Any

import msgspec

from agent_hook.capture.shapes import is_pydantic_model
from agent_hook.errors import Refused
from agent_hook.protocol.paths import format_path
from agent_hook.protocol.values import Json, Path


def type_hints(owner: Any) -> dict[str, Any]:
    """The annotations of a class or function, without those that cannot be resolved."""
    if is_pydantic_model(owner):
        return {name: field.rebuild_annotation() for name, field in owner.model_fields.items()}
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except (NameError, TypeError, AttributeError):
        pass
    hints: dict[str, Any] = {}
    for name, annotation in getattr(owner, "__annotations__", {}).items():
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
    import jsonschema
    import referencing

    cls = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    # An empty registry keeps a remote `$ref` from being fetched.
    error = jsonschema.exceptions.best_match(cls(schema, registry=referencing.Registry()).iter_errors(value))
    if error is not None:
        place = format_path((*path, *error.absolute_path))
        missing = f": {error.message}" if error.validator in ("required", "additionalProperties") else ""
        constraint = f"{error.validator} {_show(error.validator_value)}"
        raise Refused(f"{place}: {_show(error.instance)} breaks the constraint {constraint}{missing}")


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
