"""Reports lines with `sys.monitoring`, which reaches every thread and frame, and works beside other tools.

Only line events are used. `bdb` would not do: it follows one thread's stack, and so loses its way between tasks and
worker threads.
"""

import sys
from collections.abc import Callable, Container
from types import CodeType, FrameType
from typing import Any

from agent_hook.errors import Refused

_monitoring: Any = vars(sys).get("monitoring")
_UNASSIGNED_TOOLS = (3, 4)
"""The others are meant for a debugger, coverage, a profiler and an optimizer, any of which the program may start."""


class Tracer:
    def __init__(self, lines_in: Callable[[str], Container[int]], on_line: Callable[[FrameType], None]) -> None:
        self._lines_in = lines_in
        self._on_line = on_line
        self._tool: int | None = None

    def require(self) -> int:
        usable = (tool for tool in _UNASSIGNED_TOOLS if _monitoring.get_tool(tool) is None)
        if (tool := self._tool or next(usable, None)) is None:
            others = " and ".join(map(_monitoring.get_tool, _UNASSIGNED_TOOLS))
            raise Refused(f"lines cannot be traced, because {others} have taken the free tools of sys.monitoring")
        return tool

    def start(self) -> None:
        """Also after each change of the lines that are wanted."""
        self._tool = tool = self.require()
        if _monitoring.get_tool(tool) is None:
            _monitoring.use_tool_id(tool, "agdbg")
        _monitoring.register_callback(tool, _monitoring.events.LINE, self._hear)
        _monitoring.set_events(tool, _monitoring.events.LINE)
        _monitoring.restart_events()

    def stop(self) -> None:
        if (tool := self._tool) is not None:
            self._tool = None
            _monitoring.set_events(tool, 0)
            _monitoring.register_callback(tool, _monitoring.events.LINE, None)
            _monitoring.free_tool_id(tool)

    def mend(self) -> str | None:
        """Nothing ends this tracing behind the hook's back."""
        return None

    def untraced_threads(self) -> list[str]:
        return []

    def _hear(self, code: CodeType, line: int) -> object:
        if line not in self._lines_in(code.co_filename):
            return _monitoring.DISABLE
        self._on_line(sys._getframe(1))
        return None
