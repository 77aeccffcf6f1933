"""Frameworks that run without their adapter, seen only through the wire and the tool layers.

Those layers know model calls and the tools that models are offered. Whatever needs more than that must fail closed.
"""

import atexit
import functools
import sys
import threading
from collections.abc import Iterable
from types import CodeType, FrameType

from msgspec import Struct

from agent_hook import shield
from agent_hook.capture.locations import is_program_file
from agent_hook.control import catalog
from agent_hook.control.breakpoints import Breakpoint
from agent_hook.control.machine import Control
from agent_hook.control.tool_objects import functions_in, tool_objects
from agent_hook.engine import faults
from agent_hook.engine.calls import Answers

_NEEDS_AN_ADAPTER = ("state", "interrupt", "watch")


class Fallback(Struct, frozen=True):
    distribution: str
    installed: str
    """Its name and version."""
    supported: str
    cause: str

    @property
    def opening(self) -> str:
        return f"running without the adapter for {self.distribution}"

    @property
    def notice(self) -> str:
        return (
            f"{self.opening} ({self.installed}: {self.cause}). Model calls over HTTP, and the tools that they offer, "
            f"can still be held and replayed. Its graph, steps, state, interrupts and any other tools are not seen; "
            f"those need {self.distribution}{self.supported}."
        )

    def problem(self, what: str) -> str:
        return (
            f"{what} cannot work on {self.installed}: {self.cause}. agdbg supports {self.distribution}"
            f"{self.supported}; install that, or set AGDBG_WITHOUT={self.distribution} to leave its calls unheld."
        )


in_force: list[Fallback] = []


def unserved(breakpoints: Iterable[Breakpoint], *, paused: bool = False) -> str | None:
    if paused and in_force:  # The first call may be one that neither layer sees.
        return in_force[0].problem("a pause")
    for each in breakpoints if in_force else ():
        reads_steps_or_state = each.condition is not None and each.condition.names & {"state", "steps"}
        if not each.is_default and (each.kind in _NEEDS_AN_ADAPTER or reads_steps_or_state):
            return in_force[0].problem(f"the breakpoint `{each.spec}`")
    return None


def unreplayable(answers: Answers | None) -> str | None:
    """Only a recording that was made without the same adapters has the calls that the two layers will ask for."""
    for fallback in in_force:
        if answers is not None and not answers.has_notice(f"{fallback.opening} "):
            return fallback.problem("a replay of what was recorded or scripted for the adapter")
    return None


def caveat(armed: Breakpoint) -> str | None:
    """What a breakpoint that the two layers serve can still miss."""
    if not in_force or armed.kind == "line":
        return None
    fallback = in_force[0]
    return (
        f"`{armed.spec}` holds only at model calls over HTTP and at the tools that they offer. Any other call of "
        f"{fallback.installed} runs unheld; holding those needs {fallback.distribution}{fallback.supported}"
    )


def guard_armed_tools(control: Control, fallback: Fallback) -> None:
    """Tells the user what each breakpoint can miss, however it was set, and catches what it can of that."""
    for line in filter(None, map(caveat, control.user_breakpoints)):
        shield.tell(line)
    _stop_at_unknown_tools(control, fallback)


def ask_about_models(control: Control, fallback: Fallback) -> None:
    """Nothing would show a model that sends no HTTP request, so the user says beforehand that there is none."""
    if any(each.kind == "model" for each in control.user_breakpoints):
        shield.stop_for(
            shield.PastBreakpoints(
                f"on {fallback.installed}, `break model` holds only at a model that is asked over HTTP. If yours is, "
                f"`continue` or set AGDBG_WITHOUT={fallback.distribution}"
            )
        )


def _is_callback(frame: FrameType) -> bool:
    """Whether a library calls a function of the program's. Dataclasses generate functions by the thousand."""
    code, caller = frame.f_code, frame.f_back
    is_written = code.co_name != "<module>" and not code.co_filename.startswith("<")
    return is_written and not (caller and is_program_file(caller.f_code.co_filename))


@functools.cache
@shield.shielded
def _tools_behind(code: CodeType) -> list[str]:
    """The names of the framework's tool objects that have this code, or its name."""
    return [
        name
        for name, tools in tool_objects().items()
        if name == code.co_name or any(each.__code__ is code for tool in tools for each in functions_in(tool))
    ]


def _stop_at_unknown_tools(control: Control, fallback: Fallback) -> None:
    """Stops the program if an armed tool's function starts before any layer knows of such a tool.

    That happens when the model is not reached over HTTP, or when the framework calls the tool by itself. The guard is
    a profile function, so it leaves a thread as soon as each breakpoint matches a known tool.
    """

    def without_a_tool() -> list[Breakpoint]:
        armed = (each for each in control.user_breakpoints if each.kind == "tool")
        return [each for each in armed if not any(map(each.matches_name, catalog.names("tool")))]

    waiting = without_a_tool()

    def on_call(frame: FrameType, event: str, _: object) -> None:
        nonlocal waiting
        code = frame.f_code
        if event == "call" and is_program_file(code.co_filename) and (waiting := without_a_tool()):
            names = [code.co_name] if any(each.glob == code.co_name for each in waiting) else []
            if not names and _is_callback(frame):
                names = _tools_behind(code) or []
            for name in names:
                if any(each.matches_name(name) for each in waiting):
                    faults.stop_program(fallback.problem(f"no model was seen to ask for {name}, so its breakpoint"))
        if not waiting:
            sys.setprofile(None)

    if waiting and sys.getprofile() is None:
        threading.setprofile(on_call)
        sys.setprofile(on_call)
        atexit.register(sys.setprofile, None)  # It would still be called once its module has been emptied.
