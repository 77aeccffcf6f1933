"""A function tool's schema and source line, and how `call` runs the tool by hand."""

import inspect
import json
import weakref
from collections.abc import Callable
from typing import Any

from agents.tool import FunctionTool, Tool, invoke_function_tool
from agents.tool_context import ToolContext

from agent_hook import kit
from agent_hook.adapters.openai_agents.handled_errors import RaisingHandledErrors
from agent_hook.kit.values import Json


def argument_schema(tool: FunctionTool) -> dict[str, Json]:
    """A strict schema requires even the arguments that have a default. The user need not type those."""
    schema = dict(tool.params_json_schema)
    optional = {
        name
        for name, member in schema.get("properties", {}).items()
        if isinstance(member, dict) and ("default" in member or {"type": "null"} in member.get("anyOf", ()))
    }
    return schema | {"required": [name for name in schema.get("required", ()) if name not in optional]}


def definition_of(tool: Tool) -> str | None:
    """`file:line` of the function behind a tool."""
    function = getattr(tool, "__wrapped__", None)
    code = getattr(function and inspect.unwrap(function), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else None


def listing(tool: FunctionTool, find_context: Callable[[], Any]) -> kit.ToolInfo:
    reference = weakref.ref(tool)

    def find() -> tuple[FunctionTool, Any] | None:
        alive = reference()
        return None if alive is None else (alive, find_context())

    return kit.ToolInfo(tool.name, find, lambda found: (found[0].description, argument_schema(found[0])), _call_by_hand)


async def _call_by_hand(found: tuple[FunctionTool, Any], args: dict[str, Any]) -> Any:
    (tool, program_context), text = found, json.dumps(args)
    context = ToolContext(program_context, tool_name=tool.name, tool_call_id="by_hand", tool_arguments=text)
    with RaisingHandledErrors(tool):
        return await invoke_function_tool(function_tool=tool, context=context, arguments=text)
