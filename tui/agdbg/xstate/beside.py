"""The listener of `agdbg run`: a process beside the program, which lives exactly as long."""

import os
import shlex
from pathlib import Path

from agdbg.launch.environment import JAVASCRIPT_SUFFIXES, runs_javascript
from agdbg.launch.folder import Launch
from agdbg.xstate.address import VARIABLE, Address
from agdbg.xstate.listener import Listener
from agdbg.xstate.recorder import Identity, Recorder
from agent_hook.capture.redact import redact_command_line
from agent_hook.protocol.events import Fault
from agent_hook.replay.settings import read_settings
from agent_hook.shield import say, shielded

_PRELOAD = Path(__file__).with_name("preload.cjs")
_NOT_HELD = "breakpoints, --pause and --replay do not apply to a JavaScript program: it runs on, and its calls are real"
_NEVER_CONNECTED = "no inspector connected, so nothing was recorded. The manual's XState page says how to set one up."


def start_listener(launch: Launch, command: list[str], environment: dict[str, str]) -> dict[str, str]:
    """For a process that is about to become the program. Returns the environment that leads to the listener."""
    address, identity = Address(), Identity(os.getpid(), _name(command), command, launch.folder)
    program_has_ended, kept_by_program = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.setsid()  # Out of reach of the program's signals, so that it can finish the recording.
            if os.fork() == 0:  # A grandchild: the program must not find a child that it never started.
                os.close(kept_by_program)
                _listen(launch, address, identity, program_has_ended)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    os.set_inheritable(kept_by_program, True)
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
def _listen(launch: Launch, address: Address, identity: Identity, program_has_ended: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1):
        os.dup2(nowhere, descriptor)

    def warn_of_holds(recorder: Recorder) -> None:
        plan = launch.plan.read()
        if plan.paused or set(plan.breakpoints.values()) - {"interrupt"} or read_settings(launch.folder):
            say(_NOT_HELD)
            recorder.write(Fault(message=_NOT_HELD))

    listener = Listener(address, identity, warn_of_holds)
    while os.read(program_has_ended, 4096):
        pass
    listener.finish()
    if runs_javascript(identity.command) and not launch.processes():
        say(_NEVER_CONNECTED)
