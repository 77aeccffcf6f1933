"""The Python types inside a captured value, and the value made again from both.

A description names a class, and mirrors the value's members under `in`; plain JSON needs none. A class is only
ever looked for among those that the program has loaded, and is made without running its `__init__`, so a
recording can neither import a module nor run a command.
"""

import ast
import base64
import collections
import dataclasses
import datetime
import enum
import re
import types
from collections.abc import Callable
from typing import Any

from agent_hook.capture.http import describe_http, revive_http
from agent_hook.capture.scalars import capture_scalar, key_text
from agent_hook.capture.shapes import (
    TEXTUAL_TYPES,
    field_names,
    is_plain_class,
    is_pydantic_model,
    public_attributes,
    reader_for,
)
from agent_hook.capture.walk import capture, key_names
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure
from agent_hook.protocol.paths import format_path, lookup
from agent_hook.protocol.values import ABSENT, Json, Path, children, is_placeholder, same, tag_of

_SEQUENCES = (tuple, set, frozenset, collections.deque)
_MAPPINGS = (collections.OrderedDict, collections.Counter, types.MappingProxyType)
_classes: dict[str, type] = {}


def class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def describe_types(live: Any, captured: Json, unchanged: Json = ABSENT) -> Json:
    """None for plain JSON. Parts that are the same as in `unchanged` are left out."""
    cls: Any = type(live)
    if not isinstance(captured, dict | list) or captured is unchanged or is_placeholder(captured):
        return None
    if tag_of(captured):
        is_flat = not issubclass(cls, set | frozenset) or all(capture_scalar(item) is item for item in live)
        return {"class": class_name(cls), **({} if is_flat else {"partial": True})}
    members = (reader_for(cls) or public_attributes)(live)
    described: dict[str, Json] = {} if cls in (dict, list) else {"class": class_name(cls), **_hidden_parts(live)}
    if isinstance(members, dict):
        if spelled := [key_text(key) for key in members if type(key) is not str]:
            described["literal_keys"] = spelled
        members = dict(zip(key_names(members), members.values(), strict=True))
    inner = {
        str(key): found
        for key, child in children(captured)
        if (key in members if isinstance(members, dict) else int(key) < len(members))
        and (found := describe_types(members[key], child, lookup(unchanged, (key,))))  # type: ignore[index]
    }
    return described | ({"in": inner} if inner else {}) or None


def _hidden_parts(live: Any) -> dict[str, Json]:
    cls = type(live)
    if is_pydantic_model(cls):
        hidden = any(not cls.model_fields[name].repr for name in live.model_fields_set & cls.model_fields.keys())
        return {"set": sorted(live.model_fields_set), **({"partial": True} if hidden else {})}
    if dataclasses.is_dataclass(cls):
        unseen = [field for field in dataclasses.fields(cls) if field.name not in (field_names(cls) or ())]
        is_partial = any(not same(capture(getattr(live, each.name, None)), capture(_default(each))) for each in unseen)
    else:
        is_partial = reader_for(cls) is None and any(name.startswith("_") for name in getattr(live, "__dict__", ()))  # type: ignore[arg-type]
    return {"partial": True} if is_partial else {}


def _default(field: dataclasses.Field[Any]) -> Any:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def loaded_subclasses(root: type) -> list[type]:
    found, seen = [root], {id(root)}
    for cls in found:
        below: list[type] = type.__subclasses__(cls)
        found += [each for each in below if id(each) not in seen]
        seen.update(map(id, below))
    return found


def loaded_class(name: str, root: type = object) -> type | None:
    # A script's classes are in `__main__` when it is run, and in its own module when a test imports it.
    module, _, qualified = name.partition(":")
    if name not in _classes:
        named = [cls for cls in loaded_subclasses(root) if cls.__qualname__ == qualified]
        found = [cls for cls in named if cls.__module__ == module] or [
            c for c in named if "__main__" in (module, c.__module__)
        ]
        if not found:  # Pydantic makes `Reply[Out]` only when it is first used, and `Reply` behaves alike.
            return loaded_class(name.partition("[")[0], root) if "[" in name else None
        if "<locals>" in name or found[-1].__module__ != module:  # Made afresh each time, so not to be remembered.
            return found[-1]
        _classes[name] = found[-1]
    return _classes[name] if issubclass(_classes[name], root) else None


def types_at(described: Json, path: Path) -> Json:
    for part in path:
        described = ((described or {}).get("in") or {}).get(str(part))
    return described


