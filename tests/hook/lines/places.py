"""Starts the programs beside this file, and names their lines by the comments on them."""

import shutil
from pathlib import Path

from tests.harness import AGDBG

PROGRAMS = Path(__file__).with_name("programs")


def line(comment, program="till.py"):
    lines = (PROGRAMS / program).read_text().splitlines()
    [number] = [number for number, text in enumerate(lines, 1) if text.endswith(f"# {comment}")]
    return f"{program}:{number}"


def launch_till(lab, kind, *breaks):
    options = [word for spec in breaks for word in ("--break", spec)]
    return lab.spawn([*AGDBG, "run", "--no-ui", *options, shutil.copy(PROGRAMS / "till.py", lab.folder), kind])


def debug_till(lab, kind, *breaks):
    program = launch_till(lab, kind, *breaks)
    client = lab.attach(program)
    assert client.at() != "the end", program.stderr
    return program, client


def go(client, *commands):
    """The comment on the line that is then held, or else the stop point."""
    stop = client.at(*commands)
    return client.debugger.hold.source_line.rpartition("# ")[2] if stop.startswith("at line") else stop
