"""The operations that turn one captured value into the next.

`["set", path, value]`, `["delete", path]` and `["splice", path, start, removed, items]`.
"""

import itertools
from operator import is_not
from typing import TypeAlias

from agent_hook.protocol.identity import not_identical
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import ABSENT, Json, Path, is_object, same

Operation: TypeAlias = list[Json]
_FEW_KEYS = 16


def keys_not_identical(old: dict[str, Json], new: dict[str, Json]) -> list[str]:
    """The keys of `new` under which `old` holds another object, or none."""
    if list(old) == list(new):
        return list(itertools.compress(new, map(is_not, old.values(), new.values())))
    return [key for key, value in new.items() if old.get(key, ABSENT) is not value]


def common_ends(old: list[Json], new: list[Json]) -> tuple[int, int]:
    """How many items the two lists share at their start, and then at their end."""
    shortest = min(len(old), len(new))
    head = next((index for index in not_identical(old, new) if not same(old[index], new[index])), shortest)
    tail = 0
    while tail < shortest - head and same(old[-1 - tail], new[-1 - tail]):
        tail += 1
    return head, tail


def delta(old: Json, new: Json, path: Path = ()) -> list[Operation]:
    if old is new:
        return []
    if is_object(old) and is_object(new):
        if len(new) > _FEW_KEYS and list(old) == list(new):
            return [each for key in keys_not_identical(old, new) for each in delta(old[key], new[key], (*path, key))]
        in_place = _keys_in_place(old, new)
        operations: list[Operation] = [["delete", [*path, key]] for key in old if key not in in_place]
        for key, value in new.items():
            operations += delta(old[key], value, (*path, key)) if key in in_place else [["set", [*path, key], value]]
        return operations
    if isinstance(old, list) and isinstance(new, list):
        return _list_delta(old, new, path)
    return [] if not is_object(old) and same(old, new) else [["set", list(path), new]]


def _keys_in_place(old: dict[str, Json], new: dict[str, Json]) -> set[str]:
    """The leading keys that kept their order. The others are deleted and set again, which appends them."""
    later_keys = iter(old)
    return set(itertools.takewhile(lambda key: key in later_keys, new))


def _list_delta(old: list[Json], new: list[Json], path: Path) -> list[Operation]:
    head, tail = common_ends(old, new)
    old_end, new_end = len(old) - tail, len(new) - tail
    operations: list[Operation] = []
    if head < new_end:
        # A sliding window drops its oldest items; comparing by position would rewrite them all.
        is_edit = head + 1 < min(old_end, new_end) and old[head + 1] is new[head + 1]
        later = range(head + 1, old_end) if isinstance(new[head], dict) and not is_edit else ()
        kept = next((index for index in later if old[index] is new[head]), None)
        if kept is not None:
            operations.append(["splice", list(path), head, kept - head, []])
            old = old[:head] + old[kept:]
            old_end -= kept - head
    paired = min(old_end, new_end)
    for index in not_identical(old[head:paired], new[head:paired], head):
        operations += delta(old[index], new[index], (*path, index))
    if old_end != new_end:
        operations.append(["splice", list(path), paired, old_end - paired, new[paired:new_end]])
    return operations


def only_adds(operation: Operation, old: Json) -> bool:
    """Whether it sets a new key, or appends to a list."""
    verb, path, *rest = operation
    was = lookup(old, path)
    return was is ABSENT if verb == "set" else verb == "splice" and rest[:2] == [len(was), 0]


def apply(value: Json, operations: list[Operation]) -> Json:
    """The changed value. It shares what did not change with `value`, which is left as it was."""
    root = [value]
    copied: dict[int, Json] = {}

    def writable(path: list[str | int]) -> Json:
        container: Json = root
        for part in path:
            if id(container[part]) not in copied:
                container[part] = container[part].copy()
                copied[id(container[part])] = container[part]
            container = container[part]
        return container

    for verb, path, *rest in operations:
        place = [0, *path]
        parent, last = place[:-1], place[-1]
        if verb == "set":
            writable(parent)[last] = rest[0]
        elif verb == "delete":
            del writable(parent)[last]
        else:
            start, removed, items = rest
            writable(place)[start : start + removed] = items
    return root[0]
