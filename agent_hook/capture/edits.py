"""Writes an edit of captured JSON back into the live objects.

The edited JSON is compared with the captured JSON and only what differs is converted and written, so
the objects around an edit keep their identity and type, and placeholders are never written back.
"""

import copy
import difflib
import functools
import types
import typing
from collections.abc import Callable, MutableMapping, MutableSequence
from typing import Any

from agent_hook.capture.labels import key_names
from agent_hook.capture.redact import redact
from agent_hook.capture.schemas import convert, type_hints
from agent_hook.capture.shapes import field_names, is_pydantic_model, members_of
from agent_hook.capture.walk import walk
from agent_hook.errors import Refused
from agent_hook.protocol.deltas import common_ends
from agent_hook.protocol.paths import explain_missing, format_path, replace_at
from agent_hook.protocol.values import ABSENT, Json, Path, is_object, is_placeholder, leaves, same, tag_of

_JSON_TYPES = (str, int, float, bool, type(None), dict, list)


class Fields(dict[str, Any]):
    """The annotations of a function's parameters. `open` says whether it takes other names as well."""

    open = False


class Ready:
    """Inside edited JSON, a live value that is written as it is."""

    def __init__(self, value: Any, key: Any = ABSENT) -> None:
        """`key` is the live key of a new member, where JSON only spells it."""
        self.value = value
        self.key = key


def edit(live: Any, path: Path, value: Json, annotation: Any = Any, *, in_place: bool) -> Any:
    """Sets `path`, whose first part names `live`, and returns the edited object. All of it applies, or none."""
    old = walk(live, open_instance=path[0] == "state").json
    plan = _Plan(in_place)
    edited = plan.value(live, old, replace_at(old, path[1:], value, path[:1]), annotation, path[:1])
    if in_place and edited is not live:
        raise Refused(f"{path[0]} is a {type(live).__name__} that cannot be changed in place like this")
    for write in plan.writes:
        write()
    return edited


def build(value: Json, annotation: Any, path: Path, like: Any = None) -> Any:
    """A new live value: of the declared type, or else of the type of the value `like` that it replaces."""
    if isinstance(value, Ready):
        return value.value
    for inner_path, leaf in leaves(value, path):
        if is_placeholder(leaf):
            raise Refused(f"{format_path(inner_path)} holds a placeholder, which is never written back")
    value = _untagged(value)
    if annotation is Any and value is not None:
        if type(like) is float and type(value) is int:
            return float(value)
        if type(like) not in _JSON_TYPES:
            annotation = type(like)
    if isinstance(value, str) and type(like) is bytes:
        return value.encode()
    return convert(value, annotation, path)


def _untagged(value: Json) -> Json:
    if tag_of(value) == "typed":
        revive = {"float": float, "int": int}.get(value["type"], _untagged)
        try:
            return revive(value["value"])
        except ValueError as error:
            raise Refused(str(error)) from None
    if isinstance(value, dict):
        return {key: _untagged(child) for key, child in value.items()}
    return [_untagged(item) for item in value] if isinstance(value, list) else value


def _narrow(annotation: Any) -> Any:
    """The part of an annotation that describes this container: without `Annotated`, and one arm of a union."""
    origin = typing.get_origin(annotation)
    if origin in (typing.Annotated, typing.Required, typing.NotRequired):
        return _narrow(typing.get_args(annotation)[0])
    if origin in (typing.Union, types.UnionType):
        arms = [arm for arm in typing.get_args(annotation) if arm is not type(None)]
        return _narrow(arms[0]) if len(arms) == 1 else Any
    return annotation


def _member_types(live: Any, annotation: Any) -> tuple[dict[str, Any], Any]:
    """The declared members of a container, and the type of any other (`ABSENT` when there can be none)."""
    if isinstance(annotation, Fields):
        return annotation, Any if annotation.open else ABSENT
    if isinstance(annotation, dict):
        closed = annotation.get("additionalProperties") is False
        shared = {"$defs": annotation["$defs"]} if "$defs" in annotation else {}
        return {key: part | shared for key, part in annotation.get("properties", {}).items()}, ABSENT if closed else Any
    if not isinstance(live, MutableMapping | types.MappingProxyType):
        fixed = is_pydantic_model(type(live)) or field_names(type(live)) is not None or isinstance(live, tuple)
        return type_hints(type(live)), ABSENT if fixed else Any
    annotation = _narrow(annotation)
    if hasattr(annotation, "__required_keys__"):
        hints = type_hints(annotation)
        optional = (typing.Required, typing.NotRequired)
        return {k: typing.get_args(v)[0] if typing.get_origin(v) in optional else v for k, v in hints.items()}, ABSENT
    arguments = typing.get_args(annotation)
    return {}, arguments[1] if len(arguments) == 2 else Any


