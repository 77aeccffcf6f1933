"""`last` and a program's name, in place of a recording's path."""

import os
import sys
import time

from agdbg.cli.output import print_error
from agdbg.errors import BadInput
from agdbg.sources.latest import LAST, latest, recorded_names
from agdbg.sources.targets import NoProcess, Target, is_program, names_a_file, resolve_target
from agent_hook.protocol.paths import suggest
from agent_hook.storage.discovery import live_processes
from agent_hook.storage.replay_settings import split_run


def file_named(text: str) -> str:
    """A FILE or FILE#RUN as a path. A file that has such a name comes first, unless it is the program itself."""
    name, run = split_run(text)
    if names_a_file(name):
        return text
    name = os.path.basename(os.path.normpath(name)) if is_program(name) else name
    made = latest(name)
    if made is None and name == LAST:
        raise BadInput("there are no recordings yet; `agdbg run app.py` or `agdbg demo` makes one")
    if made is None:
        hint = suggest(name, [LAST, *recorded_names()]) or "; `agdbg ps --all` lists the recordings"
        raise BadInput(f"no file or recorded program is called {name}{hint}")
    if sys.stderr.isatty():
        started = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(made.header.time))
        print_error(f"using the recording of {made.names[-1]} from {started}")
    return f"{made.path}#{run}" if run else str(made.path)


def target_named(text: str | None) -> Target:
    """A TARGET, or else the latest recording that it names."""
    try:
        return resolve_target(text)
    except NoProcess:
        if text is None or (split_run(text)[0] != LAST and latest(os.path.basename(split_run(text)[0])) is None):
            raise
    file = file_named(text)
    return resolve_target(next((str(each.pid) for each in live_processes() if each.recording == file), file))
