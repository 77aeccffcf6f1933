"""A call whose edits never touch LangGraph's own objects, and whose new result is checked before it applies."""

import inspect
from collections.abc import Callable
from typing import Any

from langgraph.errors import GraphBubbleUp

from agent_hook.adapters.framework_call import FrameworkCall
from agent_hook.adapters.langgraph.invocation import invocation_of
from agent_hook.capture.copying import copied
from agent_hook.capture.edits import build, edit
from agent_hook.capture.locations import is_program_file
from agent_hook.control.stops import Stop
from agent_hook.engine.interventions import CallSite
from agent_hook.protocol.values import Json, Path


class EditableCall(FrameworkCall):
    live_attributes: tuple[str, ...] = ()
    """Those that lead to the program's objects, and that only a call under way needs."""

    def let_go(self) -> None:
        for name in ("function", *self.live_attributes):
            setattr(self, name, None)

    def is_interrupt(self, error: BaseException) -> bool:
        return isinstance(error, GraphBubbleUp)

    def check_arguments(self, edited: dict[str, Any]) -> None:
        # The edit that follows is made in place, and the arguments share their insides with the graph's state.
        self.args = copied(self.args)

    def edited_result(self, path: Path, value: Json) -> Any:
        """Raises `Refused`."""
        return edit(self.result, path, value, Any, in_place=False)

    def forged_result(self, value: Json) -> Any:
        """What `return` makes the call return. Raises `Refused`."""
        return build(value, Any, ("result",))

    def site(self, stop: Stop) -> CallSite:
        return _CheckingSite(self, stop)

    def stands_in_for(self, function: Callable[..., Any] | None) -> None:
        """Holds show the function's own line: the one that started the graph says little."""
        self.function = function
        code = getattr(inspect.unwrap(function), "__code__", None) if function else None
        if code is not None and is_program_file(code.co_filename):
            self.where = f"{code.co_filename}:{code.co_firstlineno}"


class _CheckingSite(CallSite):
    call: EditableCall

    def _values(self) -> dict[str, Json]:
        # The run's latest recorded state may be that of a subgraph running beside this one.
        invocation = invocation_of(self.call)
        return super()._values() | ({"state": invocation.captured} if invocation and invocation.outer else {})

    def new_result(self, value: Json) -> Any:
        return self.call.forged_result(value)

    def write(self, path: Path, value: Json) -> None:
        if path[0] == "result":
            self.call.set_result(self.call.edited_result(path, value))
        else:
            super().write(path, value)
