import datetime
import enum
import threading
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, TypedDict

import msgspec
import pydantic
import pytest
from hypothesis import given

from agent_hook.capture.edits import edit
from agent_hook.capture.walk import capture
from agent_hook.errors import Refused
from agent_hook.protocol.paths import parse_path
from agent_hook.protocol.values import same
from tests.strategies import json_values


@dataclass(frozen=True)
class Frozen:
    n: int


class FrozenModel(pydantic.BaseModel, frozen=True):
    n: int


class FrozenStruct(msgspec.Struct, frozen=True):
    n: int


class Point(NamedTuple):
    n: int


class Item(pydantic.BaseModel):
    count: int = pydantic.Field(ge=0)


@dataclass
class Cart:
    items: list[Item]


class Tier(enum.Enum):
    BASIC = "basic"
    GOLD = "gold"


class Row(TypedDict):
    n: int


def put(state, path, value):
    edit(state, parse_path(path), value, in_place=True)


@pytest.mark.parametrize("cls", [Frozen, FrozenModel, FrozenStruct, Point])
def test_an_immutable_record_is_replaced_by_an_edited_copy(cls):
    original = cls(n=1)
    state = {"record": original}
    put(state, "state.record.n", 2)
    assert (state["record"], original) == (cls(n=2), cls(n=1))
    with pytest.raises(Refused, match=r"state\.record\.n"):
        put(state, "state.record.n", "two")


@pytest.mark.parametrize(
    ("old", "entered", "new"),
    [
        (Decimal("1.5"), "2.25", Decimal("2.25")),
        (Decimal("1.5"), 2, Decimal(2)),
        (Tier.BASIC, "gold", Tier.GOLD),
        (datetime.date(2020, 1, 1), "2021-02-03", datetime.date(2021, 2, 3)),
        ((1, 2), [1, 3, 4], (1, 3, 4)),
        ({1}, [2], {2}),
        (1.5, 2, 2.0),
        (b"a", "bc", b"bc"),
        ("900", 900, 900),
    ],
)
def test_an_undeclared_value_keeps_a_type_that_json_lacks(old, entered, new):
    state = {"value": old}
    put(state, "state.value", entered)
    assert (state["value"], type(state["value"])) == (new, type(new))


def test_objects_around_an_edit_keep_their_identity():
    first = Item(count=1)
    items = [first]
    state = Cart(items)
    put(state, "state", {"items": [{"count": 1}, {"count": 5}]})
    assert state.items is items and items[0] is first and items[1] == Item(count=5)


def test_an_edit_applies_whole_or_not_at_all():
    state = Cart([Item(count=1), Item(count=2)])
    with pytest.raises(Refused, match=r"state\.items\[1\]\.count: -1 breaks the constraint minimum 0"):
        put(state, "state.items", [{"count": 7}, {"count": -1}])
    assert state == Cart([Item(count=1), Item(count=2)])


def test_a_copying_edit_leaves_the_original():
    original = {"rows": [{"n": 1}]}
    edited = edit(original, ("result", "rows", 0, "n"), 2, dict[str, list[Row]], in_place=False)
    assert (original, edited) == ({"rows": [{"n": 1}]}, {"rows": [{"n": 2}]})
    with pytest.raises(Refused, match="integer"):
        edit(original, ("result", "rows", 0, "n"), "x", dict[str, list[Row]], in_place=False)


def test_placeholders_survive_an_edit_beside_them_and_cannot_be_copied():
    lock = threading.Lock()
    state = {"lock": lock, "password": "hunter2", "url": "db://a:b@c/d", "n": 1, 7: "seven"}
    put(state, "state", capture(state) | {"n": 2, "7": "SEVEN"})
    assert state == {"lock": lock, "password": "hunter2", "url": "db://a:b@c/d", "n": 2, 7: "SEVEN"}
    for path, value in (("state.n", capture(lock)), ("state.url", capture(state["url"]) + "e")):
        with pytest.raises(Refused, match="placeholder"):
            put(state, path, value)


def test_a_field_cannot_be_added_or_removed():
    with pytest.raises(Refused, match="did you mean items"):
        put(Cart([]), "state.itens", [])
    with pytest.raises(Refused, match="cannot be removed"):
        put(Cart([]), "state", {})


@given(json_values, json_values)
def test_after_an_edit_the_state_captures_as_what_was_entered(old, new):
    state = {"value": msgspec.json.decode(msgspec.json.encode(old))}
    put(state, "state.value", new)
    assert state["value"] == new
    assert same(capture(state), msgspec.json.decode(msgspec.json.encode(state)))


@pytest.mark.parametrize("frozen", [False, True])
def test_a_models_own_validators_see_the_edit(frozen):
    class Small(pydantic.BaseModel, frozen=frozen):
        n: int

        @pydantic.field_validator("n")
        @classmethod
        def at_most_ten(cls, n):
            if n > 10:
                raise ValueError("too many")
            return n

    state = {"model": Small(n=1)}
    with pytest.raises(Refused, match=r"state\.model\.n: .*too many"):
        put(state, "state.model.n", 99)
    put(state, "state.model.n", 9)
    assert state == {"model": Small(n=9)}


def test_a_text_keeps_the_credential_in_a_line_that_was_not_edited():
    live = {"prompt": "Be brief.\npassword: hunter22\nsecrets:\n  - Zx81Qw7Lm2Pk9Rt4"}
    shown = capture(live)["prompt"]

    def edited(old, new):
        return edit(live, parse_path("args.prompt"), shown.replace(old, new), in_place=False)["prompt"]

    assert "hunter22" not in shown and "Zx81" not in shown
    assert edited("brief.", "kind.\nSmile.") == live["prompt"].replace("brief.", "kind.\nSmile.")
    for name in ("password", "secrets"):
        with pytest.raises(Refused, match="never written back"):
            edited(name, "note")
