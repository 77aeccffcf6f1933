import contextlib
import threading
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_hook.capture.walk import capture
from agent_hook.control.breakpoints import parse_breakpoint, parse_new_breakpoint
from agent_hook.control.expressions import Expression
from agent_hook.control.undecidable import Undecidable
from agent_hook.errors import Refused

SCOPE = capture(
    {
        "args": {"amount": Decimal("9.5"), "values": [1, 2], "password": "x", "lock": threading.Lock(), "_id": 3},
        "state": {"user": None, "items": [{"n": 1}]},
    }
)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("args.amount > 9.25 and args.amount * 2 == 19", True),
        ("args.values == [1, 2]", True),
        ("args._id == 3 and state.items[-1].n == 1", True),
        ("'lock' in args and len(args) == 5", True),
        ("matches('refund', '^ref')", True),
        ("state.nothing.yet > 1", False),
        ("state.user.tier != 'gold'", False),
        ("len(state.nothing) > 0 or args.amount > 1", True),
        ("not state.nothing", True),
        ("state.user == null", True),
    ],
)
def test_conditions(source, expected):
    assert Expression(source).test(SCOPE) is expected


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("args.amont > 1", "did you mean amount"),
        ("args.password == 'x'", "placeholder"),
        ("args.lock.held", "placeholder"),
        ("args == {}", "holds a placeholder"),
        ("args.values > 1", "TypeError"),
        ("args.__class__", "no key '__class__'"),
        ("'a' * 1000000000", "IterableTooLong"),
    ],
)
def test_what_cannot_be_decided_says_why(source, why):
    with pytest.raises(Undecidable, match=why):
        Expression(source).test(SCOPE)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("args.a = 1", "column 8"),
        ("1 + tokns", "did you mean tokens\\? at column 5"),
        ("open('x')", "only these can be called"),
        ("args.values.pop()", "only these can be called"),
        ("[x for x in args]", "ListComp is not supported"),
        ("9 ** 9 ** 9", "Pow is not supported"),
    ],
)
def test_a_malformed_expression_is_refused_with_its_place(source, problem):
    with pytest.raises(Refused, match=problem):
        Expression(source)


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ("tol refund", "did you mean tool"),
        ("refund", "break tool refund"),
        ("tool a b", "unexpected 'b'"),
        ("tool a if", "missing"),
        ("tool a if result > 1", "no result before a call"),
        ("if args.amount > 1", "belongs to a call"),
        ("watch attempts", "state.attempts"),
    ],
)
def test_a_breakpoint_that_cannot_be_honoured_is_refused(spec, problem):
    with pytest.raises(Refused, match=problem):
        parse_breakpoint(spec)


@pytest.mark.parametrize(
    ("condition", "is_refused"),
    [
        ('args.password == "hunter2"', True),
        ("args.password != 314159", True),
        ('"hunter2" in args.headers["X-Api-Key"]', True),
        ('matches(state.db_password, "^hunter2")', True),
        ('args.url in ["postgres://app:hunter2@db/shop"]', True),
        (f'args.text == "sk-{"Zz9" * 12}"', True),
        ('"password" in args and args.user == "ann"', False),
        ('"password=" in args.url', False),
        ("args.api_key == None", False),
        ("state.has_password == 1", False),
        ('args["token"] == ""', False),
        ('args.next_page_token == "abc123def"', False),
    ],
)
def test_a_condition_that_quotes_a_credential_is_refused(condition, is_refused):
    with pytest.raises(Refused, match="only as ‹redacted›") if is_refused else contextlib.nullcontext():
        assert parse_new_breakpoint(f"tool if {condition}").condition.source == condition


PIECES = [
    "tool",
    "if",
    "watch",
    "after",
    "then abort",
    "args",
    "state",
    ".",
    "[",
    "]",
    "(",
    ")",
    "'",
    "1",
    " ",
    ">",
    "len",
    "\0",
]


@given(st.lists(st.sampled_from(PIECES), max_size=9), st.sampled_from(["", " "]))
def test_any_words_are_parsed_or_refused(pieces, separator):
    with contextlib.suppress(Refused):
        parsed = parse_breakpoint(separator.join(pieces))
        assert parsed.condition is None or parsed.condition.test(SCOPE) in (True, False)
