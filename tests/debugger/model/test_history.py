import msgspec
from hypothesis import given
from hypothesis import strategies as st

from agdbg.model.history import History
from agdbg.model.outline import Outline
from agdbg.model.payloads import Payload
from agdbg.model.search import accepted
from agent_hook.protocol import events
from agent_hook.protocol.changes import Change, changes
from agent_hook.protocol.values import ABSENT, reference, same, tag_of
from tests.programs import SHOP
from tests.strategies import json_values


def lines(*items):
    return b"".join(item if isinstance(item, bytes) else msgspec.json.encode(item) + b"\n" for item in items)


def test_time_spent_held_is_not_work():
    history, hold = History(), events.Hold(id=1, kind="hold", run=1, call=2, subject="tool", name="t", phase="before")
    history.feed(
        lines(
            events.Start(seq=1, time=10, kind="run", name="r"),
            events.Start(seq=2, time=11, call=1, kind="tool", name="t"),
            events.Held(seq=3, time=11, call=2, hold=hold),
            events.Released(seq=4, time=71, call=2, hold=1, how="continue"),
            events.End(seq=5, time=73, call=2),
        )
    )
    assert [entry.worked(now=74) for entry in history.entries] == [4, 2]


def test_a_search_in_turns_takes_in_what_ends_and_begins_meanwhile():
    history = History()
    history.feed(
        lines(events.Start(seq=1, kind="run", name="r"), events.Start(seq=2, call=1, kind="tool", name="slow"))
    )
    turns = accepted(history, lambda entry: entry.status == "ok")
    assert [next(turns), next(turns)] == [[], []]
    late = events.Start(seq=4, call=1, kind="tool", name="late")
    history.feed(lines(events.End(seq=3, call=2), late, events.End(seq=5, call=4)))
    assert sorted(entry.name for found in turns for entry in found) == ["late", "slow"]


def test_a_damaged_line_is_reported_and_what_needed_it_is_lost_rather_than_wrong():
    history = History()
    history.feed(
        lines(
            events.Start(seq=1, kind="run", name="r"),
            b'{"type": "value", "id": 1, "val\n',
            events.Value(id=2, base=1, operations=[["set", ["a"], 1]]),
            events.Start(seq=2, call=1, kind="tool", name="t", args={"x": reference(2)}),
            b'{"type": "teleport", "seq": 3, "call": 2}\n',
        )
    )
    assert [entry.kind for entry in history.entries] == ["run", "fault", "tool", "unknown"]
    assert "line 2" in history.entries[1].name
    assert tag_of(Payload(history, history.tool_calls[0]).args["x"]) == "lost"


@given(st.lists(st.tuples(st.integers(0, 99), st.booleans()), max_size=30), st.integers(1, 50))
def test_rows_kept_up_to_date_equal_rows_built_afresh(moves, piece):
    history = History()
    outline, folded = Outline(history), []
    for seq, (choice, folds) in enumerate(moves, 1):
        data = lines(events.Start(seq=seq, call=choice % seq or None, kind="step", name="s"))
        for start in range(0, len(data), piece):
            history.feed(data[start : start + piece])
        if folds and choice % 3 == 0:
            folded.append(history.entries[choice % seq])
            outline.fold(folded[-1], True)
        assert outline.rows
    afresh = Outline(history)
    for entry in folded:
        afresh.fold(entry, True)
    assert list(outline.rows) == list(afresh.rows)


def test_list_changes_are_insertions_removals_and_edits_inside_items():
    old, new = [{"n": 1}, {"n": 2}, {"n": 3}, {"n": 4}], [{"n": 0}, {"n": 1}, {"n": 3}, {"n": 5}]
    assert list(changes(old, new)) == [Change((0,), ABSENT, {"n": 0}), Change((1,), {"n": 2}), Change((3, "n"), 4, 5)]


@given(json_values, json_values)
def test_there_are_changes_exactly_when_values_differ(old, new):
    assert bool(list(changes(old, new))) == (not same(old, new))


def test_an_old_run_of_a_busy_server_reads_as_a_new_one_does(lab):
    _, client = lab.record(
        [SHOP, "for _ in range(260):\n    with agent_hook.run('r', state=state): triage(state), act(state)"]
    )
    old, new = client.history.runs[1], client.history.runs[-1]
    before = old.trail
    old.free_memory()
    assert old.trail is not before
    assert old.trail.edges == new.trail.edges and old.trail.node_at(old.entry.end_seq) == "act"
    assert (
        (old.total("tool_calls"), old.spending().tokens) == (new.total("tool_calls"), new.spending().tokens) != (0, 0)
    )
