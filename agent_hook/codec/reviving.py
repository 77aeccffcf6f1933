"""Makes a value again from its captured form and its description, or refuses."""

import ast
import base64
import collections
import contextlib
import datetime
import enum
import functools
import re
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from agent_hook.capture.scalars import capture_scalar
from agent_hook.capture.shapes import TEXTUAL_TYPES, field_names, is_plain_class, is_pydantic_model, is_pydantic_url
from agent_hook.codec.classes import is_framework_class, is_validation_error, loaded_class, package_of
from agent_hook.codec.defaults import field_defaults
from agent_hook.codec.describing import FACTORIES
from agent_hook.codec.http import revive_http
from agent_hook.codec.unrecorded import NotRecorded, Unrecorded
from agent_hook.codec.zones import zone_named
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure
from agent_hook.protocol.paths import format_path
from agent_hook.protocol.values import ABSENT, Json, Path, children, is_placeholder, same, tag_of

_SEQUENCES = (tuple, set, frozenset)
_MAPPINGS = (collections.OrderedDict, collections.Counter, types.MappingProxyType)
_STANDARD = ("builtins", "decimal", "uuid", "pathlib", "fractions")


def types_at(described: Json, path: Path) -> Json:
    for part in path:
        described = ((described or {}).get("in") or {}).get(str(part))
    return described


def revive(captured: Json, described: Json, path: Path) -> Any:
    """Raises `Refused`, naming the path, for whatever the recording does not hold whole."""
    described = described or {}
    if "error" in described:
        return _error(described["error"], path)
    if is_placeholder(captured):
        raise Refused(f"{format_path(path)} was {'redacted' if isinstance(captured, str) else 'not recorded whole'}")
    if partial := described.get("partial"):
        named = f": {partial}" if isinstance(partial, str) else ""
        raise Refused(f"{format_path(path)} has parts that were not recorded{named}")
    if not described and not isinstance(captured, dict | list):
        return str.__str__(captured) if isinstance(captured, str) else captured
    cls = loaded_class(described["class"]) if "class" in described else None
    if cls is None and "class" in described:
        raise Refused(f"{format_path(path)} is a {described['class']}, which the program has not imported")
    with _making(path):
        made = _make(cls, captured, described, path)
        if "added" in described:
            _set_attributes(made, restore(described["added"], *path))
        return made


def revive_key(name: str, described: Json, path: Path) -> Any:
    """The key that was captured as `name`, in the dict that is at `path` and has this description."""
    if is_placeholder(name):
        raise Refused(f"a key of {format_path(path)} was redacted")
    if kept := (described or {}).get("keys", {}).get(name):
        return restore(kept, *path, name)
    with _making(path):
        return ast.literal_eval(name) if name in (described or {}).get("literal_keys", ()) else name


def revive_error(failure: Failure, described: Json) -> Exception:
    if not described:
        raise Refused(f"the recorded {failure.type} cannot be raised again: only its message was recorded")
    error: Exception = _error(described, ("error",))
    return error


@contextlib.contextmanager
def _making(path: Path) -> Iterator[None]:
    try:
        yield
    except Refused:
        raise
    except (TypeError, ValueError, LookupError, AttributeError, SyntaxError, ArithmeticError) as error:
        raise Refused(f"{format_path(path)} cannot be made again: {error}") from None


def restore(kept: Json, *path: str | int) -> Any:
    """What `keep` kept. None stands for a value that was not safe to keep."""
    if kept is None:
        raise Refused(f"its {path[0]} was redacted or not recorded whole")
    return revive(kept["value"], kept.get("types"), path)


def _make(cls: Any, captured: Json, described: Json, path: Path) -> Any:
    if not isinstance(captured, dict | list):
        return _as_subclass(cls, revive(captured, None, path))
    if isinstance(captured, dict) and tag_of(captured):
        value = revive(captured["value"], {"in": described["in"]} if "in" in described else None, path)
        return _typed(cls, captured, value, described)
    if isinstance(captured, list):
        items = [revive(child, types_at(described, (at,)), (*path, at)) for at, child in children(captured)]
        return _sequence(cls, items, described)
    keying = described | {"literal_keys": set(described.get("literal_keys", ()))}
    members = {
        revive_key(name, keying, path): revive(child, types_at(described, (name,)), (*path, name))
        for name, child in captured.items()
    }
    if len(members) != len(captured):
        raise ValueError("its keys are no longer distinct")
    return _record(cls, members, described)


