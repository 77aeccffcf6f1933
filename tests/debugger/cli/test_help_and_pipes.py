import importlib.metadata
import os
import re
import shlex
import subprocess
import sys

import click
import pytest

from agdbg.cli.main import cli
from tests.harness import AGDBG, PATIENCE
from tests.programs import ONE_RUN, SHOP
from tests.terminal import Terminal

LISTED = [name for name, command in cli.commands.items() if not command.hidden]


@pytest.mark.parametrize("name", [None, *LISTED])
def test_help_fits_80_columns_and_has_examples_that_parse(name):
    command = cli.commands[name] if name else cli
    text = command.get_help(click.Context(command, info_name=f"agdbg {name}", terminal_width=78))
    assert [line for line in text.splitlines() if len(line) > 80] == []
    examples = re.findall(r"agdbg (.*?)(?:  |\)| \||$)", text.split("Examples:\n")[1].split("\n\n")[0], re.MULTILINE)
    assert examples
    for first, *rest in map(shlex.split, examples):
        cli.commands[first].make_context(first, rest)


def test_help_lists_every_command_and_imports_none(lab):
    done = subprocess.run([sys.executable, "-v", *AGDBG[1:], "--help"], capture_output=True, text=True, check=True)
    assert re.findall(r"^  (\w+)  ", done.stdout, re.MULTILINE) == LISTED
    assert LISTED[:3] == ["demo", "run", "attach"]
    loaded = set(re.findall(r"^import '([\w.]+)'", done.stderr, re.MULTILINE))
    assert "click" in loaded and loaded.isdisjoint({"anyio", "msgspec", "rich", "textual", "websockets"})
    assert lab.agdbg("--version").stdout == f"agdbg {importlib.metadata.version('agdbg')}\n"


def test_what_prints_has_no_colour_in_a_pipe_and_is_quiet_when_the_reader_has_gone(lab, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    lab.record([SHOP, ONE_RUN])
    for line in (
        "--help",
        "--version",
        "check last",
        "check last --json",
        "completion fish",
        "diff last last",
        "exec last -c help",
        "export last",
        "export last --mermaid",
        "lint last",
        "log last",
        "ps --all",
    ):
        printed = lab.agdbg(*line.split()).stdout
        assert printed and "\x1b" not in printed, line
        reader, writer = os.pipe()
        os.close(reader)
        done = subprocess.run([*AGDBG, *line.split()], stdout=writer, stderr=subprocess.PIPE, timeout=PATIENCE)
        os.close(writer)
        assert done.stderr == b"", line
        assert done.returncode == 141 or line.startswith("--"), line


def test_a_terminal_gets_colour_unless_no_color_is_set(lab):
    lab.record([SHOP, "@agent_hook.tool\ndef bad(): raise KeyError('x')\ntry: bad()\nexcept KeyError: pass"])
    for env, is_coloured in (({}, True), ({"NO_COLOR": "1"}, False)):
        terminal = lab.enter_context(Terminal(lab, "log", "last", env=env))
        terminal.shows("using the recording of agent.py from", "KeyError")
        colours = {cell.fg for row in terminal._screen.buffer.values() for cell in row.values()}
        assert (colours != {"default"}) == is_coloured
