"""Function tools as `tools` lists them and `call` runs them."""

import functools
import json
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from agents.tool import FunctionTool, invoke_function_tool
from agents.tool_context import ToolContext

from agent_hook.adapters.openai_agents.function_tools import RaisingHandledErrors, argument_schema
from agent_hook.capture.schemas import convert
from agent_hook.control import catalog
from agent_hook.engine.position import current_call

if TYPE_CHECKING:
    from agent_hook.adapters.openai_agents.run import AgentsRun


def list_tools(tools: Iterable[Any], run: "AgentsRun") -> None:
    for tool in tools:
        if isinstance(tool, FunctionTool):
            catalog.add_tool(tool.name, functools.partial(_find, weakref.ref(tool), weakref.ref(run)))


def _find(tool: Callable[[], FunctionTool | None], run: Callable[[], "AgentsRun | None"]) -> "_ListedTool | None":
    alive = tool()
    return None if alive is None else _ListedTool(alive, run())


class _ListedTool:
    def __init__(self, tool: FunctionTool, latest_run: "AgentsRun | None") -> None:
        self._tool = tool
        self._latest_run = latest_run

    def describe(self) -> tuple[str, Any]:
        return self._tool.description, argument_schema(self._tool)

    def prepare(self, args: dict[str, Any]) -> tuple[dict[str, Any], Callable[[], Any]]:
        text = json.dumps(convert(args, argument_schema(self._tool), ("args",)))
        held = current_call.get()
        program_context = getattr(held.run_record if held else self._latest_run, "context", None)
        context = ToolContext(program_context, tool_name=self._tool.name, tool_call_id="by_hand", tool_arguments=text)

        async def invoke() -> Any:
            with RaisingHandledErrors(self._tool):
                return await invoke_function_tool(function_tool=self._tool, context=context, arguments=text)

        return args, invoke
