import itertools

import pytest

from agent_hook.capture.walk import MAX_MEMBERS, capture
from agent_hook.control.branch import Branch
from agent_hook.control.expressions import Expression
from agent_hook.control.machine import Control
from agent_hook.control.stops import Frame, Stop
from agent_hook.control.undecidable import Undecidable


@pytest.fixture(scope="module")
def big():
    """A dict, a list and a set that are each really cut."""
    numbers = range(MAX_MEMBERS + 10)
    return {
        "table": capture({"first": 1, "rows": [0, 1, 2, *[None] * len(numbers)], "status": "paid"}),
        "ids": capture(set(numbers)),
    }


@pytest.mark.parametrize(
    "source",
    [
        "state.table.status == 'paid'",
        "not state.table.status",
        "'status' in state.table",
        "'status' not in state.table",
        "len(state.table) == 3",
        "'status' in keys(state.table)",
        "len(state.table.rows) > 5",
        "state.table.rows[-2] == null",
        f"state.table.rows[{MAX_MEMBERS + 5}] == null",
        "len(state.table.rows[-3:-1]) == 2",
        f"len(state.table.rows[{MAX_MEMBERS + 5}:]) > 0",
        f"{MAX_MEMBERS + 5} in state.ids",
        "len(state.ids) > 5",
        "args.table.status == 'paid'",
    ],
)
def test_a_test_that_reaches_into_a_cut_is_undecidable(big, source):
    with pytest.raises(Undecidable, match="was cut"):
        Expression(source).test({"state": big, "args": big})


@pytest.mark.parametrize(
    "source",
    ["state.table.first == 1", "'first' in state.table", "state.table.rows[:2] == [0, 1]", "not state.other"],
)
def test_what_was_kept_can_still_be_tested(big, source):
    assert Expression(source).test({"state": big})


def reasons(spec, *states):
    control, frame = Control(), Frame(None, Branch(0), is_run=True)
    control.add_breakpoint(spec)
    pairs = itertools.pairwise(states)
    stops = [Stop(frame, 0, "tool", "t", "before", previous_state=before, state=now) for before, now in pairs]
    return [decision and decision.reason for decision in map(control.arrive, stops)]


@pytest.mark.parametrize("path", ["state.table.status", "state.table.rows[-1]", "state.table"])
def test_a_watch_says_once_that_it_cannot_see_into_a_cut(big, path):
    first, second = reasons(f"watch {path}", big, big, big)
    assert "cannot be decided" in first and "was cut" in first and second is None


def test_a_watch_does_not_take_a_cut_for_a_change(big):
    small = {"table": {"first": 1, "status": "paid"}}
    assert reasons("watch state.table.first", small, big) == [None]
    assert reasons("watch state.table.status", small, big, small)[1:] == [None]


def test_a_watch_on_a_state_that_cannot_be_read_is_undecidable():
    unread = capture(object())
    assert "state is a placeholder" in reasons("watch state.status", unread, unread)[0]
