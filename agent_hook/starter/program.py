"""Imports the object, and then serves the debugger for as long as the process lives."""

import asyncio
import contextlib
import os
import sys
import threading
from typing import Any

from agent_hook.control.breakpoints import DEFAULT_SPEC
from agent_hook.errors import Refused
from agent_hook.process import switch
from agent_hook.protocol.starting import CHECKPOINTS_VARIABLE
from agent_hook.shield import say
from agent_hook.starter import importing
from agent_hook.starter.commands import Commands
from agent_hook.starter.runs import Runs, print_traceback


def _serve(target: str) -> None:
    checkpoints = os.environ.pop(CHECKPOINTS_VARIABLE, None)  # Its password is not for the program's children.
    session = switch.session()
    if session is None:
        raise Refused("the hook is off, so nothing could start the object; use `agdbg run`")
    runs = Runs(session, os.path.basename(target))
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        opened = contextlib.AsyncExitStack()
        try:
            found, is_async = importing.find(target, opened, runner)
            startable = importing.startable_for(
                found, target, checkpoints=checkpoints, loop=runner.get_loop(), is_async=is_async
            )
            commands = Commands(session, startable, runs)
            if session.answers is not None:
                threading.Thread(target=commands.replay, name="agdbg-starts", daemon=True).start()
            else:
                if startable.threads is None:  # An approval that reached us, as the program, could not be answered.
                    with session.gate.changing() as control:
                        control.add_breakpoint(DEFAULT_SPEC)
                    session.gate.publish_plan()
                if not session.gate.is_attached:
                    say(f"{runs.name} waits for `start`. To attach: agdbg attach {os.getpid()}")
            session.gate.command_imported = commands.execute
            runs.serve(startable, runner)
        finally:
            runner.run(opened.aclose())


def _quietly(*_: Any) -> None:
    """For an error that is already shown, and for Ctrl-C, which is the usual way to end this program."""


def main() -> None:
    target = sys.argv[1]
    sys.argv = [target.rpartition(":")[0], *sys.argv[2:]]
    try:
        _serve(target)
    except Refused as refusal:
        say(str(refusal))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.excepthook = _quietly
        raise
    except Exception as error:
        print_traceback(error)
        sys.excepthook = _quietly
        raise
