import collections
import dataclasses
import datetime
import decimal
import enum
import pathlib
import uuid

import pydantic

import agent_hook


class Colour(enum.Enum):
    RED = "red"


class Plain:
    def __init__(self):
        self.n = print("REAL init")

    def __repr__(self):
        return f"Plain({self.n})"


class Reply(pydantic.BaseModel):
    text: str
    extra: object = None
    unset: int = 3


class Declined(Exception):
    def __init__(self, code, *, why):
        super().__init__(f"declined: {why}")
        self.code = code


@dataclasses.dataclass(frozen=True)
class Row:
    price: decimal.Decimal
    cache: list = dataclasses.field(default_factory=list, repr=False)


@agent_hook.tool
def everything():
    print("REAL")
    return [
        Reply(text="a" * 200, extra=Row(decimal.Decimal("1.10"))),
        (1, {2}),
        Plain(),
        Colour.RED,
        {7: b"\xff", (1, "a"): b"x"},
        datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC),
        datetime.timedelta(days=-1, seconds=1.5),
        uuid.UUID(int=1),
        pathlib.Path("a/b"),
        float("inf"),
        2**70,
        "\ud800",
        collections.OrderedDict(a=1),
    ]


@agent_hook.tool
def failing(n):
    raise [Declined(402, why="no funds"), KeyError("k"), FileNotFoundError(2, "gone")][n]


values = everything()
print(ascii(values), values[0].model_dump(exclude_unset=True).keys(), type(values[0].text))
for n in range(3):
    try:
        failing(n)
    except Exception as error:
        print(repr(error), error, getattr(error, "code", None), getattr(error, "errno", None))
