"""Comparing only what is new finds what comparing everything does."""

from hypothesis import given
from hypothesis import strategies as st

from agent_hook.protocol.values import REDACTED
from agent_hook.replay.comparison import Comparison

ITEMS = st.sampled_from([1, 1.0, True, "a", REDACTED]).map(lambda value: {"value": [value]})
EDITS = st.tuples(st.sampled_from(["both", "recorded", "live"]), st.integers(0, 5), st.integers(0, 1), ITEMS)


def edited(state, start, removed, item):
    return {"items": [*state["items"][:start], {"value": [*item["value"]]}, *state["items"][start + removed :]]}


@given(st.lists(EDITS, max_size=12))
def test_a_series_gives_the_same_differences_and_hidden_parts(edits):
    comparison, recorded, live = Comparison(), {"items": []}, {"items": []}
    hidden, hidden_in_series = set(), set()
    for side, *edit in edits:
        recorded = recorded if side == "live" else edited(recorded, *edit)
        live = live if side == "recorded" else edited(live, *edit)
        differs = bool([*comparison.differences(recorded, live, "state", of="run")])
        assert differs == bool([*comparison.differences(recorded, live, "state")])
        hidden.update(comparison.uncompared(recorded, "state"))
        hidden_in_series.update(comparison.uncompared(recorded, "state", of="run"))
        assert hidden_in_series == hidden


def test_a_change_to_an_old_item_is_found_after_the_two_agreed():
    comparison, recorded, live = Comparison(), [{"n": 1}, {"n": 2}], [{"n": 1}, {"n": 2}]
    assert not [*comparison.differences(recorded, live, "state", of="run")]
    [change] = comparison.differences([*recorded, 3], [{"n": True}, live[1], 3], "state", of="run")
    assert change.path == ("state", 0, "n")
