"""The listener of `agdbg run`: a process beside the program, which lives exactly as long.

It is forked just before `agdbg run` becomes the program, which so keeps its pid and terminal. Except on Linux, that
fork starts a new Python. It announces itself at the first connection, so a command that never uses the inspector shows
no extra process. A pipe that the program inherits tells it of the program's end.
"""

import os
import shlex
from pathlib import Path

from agdbg.launch.beside_posix import run_beside
from agdbg.launch.environment import JAVASCRIPT_SUFFIXES, runs_javascript
from agdbg.launch.folder import Launch
from agdbg.xstate.address import VARIABLE, Address
from agdbg.xstate.listener import Listener
from agdbg.xstate.recorder import Identity, Recorder
from agent_hook.capture.redact import redact_command_line
from agent_hook.control import tally
from agent_hook.control.breakpoints import DEFAULT_SPEC
from agent_hook.protocol.events import Fault
from agent_hook.shield import say, shielded
from agent_hook.storage.replay_settings import read_settings

_PRELOAD = Path(__file__).with_name("preload.cjs")
_NOT_HELD = "breakpoints, --pause and --replay do not apply to a JavaScript program: it runs on, and its calls are real"
_NEVER_CONNECTED = "no inspector connected, so nothing was recorded. The manual's XState page says how to set one up."


def start_listener(launch: Launch, command: list[str], environment: dict[str, str]) -> dict[str, str]:
    """For a process that is about to become the program. Returns the environment that leads to the listener."""
    address = Address()
    if runs_javascript(command):
        tally.add(launch.folder, tally.REPORTS_ITSELF)
    descriptor = address.socket.detach()
    run_beside(_listen, str(launch.folder), descriptor, address.path, os.getpid(), command, shares=[descriptor])
    os.close(descriptor)
    preload = '--require "{}"'.format(str(_PRELOAD).replace("\\", "\\\\").replace('"', '\\"'))
    return environment | {
        VARIABLE: address.url,
        "NODE_OPTIONS": f"{preload} {environment.get('NODE_OPTIONS', '')}".rstrip(),
    }


def _name(command: list[str]) -> str:
    script = next((word for word in command if word.endswith(JAVASCRIPT_SUFFIXES)), None)
    words = redact_command_line([os.path.basename(command[0]), *command[1:3]])
    return os.path.basename(script) if script else shlex.join(words)[:60]


@shielded
def _listen(program_has_ended: int, folder: str, descriptor: int, path: str, pid: int, command: list[str]) -> None:
    launch, address = Launch(Path(folder)), Address(descriptor, path)
    identity = Identity(pid, _name(command), command, launch.folder)

    def warn_of_holds(recorder: Recorder) -> None:
        tally.add(launch.folder, tally.REPORTS_ITSELF)
        plan = launch.plan.read()
        if plan.paused or set(plan.breakpoints.values()) - {DEFAULT_SPEC} or read_settings(launch.folder):
            say(_NOT_HELD)
            recorder.write(Fault(message=_NOT_HELD))

    listener = Listener(address, identity, warn_of_holds)
    while os.read(program_has_ended, 4096):
        pass
    listener.finish()
    if runs_javascript(identity.command) and not launch.processes():
        say(_NEVER_CONNECTED)
