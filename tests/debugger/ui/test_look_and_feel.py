import re

import pytest
from rich.cells import cell_len
from textual import events

from agdbg.errors import BadInput
from agdbg.sources.targets import open_file
from agdbg.ui.settings import Settings
from tests.harness import eventually
from tests.programs import ONE_RUN, SHOP, WITH_APPROVAL
from tests.screen import screen
from tests.terminal import Terminal

pytestmark = pytest.mark.anyio

WIDE_TEXT = """
import agent_hook
@agent_hook.tool(name="返金する🎉")
def refund(理由): return {"結果": "完了しました ✅ " * 20}
state = {"名前": "山田 👩‍💻"}
with agent_hook.run("サポート", state=state):
    for name in ("受付📨", "審査", "完了"):
        agent_hook.enter(name, "次へ")
        state["名前"] += " 太郎"
        refund("商品が壊れていた 😢 " * 9)
"""


def write_settings(home, text):
    home.mkdir(exist_ok=True)
    (home / "settings.toml").write_text(text)


@pytest.mark.parametrize("size", [(80, 24), (120, 40), (220, 60)])
async def test_wide_text_keeps_every_border_in_line_in_every_pane_and_zoom(lab, size):
    _, client = lab.record(WIDE_TEXT)
    async with screen(size=size, target=open_file(str(client.source.file))) as ui:
        await ui.shows("RECORDING", "返金する🎉", "? help")
        for pane, key in zip(ui.panes.panes[:5], "12345", strict=True):
            await ui.press(key)
            for _ in range(2):
                await ui.pilot.pause()
                assert {cell_len(line) for line in ui.lines()} == {size[0]}
                assert all(line[0] == "│" and line[-1] == "│" for line in ui.lines(pane)[1:-1]), ui.text()
                await ui.press("ctrl+f")
                await ui.until(lambda pane=pane: (pane.region.size == (size[0], size[1] - 2)) == ui.panes.zoomed)


async def test_every_empty_pane_says_what_would_fill_it(lab):
    program = lab.start("import agent_hook; agent_hook.listen(); input()")
    async with screen(program, size=(220, 60)) as ui:
        await ui.shows("LISTENING")
        for pane in ui.panes.panes[:5]:  # The source comes only with a hold.
            await ui.until(lambda pane=pane: re.search(r"(appear|announced)[\s│]+here", ui.text(pane)))


async def test_the_mouse_alone_edits_answers_and_quits(lab):
    program = lab.launch([SHOP, WITH_APPROVAL], "--break", "tool refund")
    async with screen(program, size=(80, 24)) as ui:
        await ui.click("a answer")
        await ui.shows("enter chooses")
        await ui.click("APPROVE    ")
        await ui.shows("HELD")
        await ui.click("4 State")
        await ui.until(lambda: ui.panes.state.display)
        await ui.click("Timeline", times=2)
        await ui.until(lambda: ui.panes.zoomed)
        await ui.click("▾")
        await ui.hides("triage")
        await ui.click("◀ PAST")
        await ui.click("esc back")
        await ui.click("e edit")
        await ui.shows("ctrl+s applies")
        ui.app.screen.area.text = '{"order": "8812", "amount": 7}'
        await ui.click("ctrl+s applies")
        await ui.hides("ctrl+s applies")
        await ui.click("^p menu")
        await ui.click("continue  ")
        await ui.shows("ENDED")
        await ui.click("q quit")
        await ui.until(lambda: ui.app._exit)
    assert "refunded 8812 7" in program.finish()


async def test_a_search_of_the_menu_typed_in_one_burst_runs_what_was_meant(lab):
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund")
    async with screen(program) as ui:
        await ui.shows("HELD")
        ui.app.post_message(events.Key("ctrl+p", None))
        ui.burst("breaks\n")
        await ui.shows("> breaks")
        assert program.stdout == ""


async def test_help_begins_with_the_focused_pane(lab):
    _, client = lab.record([SHOP, ONE_RUN])
    async with screen(target=open_file(str(client.source.file))) as ui:
        await ui.shows("RECORDING")
        for key, pane in zip("1234", ui.panes.panes, strict=False):
            await ui.press(key, "?")
            await ui.shows(pane.ABOUT[:40])
            await ui.press("escape")


async def test_remapped_keys_replace_the_old_ones_everywhere(lab, private_home):
    write_settings(private_home, '\ufeff[keys]\r\ncontinue = ["f5", "x"]\r\nup = "i"\r\ninto = ""\r\nconsole = ";"\r\n')
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund")
    async with screen(program) as ui:
        await ui.shows("HELD", "f5 continue", "press ; to type")
        await ui.press("c", "k")
        assert ui.app.debugger.cursor is None and not ui.app.commands.is_busy
        await ui.press("i")
        await ui.shows("PAST", "HELD")
        await ui.press(".", "f5")
        await ui.shows("ENDED")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[keys]\ncontinu = "x"', "did you mean continue"),
        ('[keys]\ncontinue = "s"', "s is the key of both continue and step"),
        ('[keys]\ncontinue = "enter"', "fixed meaning"),
        ('[keys]\ncontinue = "control-x"', "neither a character nor a key"),
        ("[keys]\ncontinue = 5", "Expected `str | array`"),
        ("bel = false", "unknown field `bel`"),
        ("[keys", "end of document"),
    ],
)
def test_settings_that_cannot_be_followed_are_refused_with_the_cause(private_home, text, cause):
    write_settings(private_home, text)
    with pytest.raises(BadInput, match=r"settings\.toml") as refusal:
        Settings()
    assert cause in str(refusal.value)


async def test_the_theme_is_remembered_only_when_it_is_chosen():
    async with screen() as ui:
        await ui.press("ctrl+t", "j")
        await ui.until(lambda: ui.app.theme == "light")
        await ui.press("escape")
        await ui.until(lambda: ui.app.theme == "dark")
        await ui.press("ctrl+t", "j", "enter")
        await ui.hides("enter chooses")
    async with screen() as ui:
        assert ui.app.theme == "light"


def test_bell_and_title_say_that_the_agent_waits_and_no_color_means_none(lab):
    program = lab.start([SHOP, "agent_hook.listen(name='shop\\x1b]0;x\\x07')\nfind_order('1')\ninput()", WITH_APPROVAL])
    program.announcement()
    terminal = lab.enter_context(Terminal(lab, "attach", env={"NO_COLOR": "1"}))
    terminal.shows("RUNNING")

    def bells():
        terminal.text()
        return re.sub(rb"\x1b\]22;\w*\a", b"", terminal.raw).count(b"\a")  # Textual ends its pointer shape with one.

    assert bells() == 0
    program.type()
    terminal.shows("IDLE")
    eventually(bells, "the bell")
    assert "\x1b]2;◆ waiting for APPROVE | REJECT · shop".encode() in terminal.raw
    assert bells() == 1 and b"\x1b]0;x" not in terminal.raw
    styles = {int(code) for codes in re.findall(rb"\x1b\[([\d;]+)m", terminal.raw) for code in codes.split(b";")}
    assert styles - {39, 49} <= set(range(10))
    terminal.type("q")
    assert terminal.finish() == 0 and terminal.text() and b"\x1b[23;0t" in terminal.raw