class _Plan:
    def __init__(self, in_place: bool) -> None:
        self._in_place = in_place
        self.writes: list[Callable[[], object]] = []

    def value(self, live: Any, old: Json, new: Json, annotation: Any, path: Path) -> Any:
        if same(old, new):
            return live
        if is_object(old) and is_object(new):
            return self._object(live, old, new, annotation, path)
        if isinstance(old, list) and isinstance(new, list):
            return self._sequence(live, old, new, annotation, path)
        if self._in_place and isinstance(new, Ready) and type(live) is type(new.value) is set:
            self.writes += [live.clear, functools.partial(live.update, new.value)]
            return live
        if isinstance(live, str) and isinstance(old, str) and isinstance(new, str) and is_placeholder(new):
            new = _with_own_lines(live, old, new)
        return build(new, annotation, path, like=live)

    def _object(self, live: Any, old: Json, new: Json, annotation: Any, path: Path) -> Any:
        members = members_of(live)
        live_keys = dict(zip(key_names(members), members, strict=True))
        declared, other = _member_types(live, annotation)
        changed = {}
        for name, value in new.items():
            member_type = declared.get(name, other)
            if name in old and same(old[name], value):
                continue
            if name in live_keys:
                member = members[live_keys[name]]
                member_type = Any if member_type is ABSENT else member_type
                edited = self.value(member, old.get(name), value, member_type, (*path, name))
                if edited is not member:
                    changed[live_keys[name]] = edited
            elif member_type is ABSENT:
                raise Refused(explain_missing(old, name, format_path(path)))
            elif isinstance(value, Ready) and value.key is not ABSENT:
                changed[value.key] = value.value
            else:
                numbered = name.isdigit() and members and all(type(key) is int for key in members)
                changed[int(name) if numbered else name] = build(value, member_type, (*path, name))
        removed = [live_keys.get(name, name) for name in old if name not in new]
        required = getattr(_narrow(annotation), "__required_keys__", None)
        for key in removed:
            if not isinstance(live, MutableMapping) or key in (declared if required is None else required):
                raise Refused(f"{format_path((*path, key))} is a field and cannot be removed")
        return self._with_members(live, changed, removed, path) if changed or removed else live

    def _with_members(self, live: Any, changed: dict[Any, Any], removed: list[Any], path: Path) -> Any:
        if isinstance(live, tuple):
            return live._replace(**changed)  # type: ignore[attr-defined]
        if isinstance(live, types.MappingProxyType):
            raise Refused(f"{format_path(path)} is read-only")
        trial = copy.copy(live)
        try:
            _assign(trial, changed, removed)
        except (AttributeError, ValueError, TypeError) as error:
            if "frozen" not in f"{type(error).__name__} {error}".lower() and "immutable" not in str(error):
                raise Refused(f"{format_path(path)}: {error}") from None
            frozen = _frozen_copy(live, changed)
            _run_validators(frozen, changed, path)
            return frozen
        _run_validators(trial, changed, path)
        if not self._in_place:
            return trial
        self.writes.append(functools.partial(_assign, live, changed, removed))
        return live

    def _sequence(self, live: Any, old: list[Json], new: list[Json], annotation: Any, path: Path) -> Any:
        items = list(live)
        if len(items) != len(old) and len(old) != len(new):
            raise Refused(f"{format_path(path)} was cut when it was captured, so its length cannot be changed")
        item_types = [part for part in typing.get_args(_narrow(annotation)) if part is not Ellipsis]
        if isinstance(annotation, dict) and isinstance(annotation.get("items"), dict):
            item_types = [annotation["items"] | {"$defs": annotation.get("$defs", {})}]
        if len(item_types) > 1 and len(new) != len(item_types):
            raise Refused(f"{format_path(path)} must have {len(item_types)} items")
        head, tail = common_ends(old, new)
        middle = []
        for index in range(head, len(new) - tail):
            item_type = item_types[min(index, len(item_types) - 1)] if item_types else Any
            if len(old) == len(new):
                middle.append(self.value(items[index], old[index], new[index], item_type, (*path, index)))
                continue
            moved = next((items[at] for at in range(head, len(old) - tail) if same(old[at], new[index])), ABSENT)
            like = items[0] if len({type(item) for item in items}) == 1 else None
            middle.append(build(new[index], item_type, (*path, index), like) if moved is ABSENT else moved)
        items[head : len(old) - tail] = middle
        if not isinstance(live, MutableSequence):
            return type(live)(items)
        if not self._in_place:
            return _refill(copy.copy(live), items)
        self.writes.append(functools.partial(_refill, live, items))
        return live


def _with_own_lines(live: str, old: str, new: str) -> str:
    """An edited text with the live form of each line that was left alone, so that a prompt keeps its credential."""
    own, shown, lines = (each.split("\n") for each in (live, old, new))
    if len(own) != len(shown):
        return new
    for before, after, size in difflib.SequenceMatcher(None, shown, lines[:], False).get_matching_blocks():
        lines[after : after + size] = own[before : before + size]
    whole = "\n".join(lines)
    # A credential may be known by a name on another line, and must not come to light when that is edited.
    return whole if redact(whole) == new else new


def _assign(target: Any, changed: dict[Any, Any], removed: list[Any]) -> None:
    for key in removed:
        del target[key]
    for key, value in changed.items():
        if isinstance(target, MutableMapping):
            target[key] = value
        else:
            setattr(target, key, value)


def _run_validators(edited: Any, changed: dict[Any, Any], path: Path) -> None:
    """A pydantic model's own validators, which neither assignment nor the field's type runs."""
    for name, value in changed.items() if is_pydantic_model(type(edited)) else ():
        try:
            edited.__pydantic_validator__.validate_assignment(copy.copy(edited), name, value)
        except ValueError as error:
            problem = error.errors()[0]  # type: ignore[attr-defined]
            if not problem["type"].startswith("frozen"):
                raise Refused(f"{format_path((*path, name))}: {problem['msg']}") from None


def _refill(target: Any, items: list[Any]) -> Any:
    target.clear()
    target.extend(items)
    return target


def _frozen_copy(live: Any, changed: dict[str, Any]) -> Any:
    if is_pydantic_model(type(live)):
        return live.model_copy(update=changed)
    if hasattr(live, "__struct_fields__"):
        return type(live)(**{**{name: getattr(live, name) for name in live.__struct_fields__}, **changed})
    edited = copy.copy(live)
    for name, value in changed.items():
        object.__setattr__(edited, name, value)
    return edited
