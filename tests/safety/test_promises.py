import re
from pathlib import Path

import pytest

from tests.screen import screen

ROOT = Path(__file__).parents[2]


def test_each_promise_and_hard_case_names_tests_that_exist():
    page = Path(__file__).with_name("README.md").read_text()
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(\w+)`", " ".join(row.split("|")[-2] for row in rows_with_tests(page)))
    assert [name for name in named if f"def test_{name}" not in sources] == []
    assert all("`" in row.split("|")[-2] for row in rows_with_tests(page))
    assert len(list(rows_with_tests(page.partition("## Hard cases")[2]))) == 17


def rows_with_tests(page):
    for table in re.findall(r"^\|.*\| Tests \|\n\|[-|]+\n((?:\|.*\n)+)", page, re.MULTILINE):
        yield from table.splitlines()


@pytest.mark.anyio
async def test_moving_the_cursor_never_lays_300_nodes_out_again(lab):
    program = lab.launch("import agent_hook\nfor n in range(300): agent_hook.enter(f'state{n}')\ninput()")
    async with screen(program) as ui:
        diagram = ui.panes.diagram
        await ui.shows("state299", pane=diagram)
        layouts = diagram.layouts_made
        await ui.press("g", "j", "j")
        await ui.shows("state1 ", pane=diagram)
        assert diagram.layouts_made == layouts