def revive(captured: Json, described: Json, path: Path) -> Any:
    """Raises `Refused`, naming the path, for whatever the recording does not hold whole."""
    described, place = described or {}, format_path(path)
    if is_placeholder(captured):
        raise Refused(f"{place} was {'redacted' if isinstance(captured, str) else 'not recorded whole'}")
    if described.get("partial"):
        raise Refused(f"{place} has parts that were not recorded")
    if not isinstance(captured, dict | list):
        return str.__str__(captured) if isinstance(captured, str) else captured
    cls = loaded_class(described["class"]) if "class" in described else None
    if cls is None and "class" in described:
        raise Refused(f"{place} is a {described['class']}, which the program has not imported")
    try:
        if isinstance(captured, dict) and tag_of(captured):
            return _scalar(cls, captured["type"], revive(captured["value"], None, path))
        members: dict[Any, Any] = {
            key: revive(child, types_at(described, (key,)), (*path, key)) for key, child in children(captured)
        }
        return (
            _sequence(cls, list(members.values())) if isinstance(captured, list) else _record(cls, members, described)
        )
    except (TypeError, ValueError, KeyError, AttributeError, SyntaxError, ArithmeticError) as error:
        raise error if isinstance(error, Refused) else Refused(f"{place} cannot be made again: {error}") from None


def _duration(text: str) -> datetime.timedelta:
    days, hours, minutes, seconds = re.findall(r"^(?:(-?\d+) days?, )?(\d+):(\d+):([\d.]+)$", text)[0]
    return datetime.timedelta(days=int(days or 0), hours=int(hours), minutes=int(minutes), seconds=float(seconds))


def _scalar(cls: Any, kind: str, value: Any) -> Any:
    makers: dict[str, Callable[[Any], Any]] = {
        "int": int,
        "float": float,
        "bytes": str.encode,
        "base64": base64.b64decode,
        "timedelta": _duration,
        "str": lambda text: re.sub(r"\\u(d[89a-f][0-9a-f]{2})", lambda found: chr(int(found[1], 16)), text),
    }
    if cls is not None and issubclass(cls, enum.Enum):
        return next((member for member in cls if member.value == value), None) or cls[value]
    if kind in makers:
        return bytearray(makers[kind](value)) if cls is bytearray else makers[kind](value)
    if cls is not None and issubclass(cls, datetime.date | datetime.time):
        return cls.fromisoformat(value)
    if cls in (set, frozenset) or (
        cls and issubclass(cls, TEXTUAL_TYPES) and cls.__module__.split(".")[0] in _STANDARD
    ):
        return cls(value)
    raise TypeError(f"it is a {kind}")


_STANDARD = ("builtins", "decimal", "uuid", "pathlib", "fractions")


def _sequence(cls: type | None, items: list[Any]) -> Any:
    if cls is not None and cls not in _SEQUENCES:
        raise TypeError(f"it is a {cls.__name__}")
    return items if cls is None else cls(items)


def _record(cls: Any, members: dict[Any, Any], described: Json) -> Any:
    literal = set(described.get("literal_keys", ()))
    members = {ast.literal_eval(key) if key in literal else key: value for key, value in members.items()}
    if cls is None:
        return members
    if cls in _MAPPINGS:
        return cls(members)
    if is_pydantic_model(cls):
        given = set(described.get("set", members))
        attached = {name: members.pop(name) for name in list(members) if name.startswith("_") and name not in given}
        model = cls.model_construct(set(given), **members)
        # The provider clients' own `model_construct` counts every member as set, and makes extras of these.
        object.__setattr__(model, "__pydantic_fields_set__", given)
        vars(model).update(attached)
        return model
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return tuple.__new__(cls, [members[name] for name in cls._fields])
    if hasattr(cls, "__struct_fields__") or cls is types.SimpleNamespace:
        return cls(**members)
    if field_names(cls) is None and not is_plain_class(cls):
        raise TypeError(f"it is a {cls.__name__}")
    made = object.__new__(cls)
    defaults = (
        {field.name: _default(field) for field in dataclasses.fields(cls) if field.name not in members}
        if dataclasses.is_dataclass(cls)
        else {}
    )
    for name, value in (defaults | members).items():
        if value is dataclasses.MISSING or name.startswith("__"):
            raise TypeError(f"the recording has no {name}")
        object.__setattr__(made, name, value)
    return made


def describe_error(error: BaseException) -> Json:
    """What makes the exception again."""
    parts = {"args": error.args, **public_attributes(error)}
    captured = capture(parts)
    described = {"class": class_name(type(error)), "parts": captured, "types": describe_types(parts, captured)}
    http = {name: capture(found) for name, part in parts.items() if (found := describe_http(part))}
    return described | ({"http": http} if http else {})


def revive_error(failure: Failure, described: Json) -> Exception:
    cls = loaded_class(described["class"], Exception) if described else None
    if cls is None:
        raise Refused(f"the recorded error is a {failure.type}, which the program has not imported")
    parts = {}
    for name, part in described["parts"].items():
        if name == "args" or not tag_of(part) or tag_of(part) == "typed":  # Not a live response, say.
            parts[name] = revive(part, types_at(described["types"], (name,)), ("error", name))
    for name, part in described.get("http", {}).items():
        parts[name] = revive_http(revive(part, None, ("error", name)))
    args = parts.pop("args")
    try:
        error: Exception = cls.__new__(cls, *args)
        builtin = next(base for base in cls.__mro__ if base.__module__ == "builtins")
        builtin.__init__(error, *args)  # type: ignore[misc]
    except TypeError as problem:
        raise Refused(f"the recorded {failure.type} cannot be made again: {problem}") from None
    vars(error).update(parts)
    return error
