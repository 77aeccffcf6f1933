"""The agent's tools in the diagram, and its function tools for `tools` and `call`."""

import json
import weakref
from typing import Any

from pydantic import ValidationError
from pydantic_ai import Agent, FunctionToolset, RunContext
from pydantic_ai._function_schema import FunctionSchema
from pydantic_ai.toolsets import ToolsetTool

from agent_hook import kit
from agent_hook.adapters.pydantic_ai.watched_run import WatchedRun
from agent_hook.kit.values import Json


@kit.shielded
def declare_own_tools(agent: Agent[Any, Any], run: WatchedRun) -> None:
    """These are known before the run has asked its toolsets, so the first hold already shows them."""
    toolsets = [toolset for toolset in agent.toolsets if isinstance(toolset, FunctionToolset)]
    _declare(run, {name: tool.function_schema for toolset in toolsets for name, tool in toolset.tools.items()})


@kit.shielded
def declare_offered_tools(run: WatchedRun) -> None:
    _declare(run, {name: function_schema(tool) for name, tool in run.tools.items() if tool.tool_def.kind != "output"})


def _declare(run: WatchedRun, schemas: dict[str, FunctionSchema | None]) -> None:
    run.diagram.draw_tools(run.handle, schemas)
    run.handle.offer_tools(_listed(name, schema, weakref.ref(run)) for name, schema in schemas.items() if schema)


def function_schema(tool: ToolsetTool[Any]) -> FunctionSchema | None:
    """Finds what Pydantic AI made of the tool's function. An MCP tool or an external tool has none."""
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return schema if isinstance(schema, FunctionSchema) else None


def _listed(name: str, schema: FunctionSchema, find_run: weakref.ref[WatchedRun]) -> kit.ToolInfo:
    def context() -> RunContext[Any] | None:
        return run.context if (run := find_run()) else None

    def validate(tool: FunctionSchema, args: dict[str, Json]) -> dict[str, Any]:
        if tool.takes_ctx and context() is None:
            raise kit.Refused(f"{name} takes a RunContext, which exists only from a run's first request to its end")
        try:
            return dict(tool.validator.validate_json(json.dumps(args)))
        except ValidationError as error:
            raise kit.complaint(error) from None

    return kit.ToolInfo(
        name,
        find=weakref.ref(schema),
        describe=lambda tool: (tool.description or "", tool.json_schema),
        call=lambda tool, args: tool.call(args, context()),
        validate=validate,
    )
