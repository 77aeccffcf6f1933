"""The ways that a new user takes, by their fewest keys."""

import sys

import pytest

from agdbg.sources.targets import open_file
from tests.programs import ONE_RUN, SHOP
from tests.screen import screen
from tests.terminal import Terminal

pytestmark = pytest.mark.anyio

READER = """
import agent_hook
read = agent_hook.tool(lambda page: f"page {page} costs {page * 7} " * (9000 if page == 3 else 1), name="read")
ask = agent_hook.model(lambda messages: {"role": "assistant", "content": f"next {len(messages)}"}, name="m" * 40)
messages = [{"role": "user", "content": "read it all"}]
with agent_hook.run("r", state={"messages": messages}):
    for page in range(1, 30):
        messages.append(ask(messages))
        messages.append({"role": "tool", "content": read(page)})
"""


async def test_a_context_jump_leads_to_the_call_that_caused_it_and_search_to_where_a_value_began(lab):
    _, client = lab.record(READER)
    reads = [each.entry for each in client.calls("tool")]
    async with screen(size=(120, 40), target=open_file(str(client.source.file))) as ui:
        await ui.shows("RECORDING", "next 57", '→ "page 29')
        await ui.press("!")
        await ui.shows("enter chooses")
        await ui.press("enter")
        await ui.shows("PAST", "read(3)")
        await ui.press("]")
        await ui.shows(f"PAST {reads[2].seq} ")
        ui.burst("/costs 49\n")
        await ui.shows("at match 1 of 1", f"PAST {reads[6].seq} ", "q quit")
        ui.burst(f":goto {reads[6].seq}\nlineage args.page\n")
        await ui.shows("it first appears here", f"PAST {reads[0].seq} ")


def test_a_misspelt_breakpoint_is_pointed_out_and_the_run_becomes_a_test(lab):
    terminal = lab.enter_context(Terminal(lab, "run", "--break", "tool refnd", lab.write([SHOP, ONE_RUN], "shop.py")))
    terminal.shows("exit code 0", "! breakpoint 1 never fired", "did you mean refund", "E export")
    terminal.type("o")
    terminal.shows("refunded 8812 900", "esc closes")
    terminal.type("q")
    terminal.hides("esc closes")
    terminal.type("E")
    terminal.shows("enter chooses")
    terminal.type("\r")
    terminal.shows("wrote test_shop.py", "No model and no tool runs")
    terminal.type("q")
    assert terminal.finish() == 0
    assert b"refunded 8812 900" in terminal.raw.rpartition(b"\x1b[?1049l")[2]
    assert "1 passed" in lab.spawn([sys.executable, "-m", "pytest", "-q", "test_shop.py"]).finish()
    assert "already there" in lab.agdbg("export", "--pytest", code=2).stderr
    pid = terminal.raw.rpartition(b"agdbg open ")[2].split()[0].decode()
    assert '"name":"refund"' in lab.agdbg("export", pid).stdout


def test_the_console_exports_but_never_replaces_a_file(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    program, client = lab.debug([SHOP, ONE_RUN], "tool refund")
    assert "has not ended" in client.refusal("export test")
    assert "args.amount" in client.do("set amount 90")
    assert client.at("continue") == "the end" and "refunded 8812 90" in program.finish()
    assert client.data("export diagram") == ["agent.mmd"] and "flowchart" in (lab.folder / "agent.mmd").read_text()
    assert "already there" in client.refusal("export recording agent.mmd")
