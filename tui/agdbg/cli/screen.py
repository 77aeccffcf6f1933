"""The commands that open the screen: `attach`, `open` and `demo`."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

import click

from agdbg.cli import completion
from agdbg.cli.names import file_named
from agdbg.cli.output import print_line, print_plain, require_terminal
from agdbg.errors import BadInput
from agdbg.launch.environment import environment_for
from agdbg.launch.folder import Launch
from agdbg.progress import clear_progress
from agdbg.sources.recording import recordings
from agdbg.sources.targets import NoProcess, SeveralProcesses, Target, open_file, resolve_target
from agdbg.sources.via import RelayedProcess
from agdbg.text.safe import styled_lines
from agent_hook.control.breakpoints import DEFAULT_SPEC
from agent_hook.storage.home import private_folder, write_private

DEMOS: dict[str, tuple[str, ...]] = {"support": (), "langgraph": ("langgraph",)}
"""Each demo's module in `agdbg.demo`, and the frameworks it needs."""
_AT_THE_DEMOS_BUG = 'tool find_order if args.order == "7340"'


def show(target: Target | None = None, **options: Any) -> None:
    from agdbg.ui.app import DebuggerApp

    clear_progress()
    app = DebuggerApp(target, **options)
    for line in styled_lines(farewell) if (farewell := app.run()) else ():
        print_line(line, stderr=True)
    if app.return_code == 1:
        print_plain(f"{app.fault or 'agdbg failed'}. The agent is as you left it: attach again.", stderr=True)
    sys.exit(app.return_code)


@click.command()
@click.argument("target", required=False, shell_complete=completion.processes)
@click.option("--via", metavar="COMMAND", help="Reach another host or a container through this command.")
def attach(target: str | None, via: str | None) -> None:
    """Open the debugger on a live agent.

    TARGET is a pid, a name or a ws:// address. Without one: the one live process, a list of several, or
    a screen that waits for the first.

    \b
    Examples:
      agdbg attach
      agdbg attach app.py
      agdbg attach worker --via 'docker exec -i app'
      agdbg attach --via 'ssh host /srv/app/.venv/bin/agdbg'
    """
    if via is not None:
        remote = RelayedProcess(via, target, as_screen=True)
        require_terminal("`agdbg exec` and `agdbg log` do not, and can be run on the far side")
        show(Target(remote))
    try:
        found = resolve_target(target, as_screen=True)
    except (NoProcess, SeveralProcesses):
        if target is not None:
            raise
        found = None
    require_terminal("`agdbg exec` and `agdbg log` do not")
    show(found)


@click.command("open")
@click.argument("file", required=False, shell_complete=completion.files)
def open_(file: str | None) -> None:
    """Open the debugger on a recording or another tool's trace.

    FILE is a path, FILE#RUN, `last` or a program's name; by default the latest recording.

    \b
    Examples:
      agdbg open
      agdbg open app.py
      agdbg open messages.json
    """
    if file is None and not recordings():
        raise BadInput("there are no recordings yet; `agdbg demo` makes one")
    target = open_file(file_named(file) if file else str(recordings()[-1]))
    require_terminal("`agdbg log FILE` does not")
    show(target)


def start_demo(name: str) -> Launch:
    if missing := [package for package in DEMOS[name] if importlib.util.find_spec(package) is None]:
        raise BadInput(f"this demo needs more: {sys.executable} -m pip install {' '.join(missing)}")
    launch = Launch.create([DEFAULT_SPEC if DEMOS[name] else _AT_THE_DEMOS_BUG], paused=False)
    script = private_folder("demo") / f"{name}_agent.py"  # A fresh copy, because the user is asked to edit it.
    write_private(script, (Path(__file__).parent.parent / "demo" / script.name).read_bytes())
    launch.start_keeper(
        [sys.executable, str(script)], environment_for(launch.folder, must_listen=True), ends_with_debugger=True
    )
    return launch


@click.command()
@click.argument("name", type=click.Choice(list(DEMOS)), default="support")
def demo(name: str) -> None:
    """Start a bundled agent and attach to it. No key, no network.

    \b
    Examples:
      agdbg demo              approve a refund, and then fix a bug
      agdbg demo langgraph    an unmodified LangGraph app; needs langgraph
    """
    require_terminal("run it in one")
    show(launch=start_demo(name), is_demo=True)
