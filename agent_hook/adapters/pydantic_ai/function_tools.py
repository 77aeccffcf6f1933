"""The agent's tools in the diagram, and its function tools for `tools` and `call`."""

import functools
import json
import weakref
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError
from pydantic_ai import Agent, FunctionToolset

from agent_hook.adapters.pydantic_ai.record import AgentRecord
from agent_hook.control import catalog
from agent_hook.errors import Refused
from agent_hook.protocol.paths import format_path
from agent_hook.shield import shielded


@shielded
def declare_own_tools(agent: Agent[Any, Any], record: AgentRecord) -> None:
    """Those known before the run has asked its toolsets, so that the first hold already shows them."""
    toolsets = [toolset for toolset in agent.toolsets if isinstance(toolset, FunctionToolset)]
    _declare(record, {name: tool.function_schema for toolset in toolsets for name, tool in toolset.tools.items()})


@shielded
def declare_offered_tools(record: AgentRecord) -> None:
    tools = {name: tool for name, tool in record.tools.items() if tool.tool_def.kind != "output"}
    _declare(record, {name: function_schema(tool) for name, tool in tools.items()})


def _declare(record: AgentRecord, schemas: dict[str, Any]) -> None:
    record.draw_tools(schemas)
    for name, schema in schemas.items():
        if schema is not None:
            catalog.add_tool(name, functools.partial(_find, name, weakref.ref(schema), weakref.ref(record)))


def function_schema(tool: Any) -> Any:
    """What Pydantic AI made of the function behind a `ToolsetTool`. None for an MCP or external tool."""
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return schema if hasattr(schema, "function") else None


def complaint(error: ValidationError) -> str:
    return "; ".join(f"{format_path(('args', *each['loc']))}: {each['msg']}" for each in error.errors())


def _find(name: str, schema: Callable[[], Any], record: Callable[[], AgentRecord | None]) -> "_FunctionTool | None":
    return None if (alive := schema()) is None else _FunctionTool(name, alive, record())


class _FunctionTool:
    def __init__(self, name: str, schema: Any, record: AgentRecord | None) -> None:
        self._name = name
        self._schema = schema
        self._record = record

    def describe(self) -> tuple[str, Any]:
        return self._schema.description or "", self._schema.json_schema

    def prepare(self, args: dict[str, Any]) -> tuple[dict[str, Any], Callable[[], Any]]:
        context = self._record.context if self._record is not None else None
        if self._schema.takes_ctx and context is None:
            raise Refused(f"{self._name} takes a RunContext, which exists only from a run's first request to its end")
        try:
            live = self._schema.validator.validate_json(json.dumps(args))
        except ValidationError as error:
            raise Refused(complaint(error)) from None
        return live, lambda: self._schema.call(live, context)
