import shlex
import sys

from tests.harness import AGDBG, eventually
from tests.programs import ONE_RUN, SHOP
from tests.terminal import Terminal

KILLED = "import os; os.kill(os.getpid(), 9)"


def said(stderr):
    return [line.removeprefix("agdbg: ") for line in stderr.splitlines() if line.startswith("agdbg: ")]


def breaks(*specs):
    return [word for spec in specs for word in ("--break", spec)]


def test_each_breakpoint_that_never_fired_is_named_with_its_reason(lab):
    specs = breaks(
        "tool refund if args.amount > 5000",
        "tool refund if steps > 99 and state.user.teir == 'gold'",
        "watch state.atempts",
        "watch state.user.tier",
        "if state.receipt.paid > 5000",
        "error",
    )
    program = lab.launch([SHOP, ONE_RUN], *specs)
    program.finish()
    assert [line.rpartition(" (")[0] for line in said(program.stderr)] == [
        "breakpoint 1 never fired: its condition was never true",
        "breakpoint 2 never fired: state.user.teir never existed; did you mean tier?",
        "breakpoint 3 never fired: state.atempts never existed; did you mean attempts?",
        "breakpoint 4 never fired: the value never changed",
        "breakpoint 5 never fired: its condition was never true",
        "breakpoint 6 never fired: no such error was seen while it was set",
    ]


def test_seeing_nothing_is_said_and_recorded(lab):
    program = lab.launch("print('hello')")
    program.finish()
    (line,) = said(program.stderr)
    assert "no model call, tool call or step was seen" in line
    assert "no model call, tool call or step was seen" in lab.agdbg("log", "last").stdout


def test_the_log_of_an_empty_recording_says_so(lab):
    program = lab.start("import agent_hook; agent_hook.listen()")
    program.finish()
    assert program.stderr == ""
    assert "nothing was recorded" in lab.agdbg("log", "last").stderr


def test_a_wrapper_reports_once_for_a_worker_that_was_killed(lab):
    worker = lab.write([SHOP, "try: refund('1', 9)\nexcept agent_hook.Aborted: " + KILLED], "worker.py")
    quiet = lab.write([SHOP, "find_order('1')"], "quiet.py")
    wrapper = f"""
    import subprocess, sys
    subprocess.run([sys.executable, {str(worker)!r}], capture_output=True)
    print(subprocess.run([sys.executable, {str(quiet)!r}], capture_output=True).stderr)
    """
    program = lab.launch(wrapper, *breaks("tool refund then abort", "tool find_ordr"))
    assert program.finish() == "b''\n"
    assert said(program.stderr) == [
        "breakpoint 2 never fired: no known tool matches find_ordr; did you mean find_order? (tool find_ordr)"
    ]


def test_a_shell_script_gets_one_report_after_all_its_pythons(lab):
    first, second = lab.write("pass", "first.py"), lab.write([SHOP, ONE_RUN], "second.py")
    script = "; ".join(shlex.join([sys.executable, str(each)]) for each in (first, second)) + "; true"
    done = lab.agdbg("run", "--no-ui", *breaks("tool refund then abort", "interrupt"), "--", "sh", "-c", script)
    assert [line for line in said(done.stderr) if "aborting" not in line] == [
        "breakpoint 2 never fired: no such interrupt was seen while it was set (interrupt)"
    ]


def test_a_program_that_is_killed_still_gets_its_report(lab):
    program = lab.spawn([*AGDBG, "run", "--no-ui", "--break", "tool refund", lab.write(KILLED)])
    program.finish(code=-9)
    eventually(lambda: "breakpoint 1 never fired" in program.stderr)


def test_a_breakpoint_from_the_console_is_reported_without_agdbg_run(lab):
    program = lab.start([SHOP, "agent_hook.listen(pause=True)", ONE_RUN])
    client = lab.attach(program)
    assert client.at() != "the end"
    client.do("break tool refund if args.amount > 5000", "continue")
    program.finish()
    assert "breakpoint 1 never fired: its condition was never true" in program.stderr


def test_the_screen_shows_the_report_and_leaves_its_own_breakpoint_out(lab):
    terminal = lab.enter_context(Terminal(lab, "run", "--break", "tool refund", lab.write("print('hello')")))
    terminal.shows("exit code 0", "! breakpoint 1 never fired", "! no model call")
    terminal.hides("breakpoint 2")
