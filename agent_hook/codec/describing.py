"""Describes what a captured value leaves out. `types.py` lists the parts of a description."""

import collections
import datetime
import enum
import functools
from collections.abc import Container, Iterable
from typing import Any

from agent_hook.capture.labels import holds_secret, key_names
from agent_hook.capture.scalars import LongText, capture_scalar, capture_text
from agent_hook.capture.shapes import (
    IMMUTABLE_TYPES,
    is_pydantic_model,
    members_of,
    stored_attributes,
    stores_only,
    type_name,
)
from agent_hook.capture.single_pass import SinglePass
from agent_hook.capture.walk import capture, single_pass, walk
from agent_hook.codec.classes import class_name, is_framework_class, is_validation_error, package_of
from agent_hook.codec.defaults import field_defaults
from agent_hook.codec.http import describe_http
from agent_hook.protocol.identity import not_identical
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import ABSENT, REDACTED, TAG, Json, is_placeholder, placeholder, same

FACTORIES = (list, dict, set, tuple, int, float, str, bool, collections.Counter, collections.deque)
_PLAIN = IMMUTABLE_TYPES | {LongText}
_ONLY_TEXT = frozenset({str})
_KNOWN_BY_CLASS = (dict, list, tuple, enum.Enum)
_MOST_ERRORS = 256
_DEEPEST_ERROR = 16


def describe_types(live: Any, captured: Json, unchanged: Json = ABSENT) -> Json:
    """None for plain JSON. Parts that are the same as in `unchanged` are left out."""
    return _Describer().value(live, captured, unchanged)


def describe_passed(live: Any, once: SinglePass) -> Json:
    """The same, from the pass that captured it, which knows where there is nothing to find."""
    if once.is_plain:
        return None
    return _describe_class(live) if once.encoded else _Describer(once.plain_inside).value(live, once.json)


def keep(value: Any) -> Json:
    """A value that a replay needs beside a call's result, with its types."""
    once = None if type(value) is str else single_pass(value)
    captured = once.json if once else capture_text(value) if type(value) is str else walk(value).json
    types = describe_passed(value, once) if once else describe_types(value, captured)
    return {"value": captured, "types": types} if types else {"value": captured}


def describe_error(error: BaseException) -> Json:
    """What makes the exception again."""
    return _Describer().error(error)


