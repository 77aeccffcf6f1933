"""`restart` and `fork` under `agdbg run --no-ui`, where the program is the very process that the user started.

It becomes itself again, so that its pid, its terminal and whoever waits for it stay as they are.
"""

import contextlib
import os
import sys
import threading
from pathlib import Path

import msgspec

from agent_hook.control.plan import SharedPlan
from agent_hook.control.waiting import Reply
from agent_hook.engine import hosting
from agent_hook.engine.calls import Host
from agent_hook.errors import Refused
from agent_hook.process.children_posix import stop_children
from agent_hook.protocol.commands import Ack, Restart
from agent_hook.shield import say
from agent_hook.storage.first_start import read_first_start
from agent_hook.storage.replay_settings import Settings, write_settings


def restart(session: Host, command: Restart, reply: Reply) -> None:
    if sys.platform == "win32":
        raise Refused("on Windows, `restart` and `fork` need a program that was started without --no-ui")
    environment, folder = hosting.first_start or ({}, "")
    launch = Path(environment.get("AGDBG_LAUNCH", ""))
    first = read_first_start(launch) if environment else None
    if first is None:
        raise Refused("only the Python that `agdbg run --no-ui` started can start itself again")
    if not (os.path.isdir(folder) and os.access(sys.executable, os.X_OK)):
        raise Refused("the program's folder or its Python is gone")
    fork = msgspec.convert(command.fork, Settings | None)

    def start_again() -> None:
        stop_children(launch, first.time)
        session.close()
        plan = SharedPlan(launch)
        plan.write(msgspec.structs.replace(plan.read(), paused=first.paused and not fork))
        write_settings(launch, fork or msgspec.convert(first.replay, Settings | None))
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError, ValueError, AttributeError):
                stream.flush()
        say("forked" if fork else "restarted")
        os.chdir(folder)
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)

    reply(Ack(message="restarting"))
    # It is no daemon, or a program that ends as its children do would end before it has started again.
    threading.Thread(target=start_again, name="agdbg-restart", daemon=False).start()
