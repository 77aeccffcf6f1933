"""Hand-written code that runs side by side in one run."""

from pathlib import Path

import pytest

from agdbg.model.agents import input_of
from agdbg.model.branches import shown_change
from agdbg.model.history import History
from agdbg.model.outline import Outline
from agdbg.sources.recording import recordings
from agdbg.sources.targets import open_file
from tests.screen import screen

PROGRAMS = Path(__file__).parent / "parallel"
TOPICS = ["pgvector", "Qdrant", "db"]


def test_each_loop_is_a_group_with_its_own_state_and_findings(lab):
    _, client = lab.record((PROGRAMS / "loops.py").read_text())
    history, run = client.history, client.history.runs[0]
    assert [each.kind for each in run.entry.children] == ["group"] * 3 + ["model"] * 3 + ["summary"]
    assert not run.findings
    for topic, loop in zip(TOPICS, run.entry.children, strict=False):
        assert input_of(history, loop)[0] == topic
        assert [each.name for each in loop.children] == ["ask", "look_up", "look_up", "ask", "look_up", "ask"]
        for call in loop.children:
            states = [history.state(run, seq) for seq in shown_change(history, run, call, call.seq) if seq]
            assert {state["messages"][1]["content"] for state in states} == {topic}
    writers = {each["after"]["content"]: each["writer"] for each in client.data("blame state.messages[4]")}
    assert writers == {f"all about {topic}": f"loop “{topic}”" for topic in TOPICS}
    assert {each["writer"] for each in client.data("blame state.messages[3]")} == set(writers.values())

    for lines_at_once in (1, 7):
        growing, lines = History(), recordings()[-1].read_bytes().splitlines(keepends=True)
        outline, filtered = Outline(growing), Outline(growing)
        filtered.set_filter(lambda entry: entry.kind == "model")
        for start in range(0, len(lines), lines_at_once):
            growing.feed(b"".join(lines[start : start + lines_at_once]))
            assert list(outline.rows) == list(Outline(growing).rows)
            kept = {outer for row in outline.rows if row.kind == "model" for outer in row.lineage()}
            assert list(filtered.rows) == [row for row in outline.rows if row in kept]


@pytest.mark.anyio
async def test_a_change_that_a_sibling_saw_first_names_both(lab):
    _, client = lab.record((PROGRAMS / "shared_state.py").read_text())
    bystander, writer, _ = (each.entry.seq for each in client.calls("step"))
    writers = [each["writer"] for each in client.data("blame state.total")]
    assert writers == ["at the start", f"bystander ({bystander}) or writer ({writer})", "writer"]
    assert "cannot tell" in client.do("blame state.total")
    async with screen(target=open_file(str(recordings()[-1])), size=(160, 45)) as ui:
        await ui.shows("bystander")
        ui.burst("gj")
        await ui.shows(f"may be the work of writer ({writer})", pane=ui.panes.state)