class _Describer:
    def __init__(self, plain_inside: Container[int] = ()) -> None:
        self._plain_inside = plain_inside
        self._errors_left = _MOST_ERRORS
        self._ancestors: set[int] = set()

    def value(self, live: Any, captured: Json, unchanged: Json = ABSENT) -> Json:
        cls: Any = type(live)
        if captured is unchanged:
            return None
        form: type = type(captured)
        if form is not dict and form is not list:
            is_subclass = cls not in _PLAIN and (issubclass(cls, str | int | float) or package_of(cls) == "numpy")
            return self._instance(live, {}) if is_subclass and not is_placeholder(captured) else None
        if form is dict and TAG in captured:
            if captured[TAG] == "typed":
                return {"class": class_name(cls), **self._typed_parts(live, captured)}
            return {"error": self.error(live)} if issubclass(cls, BaseException) and self._can_enter(live) else None
        if cls is dict or cls is list:
            members, described = live, {}
        elif id(captured) in self._plain_inside:
            return _describe_class(live)
        else:
            members = members_of(live)
            described = self._instance(live, members)
        if not isinstance(members, dict):
            inner = self._items(members, captured, unchanged)
        elif _ONLY_TEXT.issuperset(map(type, members)) and members.keys() == captured.keys():
            inner = self._members(members, captured, unchanged)
        else:
            names = key_names(members)
            described |= self._keys(names, members)
            inner = self._members(dict(zip(names, members.values(), strict=True)), captured, unchanged)
        if inner:
            described["in"] = inner
        return described or None

    def _members(self, members: dict[str, Any], captured: dict[str, Json], unchanged: Json) -> dict[str, Json]:
        inner = {}
        for key, child in captured.items():
            member = members.get(key)
            if member is None or (type(member) in _PLAIN and type(child) is not dict):
                continue
            if found := self.value(member, child, ABSENT if unchanged is ABSENT else lookup(unchanged, (key,))):
                inner[key] = found
        return inner

    def _items(self, items: Any, captured: list[Json], unchanged: Json) -> dict[str, Json]:
        inner = {}
        earlier = unchanged if type(unchanged) is list and not _is_insertion(unchanged, captured) else []
        positions: Iterable[int] = range(len(captured))
        if earlier:
            positions = [*not_identical(earlier, captured), *range(len(earlier), len(captured))]
        for position in positions:
            if position < len(items) and not (
                items[position] is captured[position] and type(items[position]) in _PLAIN
            ):
                before = earlier[position] if position < len(earlier) else ABSENT
                if found := self.value(items[position], captured[position], before):
                    inner[str(position)] = found
        return inner

    def _keep(self, live: Any) -> Json:
        captured = capture(live)
        described = self.value(live, captured)
        return {"value": captured} | ({"types": described} if described else {})

    def _keys(self, names: list[str], members: dict[Any, Any]) -> dict[str, Json]:
        numbers, others = [], {}
        for name, key in zip(names, members, strict=True):
            if type(key) is int and key.bit_length() < 64 and name == str(key):
                numbers.append(name)
            elif type(key) is not str or name != key:
                others[name] = self._keep(key)
        return {label: part for label, part in (("literal_keys", numbers), ("keys", others)) if part}

    def _typed_parts(self, live: Any, captured: Json) -> dict[str, Json]:
        cls = type(live)
        if cls is set or cls is frozenset:
            if _PLAIN.issuperset(map(type, live)):
                return {}
            items = sorted(live, key=lambda item: str(capture(item)))  # The walk's order.
            return self.value(items, captured["value"]) or {}
        if issubclass(cls, (datetime.datetime, datetime.time)):
            return _zone(live.tzinfo) | ({"fold": 1} if live.fold else {})
        return {}

    def _instance(self, live: Any, shown: Any) -> dict[str, Json]:
        """The class, and what the object holds beside the members that were captured."""
        cls: Any = type(live)
        described = _describe_class(live)
        if cls is collections.deque and live.maxlen is not None:
            return described | {"maxlen": live.maxlen}
        if cls is collections.defaultdict and (factory := live.default_factory) is not None:
            return described | ({"factory": factory.__name__} if factory in FACTORIES else _partial("default_factory"))
        if issubclass(cls, _KNOWN_BY_CLASS) or (isinstance(shown, dict) and stores_only(live, shown)):
            return described
        stored, is_framework = stored_attributes(live), is_framework_class(cls)
        if is_pydantic_model(cls) and not is_framework:
            stored |= getattr(live, "__pydantic_private__", None) or {}
        defaults, added = field_defaults(cls), {}
        for name, member in stored.items():
            if name in shown or name.startswith("__"):
                continue
            if name in defaults:
                if not defaults[name].matches(member, trusts_factory=is_framework):
                    return described | _partial(name)
            elif is_framework or isinstance(getattr(cls, name, None), functools.cached_property):
                continue
            elif name.startswith("_"):
                return described | _partial(name)
            else:
                added[name] = member
        if added and id(live) in self._ancestors:
            return described | _partial(next(iter(added)))
        if added:
            self._ancestors.add(id(live))
            described["added"] = self._keep(added)
            self._ancestors.discard(id(live))
        return described

    def _can_enter(self, error: BaseException) -> bool:
        return self._errors_left > 0 and len(self._ancestors) < _DEEPEST_ERROR and id(error) not in self._ancestors

    def error(self, error: BaseException) -> Json:
        self._errors_left -= 1
        self._ancestors.add(id(error))
        cls = type(error)
        parts = _error_parts(error)
        http = {name: capture(found) for name, part in parts.items() if (found := describe_http(part))}
        given = set(map(id, error.args))  # These are recorded in any case.
        withheld = {name: part for name, part in parts.items() if id(part) not in given and _is_withheld(name, part)}
        parts = {name: part for name, part in parts.items() if name not in withheld}
        captured = capture(parts)
        described = {"class": class_name(cls), "types": self.value(parts, captured)}
        described["parts"] = captured | {n: placeholder("opaque", type_name(type(p))) for n, p in withheld.items()}
        if http:
            described["http"] = http
        if is_validation_error(cls):
            described["invalid"] = self._keep(_validation_parts(error))
        if (cause := error.__cause__) is not None and self._can_enter(cause):
            bases = [class_name(base) for base in type(cause).__mro__[1:] if issubclass(base, BaseException)]
            described["cause"] = self.error(cause) | {"bases": bases}
        self._ancestors.discard(id(error))
        return described


