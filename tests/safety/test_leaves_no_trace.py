"""What works without the hook works with it, and the screen gives the terminal back."""

import os
import signal
import sys
from pathlib import Path

import pytest

from agent_hook.storage.home import private_folder
from tests.harness import PATIENCE, eventually
from tests.terminal import Terminal

PROGRAMS = Path(__file__).parent / "programs"


def test_a_decorated_function_is_pickled_and_works_in_another_process(lab):
    assert lab.agdbg("run", "--no-ui", PROGRAMS / "pickled_tool.py").stdout == "24\n"


def test_the_hook_gives_no_warning(lab):
    strict = [sys.executable, "-X", "dev", "-W", "error", PROGRAMS / "streaming_runs.py"]
    program = lab.spawn(strict, {"AGDBG": "1"})
    program.finish()
    assert "Warning" not in program.stderr


def test_a_run_opened_in_a_generator_keeps_its_calls(lab):
    _, client = lab.record((PROGRAMS / "streaming_runs.py").read_text())
    calls = {}
    for entry in client.history.entries:
        if entry.kind == "tool":
            calls.setdefault(entry.parent.name, []).append(entry)
    assert {user: len(made) for user, made in calls.items()} == dict.fromkeys(
        ["ann", "bob", "cy", "di", "ed", "flo"], 3
    )


def test_the_programs_own_names_are_redacted_in_its_output(lab):
    lab.enter_context(Terminal(lab, "run", PROGRAMS / "own_names.py"))

    def whole_output():
        text = "".join(file.read_text() for file in private_folder("launches").glob("*/output.log"))
        return text if "all printed" in text else None

    assert eventually(whole_output).splitlines() == [
        "{'ssn': '‹redacted›', 'city': 'Oslo'}",
        "{'pin': ‹redacted›, 'ssn': '‹redacted›'}",
        "all printed",
    ]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_the_screen_restores_the_terminal_and_keeps_the_hold(lab, number):
    screen = lab.enter_context(Terminal(lab, "run", "--break", "tool factorial", PROGRAMS / "pickled_tool.py"))
    screen.shows("HELD  before tool factorial")
    screen.process.send_signal(number)
    assert screen.finish() == 128 + number
    screen.shows("Left as it is. Attach again")
    for undone, done in ((b"?1049l", b"?1049h"), (b"?1003l", b"?1003h"), (b"?25h", b"?25l")):
        assert screen.raw.rfind(undone) > screen.raw.rfind(done) >= 0
    assert "before tool factorial" in lab.agdbg("exec", "-c", "wait").stdout


def test_the_screen_ends_when_its_terminal_has_closed(lab):
    screen = lab.enter_context(Terminal(lab, "attach"))
    screen.shows("Waiting for an agent")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), screen._master)
    screen.process.send_signal(signal.SIGHUP)
    assert screen.process.wait(PATIENCE) == -signal.SIGHUP
