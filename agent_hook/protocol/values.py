"""Captured values: JSON, with tagged objects for what JSON cannot hold."""

from collections.abc import Iterator
from typing import Any, TypeAlias

Json: TypeAlias = Any
Path: TypeAlias = tuple[str | int, ...]

TAG = "$tag"
REDACTED = "‹redacted›"
# Tags that stand in for a value that was not captured. The others are `typed` and `ref`.
PLACEHOLDER_TAGS = frozenset({"opaque", "cycle", "cut", "lost"})


class Absent:
    """The type of `ABSENT`, which marks a missing value where `None` is a value."""


ABSENT = Absent()


def typed(type_name: str, value: Json) -> Json:
    return {TAG: "typed", "type": type_name, "value": value}


def placeholder(tag: str, type_name: str, **details: Json) -> Json:
    return {TAG: tag, "type": type_name, **details}


def reference(value_id: int) -> Json:
    return {TAG: "ref", "id": value_id}


def tag_of(value: Json) -> str | None:
    return value.get(TAG) if isinstance(value, dict) else None


def is_object(value: Json) -> bool:
    return isinstance(value, dict) and TAG not in value


def is_whole(value: Json) -> bool:
    """Whether no part of it was redacted, cut or opaque."""
    return not any(is_placeholder(leaf) for _, leaf in leaves(value))


def is_placeholder(value: Json) -> bool:
    return REDACTED in value if isinstance(value, str) else tag_of(value) in PLACEHOLDER_TAGS


def children(value: Json) -> Iterator[tuple[str | int, Json]]:
    if is_object(value):
        yield from value.items()
    elif isinstance(value, list):
        yield from enumerate(value)


def leaves(value: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    if tag_of(value) == "typed":
        yield from leaves(value["value"], path)
    elif is_object(value) or isinstance(value, list):
        for key, child in children(value):
            yield from leaves(child, (*path, key))
    else:
        yield path, value


def same(left: Json, right: Json) -> bool:
    """Equality that tells 1 from True and from 1.0."""
    if left is right:
        return True
    if isinstance(left, dict):
        return (
            isinstance(right, dict)
            and len(left) == len(right)
            and all(key in right and same(child, right[key]) for key, child in left.items())
        )
    if isinstance(left, list):
        return isinstance(right, list) and len(left) == len(right) and all(map(same, left, right))
    return bool(left == right) and (isinstance(left, str) or type(left) is type(right))


def untyped(value: Json) -> Json:
    """As a person would write it: a `Decimal` or a date as its text, a set as a list."""
    if tag_of(value) == "typed":
        return untyped(value.get("value"))
    if is_object(value):
        return {key: untyped(child) for key, child in value.items()}
    return [untyped(item) for item in value] if isinstance(value, list) else value