def _is_insertion(old: Json, new: Json) -> bool:
    """Its splice may hold an item that was at the same place before, and that needs its types too."""
    return type(old) is type(new) is list and 0 < len(old) < len(new) and same(old[-1], new[-1])


def _describe_class(live: Any) -> dict[str, Json]:
    """With the fields that were set, for a pydantic model."""
    name, fields, arguments = _facts_of(type(live))  # type: ignore[arg-type]
    if fields is None:
        return {"class": name}
    given = live.__pydantic_fields_set__
    return {"class": name, "set": sorted(given) if fields.issuperset(given) else key_names(sorted(given)), **arguments}


@functools.lru_cache(maxsize=2048)
def _facts_of(cls: type) -> tuple[str, frozenset[str] | None, dict[str, Json]]:
    """Its name, and a pydantic model's fields and type arguments."""
    if not is_pydantic_model(cls):
        return class_name(cls), None, {}
    return class_name(cls), frozenset(field_defaults(cls)), _type_arguments(cls)


def _type_arguments(model: Any) -> dict[str, Json]:
    """Pydantic makes `Page[Order]` where it is first used, which may be inside the call that is answered."""
    arguments = model.__pydantic_generic_metadata__["args"]
    are_classes = arguments and all(isinstance(each, type) and "[" not in each.__name__ for each in arguments)
    return {"of": [class_name(each) for each in arguments]} if are_classes and not is_framework_class(model) else {}


def _partial(name: str) -> dict[str, Json]:
    return {"partial": capture(name)}


def _zone(zone: datetime.tzinfo | None) -> dict[str, Json]:
    if zone is None or type(zone) is datetime.timezone:
        return {}
    if package_of(type(zone)) == "zoneinfo" and (key := getattr(zone, "key", None)):
        return {"zone": capture(key)}
    return {} if zone.utcoffset(None) is not None else _partial("tzinfo")


def _error_parts(error: BaseException) -> dict[str, Any]:
    stored = stored_attributes(error)
    parts = {name: part for name, part in stored.items() if not name.startswith("__") or name == "__notes__"}
    if isinstance(error, BaseExceptionGroup):  # Its members once, whatever a subclass takes as arguments.
        del parts["message"], parts["exceptions"]
        return parts | {"args": (error.message, list(error.exceptions))}
    return {"args": error.args} | parts


def _is_withheld(name: str, part: Any) -> bool:
    """An error's private attribute or an `AttributeError`'s object may be a whole client, with its settings."""
    if not (name.startswith("_") or name == "obj") or issubclass(type(part), BaseException):
        return False
    return type(part) not in (dict, list, tuple) and capture_scalar(part) is ABSENT


def _validation_parts(error: Any) -> dict[str, Any]:
    lines = error.errors()
    hides_input = "input_value=" not in str(error)
    for line in lines:
        place = line["loc"][:-1] if line["type"] == "missing" else line["loc"]  # Then the input is the field's owner.
        if hides_input or any(isinstance(part, str) and holds_secret(part, line["input"]) for part in place):
            line["input"] = REDACTED
        elif type(line["input"]) is dict:  # LangChain validates a tool's injected runtime along with its arguments.
            line["input"] = {key: part for key, part in line["input"].items() if type(part).__name__ != "ToolRuntime"}
    return {"title": error.title, "lines": lines}
