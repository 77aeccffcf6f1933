"""The Source pane, on a real program."""

import pytest

from tests.hook.lines.places import launch_till, line
from tests.screen import screen

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_keys_lead_through_the_code_and_back(lab, size):
    program = launch_till(lab, "plain", "tool plain")
    async with screen(program, size) as ui:
        source = ui.panes.source
        await ui.shows("HELD", "i into")
        ui.burst("in")
        await ui.shows(f"Source · plain  {line('plain due')}", "▶     due = discounted", "[60, 40]", pane=source)
        ui.burst(":set locals.total 200\n\x1b")
        await ui.shows("total* 200", pane=source)
        await ui.press("right")
        await ui.hides("due = discounted", pane=source)
        await ui.press("left", "down", "b")
        await ui.shows(f"●{line('plain end').partition(':')[2]}      return due", pane=source)
        await ui.press("s")
        await ui.shows("▶     cut = price", "▶ discounted", pane=source)
        await ui.press("tab", "down")
        await ui.shows("▶     due = discounted", "▶ plain", pane=source)
        await ui.press("3")
        await ui.hides("Source ·")
        await ui.press("c")
        await ui.shows("▶     return due", pane=source)
        await ui.press("n")
        await ui.shows("after tool plain", "── result")
        assert not source.display and ui.app.screen.focused is ui.panes.timeline


async def test_an_error_opens_its_frame_and_a_saved_file_is_named(lab):
    program = launch_till(lab, "broken", "error")
    async with screen(program) as ui:
        source = ui.panes.source
        await ui.shows("ZeroDivisionError", "▶     return total // people", "people  0", pane=source)
        file = lab.folder / "till.py"
        file.write_text("\n" + file.read_text().replace("total // people", "total"))
        await ui.shows("till.py has changed on disk", "▶     return total // people", pane=source)
        await ui.press("<")
        await ui.shows('api_key = "‹redacted›"', "▶ broken", pane=source)
