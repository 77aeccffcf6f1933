"""A recorded value comes back right, or is refused by its path."""

import collections
import dataclasses
import datetime
import decimal
import enum
import http.client
import io
import itertools
import json
import traceback
import urllib.error
import uuid
import zoneinfo
from typing import Generic, TypeVar

import attrs
import pydantic
import pytest

from agent_hook.capture.failures import capture_failure
from agent_hook.capture.walk import capture
from agent_hook.codec.describing import describe_error, describe_types
from agent_hook.codec.reviving import revive, revive_error, revive_key, types_at
from agent_hook.codec.unrecorded import NotRecorded
from agent_hook.errors import Refused

KEY = "sk-proj-" + "a1B2" * 10
Item = TypeVar("Item")


class Level(enum.IntEnum):
    OK = 0
    BAD = 1


class Word(enum.StrEnum):
    NONE = ""
    YES = "yes"


class Shape(enum.Enum):
    SQUARE = (1, 1)


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Cents(int):
    pass


class Markup(str):
    pass


@dataclasses.dataclass
class Order:
    count: int
    vector: list = dataclasses.field(default_factory=list, repr=False)

    def __post_init__(self):
        self.price = Cents(self.count * 2)


@attrs.define
class Login:
    user: str
    pin: str = attrs.field(default="", repr=False)


class Page(pydantic.BaseModel, Generic[Item]):
    model_config = pydantic.ConfigDict(extra="allow")
    item: Item
    _cursor: str = pydantic.PrivateAttr("")


class Doubled(pydantic.BaseModel):
    number: int

    def model_post_init(self, _):
        self.number *= 2


class Links(pydantic.RootModel[list[pydantic.HttpUrl]]):
    pass


class Form(pydantic.BaseModel):
    age: int = 0
    password: int = 0
    links: list[int] = []

    @pydantic.field_validator("age")
    @classmethod
    def _is_adult(cls, age):
        raise ValueError("too young")


class QuietForm(Form):
    model_config = pydantic.ConfigDict(hide_input_in_errors=True)


class Throttled(Exception):
    def __init__(self, detail):
        super().__init__()
        self._detail = detail

    def __str__(self):
        return f"throttled: {self._detail}"


class Summer(datetime.tzinfo):
    def utcoffset(self, moment):
        return moment and datetime.timedelta(hours=1)


def recorded(value):
    captured = capture(value)
    return json.dumps([captured, describe_types(value, captured)])


def again(value):
    return revive(*json.loads(recorded(value)), ("result",))


def raised_again(error):
    return revive_error(capture_failure(error), json.loads(json.dumps(describe_error(error))))


def caught(function, *args, **kwargs):
    with pytest.raises(Exception) as raised:
        function(*args, **kwargs)
    return raised.value


def changed(value, **attributes):
    for name, attribute in attributes.items():
        setattr(value, name, attribute)
    return value


@pytest.mark.parametrize(
    "value",
    [
        [Level.OK, Word.NONE, Shape.SQUARE, Access.READ | Access.WRITE, Access(0)],
        {"$tag": "ref", "'$tag'": 1},
        {1: "a", "1": "b", None: 0, 1.5: 0, 2**80: 0, (1, Level.OK): 0, tuple(range(20)): 0},
        {Word.YES: 1, Level.BAD: 2, decimal.Decimal("1.50"): 3, datetime.date(2020, 1, 1): 4, b"x": 5},
        [{(1, 2)}, frozenset({Level.OK}), {uuid.UUID(int=1)}],
        collections.defaultdict(list, a=[1]),
        collections.deque([1], maxlen=2),
        range(9, -3, -2),
        datetime.datetime(2024, 11, 3, 1, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("America/New_York")),
        Links(["https://example.com/a"]),
        Page[int](item=1, note=(1,)),
        Doubled(number=1),
        Login("ann"),
        True,
    ],
    ids=range(14),
)
def test_a_value_comes_back_as_it_was(value):
    made = again(value)
    assert (made, repr(made)) == (value, repr(value))


def test_subclasses_and_added_attributes_come_back():
    order, text, mixed = again([Order(2), changed(Markup("<b>"), language="en"), {Cents(7), "a", (1,)}])
    assert (order.price, type(order.price), order.vector) == (4, Cents, [])
    assert (text, type(text), text.language) == ("<b>", Markup, "en")
    assert set(map(type, mixed)) == {Cents, str, tuple}