def _as_subclass(cls: Any, value: Any) -> Any:
    if cls is None or cls is type(value):
        return value
    if cls is bytearray or (cls.__module__ == "numpy" and issubclass(cls, sys.modules["numpy"].generic)):
        return cls(value)
    base: Any = type(value)
    if base not in (str, int, float, bytes) or not issubclass(cls, base):
        raise TypeError(f"it is a {cls.__name__}")
    return base.__new__(cls, value)


def _duration(text: str) -> datetime.timedelta:
    days, hours, minutes, seconds = re.findall(r"^(?:(-?\d+) days?, )?(\d+):(\d+):([\d.]+)$", text)[0]
    return datetime.timedelta(days=int(days or 0), hours=int(hours), minutes=int(minutes), seconds=float(seconds))


_MAKERS: dict[str, Callable[[Any], Any]] = {
    "int": int,
    "float": float,
    "bytes": str.encode,
    "base64": base64.b64decode,
    "timedelta": _duration,
    "range": lambda text: range(*map(int, re.findall(r"-?\d+", text))),
    "str": lambda text: re.sub(r"\\u(d[89a-f][0-9a-f]{2})", lambda found: chr(int(found[1], 16)), text),
}


def _typed(cls: Any, captured: Json, value: Any, described: Json) -> Any:
    kind = captured["type"]
    if cls is not None and issubclass(cls, enum.Flag):
        return cls(value)
    if cls is not None and issubclass(cls, enum.Enum):
        for member in cls:
            if same(capture_scalar(member), captured):
                return member
        raise ValueError(f"{cls.__name__} has no member {value!r}")
    if kind in _MAKERS:
        return _as_subclass(cls, _MAKERS[kind](value))
    if cls is None:
        raise TypeError(f"it is a {kind}")
    if issubclass(cls, datetime.date | datetime.time):
        return _moment(cls, value, described)
    is_standard = issubclass(cls, TEXTUAL_TYPES) and package_of(cls) in _STANDARD
    if cls in (set, frozenset) or is_standard or is_pydantic_url(cls):
        return cls(value)
    raise TypeError(f"it is a {cls.__name__}")


def _moment(cls: Any, text: str, described: Json) -> Any:
    moment = cls.fromisoformat(text)
    if "zone" in described:
        moment = moment.replace(tzinfo=zone_named(described["zone"]))
    return moment.replace(fold=1) if "fold" in described else moment


def _sequence(cls: Any, items: list[Any], described: Json) -> Any:
    if cls is collections.deque:
        return cls(items, described.get("maxlen"))
    if cls is not None and cls not in _SEQUENCES:
        raise TypeError(f"it is a {cls.__name__}")
    return items if cls is None else cls(items)


def _record(cls: Any, members: dict[Any, Any], described: Json) -> Any:
    if cls is None:
        return members
    if cls in _MAPPINGS:
        return cls(members)
    if cls is collections.defaultdict:
        factories = {factory.__name__: factory for factory in FACTORIES}
        return cls(factories[described["factory"]] if "factory" in described else None, members)
    if is_pydantic_model(cls):
        given = set(described.get("set", members))
        arguments = tuple(map(loaded_class, described.get("of", ())))
        if arguments and None not in arguments and cls.__pydantic_generic_metadata__["parameters"]:
            cls = cls[arguments]
        return (_framework_model if is_framework_class(cls) else _model)(cls, members, given)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return tuple.__new__(cls, [members[name] for name in cls._fields])
    if hasattr(cls, "__struct_fields__") or cls is types.SimpleNamespace:
        return cls(**members)
    if field_names(cls) is None and not is_plain_class(cls):
        raise TypeError(f"it is a {cls.__name__}")
    made = object.__new__(cls)
    _set_attributes(made, _with_defaults(cls, members))
    return made


def _with_defaults(cls: Any, members: dict[str, Any]) -> dict[str, Any]:
    declared = field_defaults(cls).items()
    return {name: members[name] if name in members else default.make() for name, default in declared} | members


