import collections
import dataclasses
import decimal

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_hook.capture import walk
from agent_hook.capture.walk import capture
from agent_hook.codec.describing import describe_types
from agent_hook.protocol.values import REDACTED, is_whole, leaves, same, tag_of
from tests.strategies import json_values

MIB = 2**20


class Peer:
    pass


class Text(str):
    pass


def all_connected():
    peers = [Peer() for _ in range(14)]
    for peer in peers:
        peer.others = list(peers)
    return peers


def test_the_limits_sit_above_real_use():
    text, image = "word " * (16 * MIB // 5 + 1), bytes(range(256)) * (16 * MIB // 256)
    shared = {"source": "chat"}
    call = {"id": "1", "function": {"name": "find", "arguments": "{}"}}
    messages = [{"role": "user", "content": f"{n} " * 200, "meta": shared, "tool_calls": [call]} for n in range(10_000)]
    assert capture({"text": text, "messages": messages}) == {"text": text, "messages": messages}
    assert is_whole(capture([image]))


@pytest.mark.parametrize(
    "make",
    [
        all_connected,
        lambda: [b"\xff" * MIB] * 100_000,
        lambda: [Text("é" * MIB)] * 100_000,
        lambda: [decimal.Decimal("1" * MIB)] * 100_000,
        lambda: [{"k" * MIB: 1}] * 100_000,
        lambda: [ValueError("x" * MIB)] * 100_000,
        lambda: [collections.deque(range(MIB))] * 100_000,
    ],
    ids=["all connected", "bytes", "str subclass", "Decimal", "long key", "exception", "deque"],
)
def test_a_small_value_that_unfolds_without_end_is_cut_without_the_clocks_help(make, monkeypatch):
    monkeypatch.setattr(walk, "MAX_CPU_SECONDS", 3600)
    captured = capture(make())
    assert any(tag_of(leaf) == "cut" for _, leaf in leaves(captured))


def test_what_the_other_limits_miss_is_cut_by_the_clock(monkeypatch):
    monkeypatch.setattr(walk, "MAX_CPU_SECONDS", -1)
    assert tag_of(capture(list(range(5000)))[-1]) == "cut"


def test_keys_and_text_that_are_built_to_be_slow_are_cut_and_leak_nothing():
    key = ("a",)
    for _ in range(5):
        key = (key,) * 16
    assert "(…)" in next(iter(capture({key: 1})))
    captured = capture("key=a " * 200_000 + "api_key=hunter2")
    assert captured.endswith(REDACTED) and "hunter2" not in captured


@dataclasses.dataclass
class Box:
    item: object


class Hostile:
    def _refuse(self, *args):
        raise SystemExit("capture ran the value's code")

    __repr__ = __str__ = __iter__ = __len__ = __bool__ = __getattr__ = _refuse


HASHABLE = st.one_of(
    st.none(), st.integers(), st.floats(), st.decimals(allow_nan=False), st.binary(), st.datetimes(), st.uuids(),
    st.text(st.characters()), st.sampled_from(["$tag", "\ud800", 2**70]), st.tuples(st.integers(), st.text()),
)  # fmt: skip
ANYTHING = st.recursive(
    HASHABLE | st.builds(Hostile).map(Box) | st.builds(iter, st.just([1])),
    lambda inner: st.one_of(
        st.lists(inner, max_size=4),
        st.dictionaries(HASHABLE, inner, max_size=4),
        st.frozensets(HASHABLE, max_size=3),
        st.builds(Box, inner),
        st.lists(inner, max_size=3).map(collections.deque),
    ),
    max_leaves=12,
)


@given(ANYTHING, st.booleans())
def test_any_value_becomes_json_that_reads_back_the_same(value, holds_itself):
    value = [value]
    value += [value] * holds_itself
    captured = capture(value)
    written = msgspec.json.encode([captured, describe_types(value, captured)], enc_hook=str)
    assert same(msgspec.json.decode(written)[0], captured) and same(capture(value), captured)


@given(json_values)
def test_plain_json_is_captured_as_it_is(value):
    assert same(capture(value), value)
