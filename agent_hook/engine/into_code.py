"""What a hold offers of the program's code: `into`, its frames and their source, and `py`."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from types import CodeType
from typing import Any

from msgspec import to_builtins

from agent_hook.capture.locations import is_program_file
from agent_hook.control.mailbox import current_task
from agent_hook.control.stops import Stop
from agent_hook.control.waiting import Waiting, failed_ack
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow, follow, follow_async
from agent_hook.engine.frames import Stack
from agent_hook.engine.listing import listing_of
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack, Locals, Py, ShowSource
from agent_hook.protocol.events import Hold
from agent_hook.protocol.values import Json

_INSTEAD = "`break line FILE:LINE` holds at any line"
_WHERE_TO_AWAIT = "it works before and after an async call, where `finish` leads, and `next` runs a line that awaits"


class HeldCode:
    def __init__(self, call: Call, stop: Stop) -> None:
        self._call = call
        self._stop = stop
        self._frames = stop.stack
        self._scratch: dict[str, Any] = {}
        self._stack = Stack.of_frames(stop.stack) if stop.stack else None
        if stop.phase == "error":
            self._stack = Stack.of_error(call.error)

    @property
    def stack(self) -> Stack:
        """At other holds than a line's or an error's, it is read only when it is asked for, on the held thread."""
        self._stack = self._stack or Stack.of_this_thread()
        return self._stack

    def values(self) -> dict[str, Json]:
        return self._stack.values() if self._stack else {}

    def describe(self, hold: Hold) -> dict[str, str]:
        """Returns why `into` does not apply, if it does not."""
        if self._stack is not None:
            hold.where = f"{self._stack.frame.f_code.co_filename}:{self._stack.line}"
            hold.source_line = _text_of_line(self._stack)
        call, stop = self._call, self._stop
        if stop.subject == "line":
            return {"into": "this hold is in the code already; `step` goes into the functions that it calls"}
        if stop.frame is not call.frame or call is call.run_record:
            return {"into": f"this hold is not before a call; {_INSTEAD}"}
        if stop.phase != "before":
            return {"into": f"the call has already run; {_INSTEAD}, and `retry` runs the call again"}
        body = _code_of(call.spec.function)
        if call.kind == "step":  # A framework's own node, such as one that runs tools, is passed through.
            stop.body = body if body is not None and is_program_file(body.co_filename) else None
        elif body is None or call.is_observed:
            return {"into": f"no Python function is known behind the {call.kind} {call.name}; {_INSTEAD}"}
        else:
            stop.body = body
        return {}

    def look(self, command: Locals | ShowSource) -> Ack:
        match command:
            case Locals():
                self.stack.move(command.up)
                self._stop.stack = self._frames[self.stack.selected :]  # A move by lines starts from this frame.
                return Ack(message=_text_of_line(self.stack) or "")
            case ShowSource(of_call=True):
                if (body := self._stop.body) is None or not is_program_file(body.co_filename):
                    raise Refused("no function of the program's own is about to run")
                listing = listing_of(body)
                listing.span = body.co_firstlineno, max(last or 0 for _, last, _, _ in body.co_positions())
                return Ack(data=to_builtins(listing))
            case ShowSource():
                return Ack(data=to_builtins(listing_of(self.stack.frame.f_code)))

    def run_python(
        self, command: Py, waiting: Waiting, record: Callable[[], object], show: Callable[[], object]
    ) -> Ack | Coroutine[Any, Any, Ack]:
        """Code that awaits is run by the held task, while its loop goes on."""
        from agent_hook.engine.python_code import Python

        self._call.session.require_python("py")
        python, frame = Python(command.code), self.stack.frame
        if python.awaits and waiting.blocks_loop:
            raise Refused(f"this hold keeps its event loop waiting, so `await` would never end; {_WHERE_TO_AWAIT}")
        if python.awaits and current_task() is None:
            raise Refused('no event loop runs at this hold; `py __import__("asyncio").run(…)` starts one')
        record()

        def run() -> Flow[Ack]:
            try:
                return (yield from python.run(self._call.session, frame, self._scratch))
            finally:  # Python may have changed anything, also if it then failed.
                show()

        return _answered(run()) if python.awaits else follow(run())


async def _answered(flow: Flow[Ack]) -> Ack:
    """Nothing that the command raises may reach the held task."""
    try:
        return await follow_async(flow)
    except Exception as error:
        return failed_ack(error)


def _text_of_line(stack: Stack) -> str:
    try:
        listing = listing_of(stack.frame.f_code)
    except Refused:
        return ""
    return "" if listing.is_other_code else "".join(listing.lines[stack.line - 1 : stack.line]).strip()


def _code_of(function: Any) -> CodeType | None:
    """Beneath its decorators. For an object that is called, that of its `__call__`."""
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    code = getattr(function, "__code__", None) or getattr(inspect.unwrap(type(function).__call__), "__code__", None)
    return code if isinstance(code, CodeType) else None