def _set_attributes(made: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        if value is ABSENT or name.startswith("__"):
            raise TypeError(f"the recording has no {name}")
        object.__setattr__(made, name, value)


def _model(cls: Any, members: dict[str, Any], given: set[str]) -> Any:
    """Not by `model_construct`, which would run `model_post_init` on values that have been through it."""
    model = object.__new__(cls)
    private: dict[str, Any] = {}
    extra: dict[str, Any] | None = {} if cls.model_config.get("extra") == "allow" else None
    for name, value in _with_defaults(cls, members).items():
        is_cached = isinstance(vars(cls).get(name), functools.cached_property)
        if name in cls.__private_attributes__:
            private |= {} if value is ABSENT else {name: value}
        elif value is ABSENT:
            raise TypeError(f"the recording has no {name}")
        elif extra is None or name in cls.model_fields or is_cached:
            vars(model)[name] = value
        else:
            extra[name] = value
    object.__setattr__(model, "__pydantic_fields_set__", given)
    if not cls.__pydantic_root_model__:
        object.__setattr__(model, "__pydantic_extra__", extra)
    if not cls.__pydantic_root_model__ or cls.__private_attributes__:
        object.__setattr__(model, "__pydantic_private__", private if cls.__private_attributes__ else None)
    return model


def _framework_model(cls: Any, members: dict[str, Any], given: set[str]) -> Any:
    attached = {name: members.pop(name) for name in list(members) if name.startswith("_") and name not in given}
    model = cls.model_construct(set(given), **members)
    # The provider clients' own `model_construct` counts every member as set, and makes extras of these.
    object.__setattr__(model, "__pydantic_fields_set__", given)
    vars(model).update(attached)
    return model


def _error(described: Json, path: Path, *, is_cause: bool = False) -> Any:
    # A library imports some causes' classes only as it does the real work. A handler can name only a loaded base.
    names = [described["class"], *described.get("bases", ())]
    cls: Any = next(filter(None, (loaded_class(name, BaseException) for name in names)), None)
    if cls is None:
        raise Refused(f"{format_path(path)} is a {described['class']}, which the program has not imported")
    with _making(path):
        parts = {name: _error_part(described, name, path, is_cause) for name in described["parts"]}
        args = parts.pop("args")
        if is_validation_error(cls):
            error = _validation_error(cls, **restore(described["invalid"], *path))
        else:
            builtin = next(base for base in cls.__mro__ if base.__module__ == "builtins")
            error = (builtin if isinstance(cls.__new__, types.FunctionType) else cls).__new__(cls, *args)
            builtin.__init__(error, *args)
        for name, part in parts.items():
            if not isinstance(getattr(cls, name, None), types.MemberDescriptorType):
                vars(error)[name] = part
            elif getattr(error, name, ABSENT) is not part:  # `OSError` prints a filename that is set to None.
                object.__setattr__(error, name, part)
        if "cause" in described:
            cause = _error(described["cause"], (*path, "__cause__"), is_cause=True)
            object.__setattr__(error, "__cause__", cause)
        if not is_cause and any(type(part) is Unrecorded for part in parts.values()):
            _require_message(error)
    return error


def _error_part(described: Json, name: str, path: Path, is_cause: bool) -> Any:
    captured, place = described["parts"][name], (*path, name)
    try:
        if name in described.get("http", ()):
            return revive_http(revive(described["http"][name], None, place))
        return revive(captured, types_at(described["types"], (name,)), place)
    except Refused as refusal:
        if not (is_cause or name.startswith("_") or name == "obj" or tag_of(captured) == "opaque"):
            raise
        return (Unrecorded(str(refusal)),) if name == "args" else Unrecorded(str(refusal))


def _require_message(error: BaseException) -> None:
    """Nearly every handler reads it, so a message that needs a missing part stops the replay at the call."""
    try:
        str(error)
    except NotRecorded as missing:
        raise Refused(missing.reason) from None


def _validation_error(cls: Any, title: str, lines: list[dict[str, Any]]) -> Any:
    custom = sys.modules["pydantic_core"].PydanticCustomError
    given = [
        line if "url" in line else line | {"type": custom(line["type"], line["msg"], line.get("ctx"))} for line in lines
    ]
    for input_type in ("python", "json"):  # It words the messages, and an error does not tell which it was.
        error = cls.from_exception_data(title, given, input_type)
        if [line["msg"] for line in error.errors()] == [line["msg"] for line in lines]:
            return error
    raise ValueError("pydantic words it differently")