def test_a_generic_model_that_only_the_answered_call_names_is_made():
    text = recorded(Page[int](item=1)).replace("Page[int]", "Page[float]").replace("builtins:int", "builtins:float")
    assert type(revive(*json.loads(text), ())) is Page[float]


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ({"keys": {KEY: 1}}, "a key of result.keys was redacted"),
        ({(1, KEY): 1}, "a key of result was redacted"),
        (Page(item=1, **{KEY: 1}), "a key of result was redacted"),
        ({object(): 1}, "was not recorded whole"),
        (Markup(KEY), "result was redacted"),
        (changed(Order(1), password="hunter2"), "result.password was redacted"),
        (changed(Order(1), _note="hunter2"), "not recorded: _note"),
        (Order(1, ["hunter2"]), "not recorded: vector"),
        ([Login("ann", "hunter2")], r"result\[0\] has parts that were not recorded: pin"),
        (changed(Page(item=1), _cursor="hunter2"), "not recorded: _cursor"),
        (collections.defaultdict(lambda: 1), "not recorded: default_factory"),
        (datetime.datetime(2020, 1, 1, tzinfo=Summer()), "not recorded: tzinfo"),
    ],
    ids=range(12),
)
def test_what_is_hidden_is_neither_recorded_nor_made_up(value, named):
    assert KEY not in recorded(value) and "hunter2" not in recorded(value)
    with pytest.raises(Refused, match=named):
        again(value)


def test_describing_does_not_call_the_programs_factories():
    numbers = itertools.count()

    @dataclasses.dataclass
    class Ticket:
        number: int = dataclasses.field(default_factory=lambda: next(numbers), repr=False)

    recorded(Ticket())
    assert next(numbers) == 1


def test_a_key_that_was_added_to_a_state_is_made_from_its_dicts_description():
    state = {"seen": {"old": 1}}
    before = capture(state)
    state["seen"] |= {Level.BAD: 2, 7: 3}
    described = types_at(describe_types(state, capture(state), before), ("seen",))
    assert repr([revive_key(name, described, ()) for name in capture(state)["seen"]]) == repr(list(state["seen"]))


@pytest.mark.parametrize(
    "error",
    [
        Throttled(429),
        caught(open, "/no/such/file"),
        OSError(5, "no filename"),
        caught(json.loads, "{"),
        caught(b"\xff".decode),
        caught(getattr, io.BytesIO(), "nope"),
        urllib.error.URLError(ConnectionRefusedError(111, "refused")),
        ExceptionGroup("both", [KeyError("a"), ExceptionGroup("inner", [Throttled("b")])]),
        changed(RuntimeError("outer"), __cause__=Throttled(1), __notes__=["noted"]),
        caught(Form, age=3, links=["x"]),
        caught(Form.model_validate_json, '{"links": 1}'),
        caught(Form.model_validate_json, "{"),
        SystemExit(3),
    ],
    ids=lambda error: type(error).__name__,
)
def test_an_error_comes_back_as_it_was(error):
    made = raised_again(error)
    assert (type(made), repr(made)) == (type(error), repr(error))
    assert traceback.format_exception(made) == traceback.format_exception(error.with_traceback(None))
    for name in ("errno", "filename", "reason", "code", "exceptions"):
        assert repr(getattr(made, name, None)) == repr(getattr(error, name, None))


@pytest.mark.parametrize(
    ("error", "named"),
    [
        (Throttled(KEY), "error._detail was redacted"),
        (ExceptionGroup("all", [ValueError(KEY)]), r"error.args\[1\]\[0\].args\[0\] was redacted"),
        (caught(Form, password="hunter2"), "input was redacted"),
        (caught(QuietForm, links="hunter2"), "input was redacted"),
    ],
    ids=range(4),
)
def test_an_error_with_a_secret_is_refused(error, named):
    kept = json.dumps(describe_error(error))
    assert KEY not in kept and "hunter2" not in kept
    with pytest.raises(Refused, match=named):
        raised_again(error)


def test_an_errors_open_response_stops_the_program_only_when_it_is_read():
    headers = http.client.parse_headers(io.BytesIO(b"Retry-After: 3\r\nSet-Cookie: id=hunter2\r\n\r\n"))
    error = raised_again(urllib.error.HTTPError("/orders", 429, "slow", headers, io.BytesIO(b"body")))
    assert (error.code, error.headers.items()) == (429, [("Retry-After", "3")])
    assert capture_failure(error).message == "HTTP Error 429: slow"
    with pytest.raises(NotRecorded, match=r"error\.file was not recorded whole"):
        error.read()


def test_a_cause_keeps_its_nearest_loaded_class_and_guards_what_it_lacks():
    cause = changed(TimeoutError("slow"), url=f"/?key={KEY}")
    error = changed(RuntimeError("failed"), __cause__=cause)
    cause.__cause__ = error
    described = describe_error(error)
    described["cause"]["class"] = "never_imported:Timeout"
    made = revive_error(capture_failure(error), described).__cause__
    assert (type(made), str(made)) == (OSError, "slow")
    with pytest.raises(NotRecorded, match=r"__cause__\.url was redacted"):
        made.url.startswith("/")
