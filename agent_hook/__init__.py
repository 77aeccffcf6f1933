"""The part of agdbg that runs inside an agent's process.

It does nothing until `listen()` is called, `AGDBG=1` is set, or the program is started by `agdbg run`.

`agdbg run` imports it before pytest starts, which pytest would warn of without this word: PYTEST_DONT_REWRITE
"""

from agent_hook.api.decorators import model, step, tool, trace
from agent_hook.api.idle import wait_for_event, wait_for_event_async
from agent_hook.api.marks import breakpoint, emit, enter, refuse, snapshot, usage
from agent_hook.api.runs import Run, run
from agent_hook.engine.questions import Event
from agent_hook.errors import Aborted, InjectedError, Refused
from agent_hook.process import switch as _switch
from agent_hook.process.switch import listen

__all__ = [
    "Aborted",
    "Event",
    "InjectedError",
    "Refused",
    "Run",
    "breakpoint",
    "emit",
    "enter",
    "listen",
    "model",
    "refuse",
    "run",
    "snapshot",
    "step",
    "tool",
    "trace",
    "usage",
    "wait_for_event",
    "wait_for_event_async",
]

_switch.start_from_environment()
