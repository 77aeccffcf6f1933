import sys
from pathlib import Path

import agdbg.demo
from agent_hook.storage.discovery import live_processes
from tests.harness import eventually
from tests.programs import ONE_RUN, SHOP, WITH_APPROVAL
from tests.terminal import Terminal


def test_the_demo_runs_to_its_approval_has_its_bug_fixed_and_ends_with_the_debugger(lab):
    editor = lab.write(
        "import sys, pathlib; p = pathlib.Path(sys.argv[1]); p.write_text(p.read_text().replace('/ 10 ', '/ 100 '))"
    )
    env = {"AGDBG_DEMO_PACE": "0", "VISUAL": f"{sys.executable} {editor}"}
    terminal = lab.enter_context(Terminal(lab, "demo", env=env))
    terminal.shows("IDLE  waiting for APPROVE | REJECT", "scripted model", "press a to answer")
    terminal.type(":send APPROVE\r")
    terminal.shows("pay ×3", "✗ refund", "waiting for NEXT_TICKET")
    terminal.type("send NEXT_TICKET\r")
    terminal.shows("Press i to go into the tool")
    terminal.escape()
    for keys, then in [
        ("inn", "10% off is all of it?"),
        ("v", "Press U to reload"),
        ("U", "reloaded find_order"),
        ("f", "The total is 0"),
        ("R", "21.6"),
        ("c", "waiting for NEXT_TICKET"),
    ]:
        terminal.type(keys)
        terminal.shows(then)
    assert "percent_off / 10 " in Path(agdbg.demo.__file__).with_name("support_agent.py").read_text()
    terminal.type("q")
    assert terminal.finish() == 0
    eventually(lambda: not live_processes())


def test_attach_then_open_the_recording(lab):
    program = lab.start([SHOP, "agent_hook.listen(pause=True)", WITH_APPROVAL])
    program.printed("agdbg attach")
    terminal = lab.enter_context(Terminal(lab, "attach", size=(80, 24)))
    terminal.shows("HELD  before step triage")
    terminal.type("c")
    terminal.shows("IDLE")
    terminal.type(":send APPROVE\r")
    assert "refunded" in program.finish()
    lab.enter_context(Terminal(lab, "open")).shows("RECORDING", "✓ refund", "APPROVE  sent by hand")


def test_run_shows_output_answers_input_and_restarts_with_the_breakpoints(lab, private_home):
    key = "sk-" + "Zz9" * 12
    script = lab.write([SHOP, f"print('hello', input('name? '), {key!r})", ONE_RUN])
    terminal = lab.enter_context(Terminal(lab, "run", script))
    terminal.shows("breaks on: interrupt", "the program asks: name?")
    terminal.type(":break tool refund\r")
    terminal.shows("breakpoint 2: tool refund")
    terminal.escape()
    terminal.type("oAda\r")
    terminal.shows("hello Ada ‹redacted›", "HELD  before tool refund")
    (first,) = live_processes()
    terminal.escape()
    lab.agdbg("exec", "-c", "restart", "-c", "input Bob", "-c", "wait")
    (second,) = live_processes()
    terminal.shows("HELD  before tool refund", f"pid {second.pid}")
    assert second.pid != first.pid
    terminal.type(":select 1\rcontinue\r")  # This soon, a bare `c` could have been meant for the first process.
    terminal.shows("ENDED  exit code 0")
    (output,) = private_home.glob("launches/*/output.log")
    assert output.read_text().count("refunded") == 1 and key not in output.read_text()
    terminal.type(":break tool find_order\rrestart\rinput Cy\r")
    terminal.shows("HELD  before tool find_order")


def test_the_program_survives_the_debuggers_death(lab):
    script = lab.write([SHOP, ONE_RUN, "print('x' * 300_000)\nopen('finished', 'w')"])
    with Terminal(lab, "run", "--break", "tool refund", script) as terminal:
        terminal.shows("HELD")
    assert "before tool refund" in lab.agdbg("exec", "-c", "holds", "-c", "continue").stdout
    eventually((lab.folder / "finished").exists)


def test_quitting_can_stop_the_program(lab):
    script = lab.write([SHOP, ONE_RUN])
    terminal = lab.enter_context(Terminal(lab, "run", "--pause", script))
    terminal.shows("HELD")
    (process,) = live_processes()
    terminal.type("q")
    terminal.shows("Stop the program")
    terminal.type("s")
    assert terminal.finish() == 0
    for hint in (process.recording, f"agdbg open {process.pid}", f"agdbg run --replay {process.pid} {script}"):
        assert hint.encode() in terminal.raw
    assert b"--pytest" not in terminal.raw.rpartition(b"The recording is")[2]
    assert live_processes() == []


def test_a_program_that_fails_at_once_shows_its_output(lab):
    terminal = lab.enter_context(Terminal(lab, "run", lab.write("import not_installed")))
    terminal.shows("exit code 1", "No module named 'not_installed'")
