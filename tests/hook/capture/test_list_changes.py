import collections
import copy
import dataclasses
import gc
import pickle
import random
import weakref

import msgspec
import pydantic
import pytest

from agent_hook.capture import list_changes
from agent_hook.capture.walk import capture, walk
from agent_hook.protocol.deltas import apply, delta


class Model(pydantic.BaseModel, extra="allow"):
    content: object = "hello"


@dataclasses.dataclass
class Record:
    content: object


@dataclasses.dataclass(slots=True)
class Slotted:
    content: object


class Untracked(msgspec.Struct, gc=False):
    content: object


def some_value(chance):
    values = [0, 1, True, 1.0, None, "text", "--api-key", "hunter2", [], {}, [1, [2]], {"a": {"b": 1}}, (1, []), {1: 2}]
    return chance.choice([*values, {"password": "hunter2"}, {1, 2}, object(), collections.OrderedDict(a=1)])


def some_member(chance):
    kinds = [Record, Slotted, Untracked, lambda value: Model(content=value), lambda value: {"content": value}]
    return chance.choice([*kinds, lambda value: value, lambda value: [value]])(some_value(chance))


def change(value, chance):
    """Changes it, or something inside it, in place."""
    if isinstance(value, Model | Record | Slotted | Untracked):
        if chance.random() < 0.5:
            return change(value.content, chance)
        name = chance.choice(["content", "extra"]) if isinstance(value, Model) else "content"
        return setattr(value, name, some_value(chance))
    if isinstance(value, set):
        return value.add(chance.random())
    if not isinstance(value, dict | list | tuple):
        return None
    places = list(value) if isinstance(value, dict) else range(len(value))
    place, way = chance.choice(places) if places else None, chance.randrange(7)
    if isinstance(value, tuple) or (places and way < 3):
        return change(value[place], chance)
    if isinstance(value, list) and (way == 3 or not places):
        value.insert(chance.choice([0, len(value), len(value)]), some_member(chance))
    elif way == 3 or not places:
        value[chance.choice(["x", "token", 7])] = some_value(chance)
    elif way == 4:
        del value[place]
    elif way == 5 and isinstance(value, dict):
        value[f"{place}2"] = value.pop(place)
    else:
        value[place] = some_value(chance)
    return None


@pytest.mark.parametrize("seed", range(12))
def test_a_long_list_is_captured_as_a_fresh_walk_would_whatever_changes_in_it(seed, monkeypatch):
    monkeypatch.setattr(list_changes, "_BLOCK", 16 if seed % 2 else 1024)
    chance = random.Random(seed)
    members = [some_member(chance) for _ in range(60)]
    shadow, long_lists = walk(members), 0
    for _ in range(150):
        for _ in range(chance.randrange(4)):
            change(members, chance)
        members = list(members) if chance.random() < 0.2 else members
        before, shadow = shadow, walk(members, shadow)
        assert repr(shadow.json) == repr(capture(members)) == repr(apply(before.json, delta(before.json, shadow.json)))
        assert shadow.size == walk(members).size
        long_lists += shadow.changes is not None
    assert long_lists > 75


@pytest.mark.parametrize("seed", range(6))
def test_a_list_that_is_rebuilt_from_copies_is_captured_as_a_fresh_walk_would(seed):
    chance = random.Random(seed)
    members = [some_member(chance) for _ in range(40)] + [{"n": [-0.0, 10**6, "some text"]}]
    shadow, reused = walk(members), 0
    for turn in range(60):
        if turn % 20 < 8:
            members = chance.choice([copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])(members)
        for _ in range(chance.randrange(3)):
            change(members, chance)
        before, shadow, fresh = shadow, walk(members, shadow), walk(members)
        assert (repr(shadow.json), shadow.size, sources(shadow)) == (repr(fresh.json), fresh.size, sources(fresh))
        reused += turn % 20 < 8 and sum(
            type(a) is dict and a is b for a, b in zip(before.json, shadow.json, strict=False)
        )
    assert reused > 200


def sources(shadow):
    return id(shadow.source), {slot: sources(each) for slot, each in shadow.nested.items()}


@pytest.mark.parametrize(("old", "new"), [(1, True), (1, 1.0), (0.0, -0.0), ([], ()), ({1: 2}, {True: 2})])
def test_a_copy_that_is_only_equal_is_captured_anew(old, new):
    assert repr(walk([{"a": new}], walk([{"a": old}])).json) == repr(capture([{"a": new}]))


def test_watching_a_list_does_not_keep_a_resource_alive(tmp_path):
    with open(tmp_path / "file", "w") as file:
        members = [{"n": n} for n in range(20)] + [{"file": file}, file]
    shadow = walk(members, walk(members, walk(members)))
    gone = weakref.ref(file)
    del file, members
    gc.collect()
    assert shadow.changes is not None and gone() is None
