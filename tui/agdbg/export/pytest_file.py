"""A test that replays a recording."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from agent_hook.protocol.printable import printable
from agent_hook.storage.replay_settings import Settings

_TEMPLATE = '''"""Replays a recorded run, and fails at the first call where the agent now does something else.

To accept a change, record the run again and export it with --force.
"""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
RECORDING = HERE / {fixture}
WORKING_FOLDER = HERE / {folder}
COMMAND = [{command}]
# Paths that may differ from run to run, such as "args.now" or "state.started".
IGNORE = [{ignore}]
# Patterns for text that may differ, such as a date in a prompt.
MASK = [{mask}]
{really_runs}
LIVE = [{live}]
ALLOW = [{allow}]


def {name}():
    lists = {{"--ignore": IGNORE, "--mask": MASK, "--live": LIVE, "--allow": ALLOW}}
    options = [word for option, values in lists.items() for value in values for word in (option, value)]
    replay = subprocess.run(
        [sys.executable, "-m", "agdbg", "run", "--replay", RECORDING, "--verify", *options, "--", *COMMAND],
        cwd=WORKING_FOLDER,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=600,
    )
    assert replay.returncode == 0, replay.stderr
    print(replay.stderr)  # What was and was not compared.
'''


def identifier(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:60] or "run"


def _literal(text: str) -> str:
    return json.dumps(text) if text.isascii() else ascii(text)


def _way_to(folder: Path, start: Path) -> str:
    """No relative path leads to another drive."""
    return Path(os.path.relpath(folder, start) if folder.drive == start.drive else folder).as_posix()


def test_source(
    test: Path, fixture: Path, command: Sequence[str], folder: Path, settings: Settings, really_runs: Sequence[str]
) -> str:
    words = list(map(_literal, command))
    if command[0].endswith(".py"):
        words.insert(0, "sys.executable")
    elif re.fullmatch(r"python[\d.]*(?i:exe)?", Path(command[0]).name):
        words[0] = "sys.executable"  # The Python that runs the tests, wherever that is.
    return _TEMPLATE.format(
        fixture=_literal(fixture.name),
        folder=_literal(_way_to(folder.resolve(), test.parent.resolve())),
        command=", ".join(words),
        ignore=", ".join(map(_literal, settings.ignore)),
        mask=", ".join(map(_literal, settings.mask)),
        live=", ".join(map(_literal, settings.live_tools)),
        allow=", ".join(map(_literal, settings.allow)),
        # A tool's name is the model's text, so it must stay inside its comment.
        really_runs="\n".join(f"# {' '.join(printable(each).split())}" for each in really_runs),
        name="test_" + identifier(test.stem.removeprefix("test_")),
    )
