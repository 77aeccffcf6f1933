import collections
import datetime
import enum
import gc
import io
import threading
import weakref
from dataclasses import dataclass, field
from decimal import Decimal

import msgspec
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agdbg.model.history import History
from agdbg.text.values import preview
from agent_hook.capture.tracker import Tracker
from agent_hook.capture.walk import MAX_MEMBERS, capture, walk
from agent_hook.protocol.events import Header, Snapshot, Start
from agent_hook.protocol.values import leaves, same, tag_of
from agent_hook.storage.journal import Journal
from tests.strategies import json_values, keys


@dataclass
class Link:
    name: str
    next: object = None
    secret_handle: str = field(default="hidden", repr=False)


class Colour(enum.Enum):
    RED = "red"


class Model(pydantic.BaseModel):
    n: int
    key: pydantic.SecretStr


class Plain:
    def __init__(self):
        self.total = 3


class Hostile:
    def __repr__(self):
        raise RuntimeError("no repr")

    def __eq__(self, other):
        raise RuntimeError("no comparing")


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (float("nan"), "nan"),
        (2**70, "1180591620717411303424"),
        (Decimal("1.50"), 'Decimal("1.50")'),
        (b"abc", 'b"abc"'),
        (b"\xff" * 300, "<bytes, 300 B>"),
        ({2, 1}, "{1, 2}"),
        ({(1, "a"): 2, 3: 4, "3": 5}, """{"(1, 'a')": 2, "3": 4, "3 #2": 5}"""),
        ("a\ud800", 'str("a\\\\ud800")'),
        (Colour.RED, 'Colour("red")'),
        (datetime.date(2020, 1, 2), 'date("2020-01-02")'),
        (Link("a"), '{"name": "a", "next": null}'),
        (Model(n=1, key="hunter2"), '{"n": 1, "key": <pydantic.SecretStr>}'),
        (collections.namedtuple("Point", "x y")(1, 2), '{"x": 1, "y": 2}'),
        (collections.deque([1]), "[1]"),
        (Plain(), '{"total": 3}'),
        (Hostile(), "<tests.Hostile>"),
        ({"$tag": "ref", "id": 1}, """{"'$tag'": "ref", "id": 1}"""),
        (10**5000, "<int cut: 2076 not captured>"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_is_shown_for_what_it_is(value, shown):
    assert preview(msgspec.json.decode(msgspec.json.encode(capture(value), enc_hook=str)), 200) == shown


def test_cycles_are_marked():
    items, link = [], Link("a")
    items.append(items)
    link.next = {"back": link}
    assert tag_of(capture(items)[0]) == tag_of(capture(link)["next"]["back"]) == "cycle"


def test_clients_and_properties_are_not_crawled():
    touched = []

    class Client:
        def __init__(self):
            self.url, self._lock = "u", threading.Lock()

    class Lazy:
        def __init__(self):
            self.a = 1

        rows = property(lambda self: touched.append(1))

    assert tag_of(capture(Client())) == "opaque"
    assert capture(Lazy())["a"] == 1 and "rows" not in capture(Lazy())
    assert touched == []


def test_iterators_and_files_are_left_unread():
    numbers, file = iter([1, 2]), io.StringIO("text")
    capture({"numbers": numbers, "file": file})
    assert (list(numbers), file.read()) == ([1, 2], "text")


def test_a_shadow_does_not_keep_a_resource_alive():
    resource = io.StringIO()
    alive = weakref.ref(resource)
    gc.disable()
    try:
        shadow = walk({"outer": [{"file": resource}]})
        del resource
        assert shadow.json and alive() is None
    finally:
        gc.enable()


def test_an_exponential_or_bottomless_value_is_cut():
    wide, deep = [], []
    for _ in range(60):
        wide = [wide, wide]
    for _ in range(5000):
        deep = [deep]
    for value in (wide, deep):
        found = [leaf for _, leaf in leaves(capture(value))]
        assert len(found) <= MAX_MEMBERS and any(tag_of(leaf) == "cut" for leaf in found)


def test_only_what_changed_is_walked_again():
    messages = [{"role": "user", "content": [n]} for n in range(100)]
    first = walk(messages)
    messages[50]["content"][0] = True
    del messages[0]
    second = walk(messages, first)
    assert second.json[49] == {"role": "user", "content": [True]} and first.json[50]["content"] == [50]
    assert sum(new is old for new, old in zip(second.json, first.json[1:], strict=True)) == 98


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from containers(child)


@given(st.lists(st.tuples(st.integers(0, 999), keys, st.integers(0, 2), json_values), max_size=15))
def test_the_recorded_deltas_rebuild_every_snapshot_exactly(mutations):
    journal = Journal(Header(format="agdbg", version=1, pid=1, name="t", time=0))
    run, tracker = journal.write(Start(kind="run", name="r")), Tracker(journal)
    state, expected = {"padding": list(range(20))}, {}
    for choice, key, verb, value in mutations:
        every = list(containers(state))
        target = every[choice % len(every)]
        value = msgspec.json.decode(msgspec.json.encode(value))
        if isinstance(target, dict):
            target.pop(key, None) if verb == 0 else target.update({key: value})
        else:
            start = choice % (len(target) + 1)
            target[start : start + (verb < 2)] = [value] * (verb > 0)
        tracker.update(state)
        expected[journal.write(Snapshot(call=run, state=tracker.recorded))] = msgspec.json.decode(
            msgspec.json.encode(state)
        )
    history = History()
    history.feed(journal.read(0, journal.size))
    for seq in reversed(expected):
        assert same(history.state(history.runs[0], seq), expected[seq])


def test_a_member_that_could_be_a_label_is_not_asked_for_its_truth():
    class Query:
        def __bool__(self):
            raise AssertionError("the query ran")

    assert capture({"key": Query(), "value": 1})["value"] == 1
