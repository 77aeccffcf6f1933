"""Tool calls: held inside the program's callbacks and its confirmation, just around the tool's `run_async`."""

import functools
import inspect
import weakref
from typing import Any

from google.adk.events import EventActions
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.function_tool import FunctionTool

from agent_hook import kit
from agent_hook.adapters.adk.invocation import Invocation
from agent_hook.kit.values import keep, restore, signature_of

_BY_CALL_ID = ("requested_tool_confirmations", "requested_auth_configs")
_wrappers: weakref.WeakSet[Any] = weakref.WeakSet()


class _Use:
    """The owner of a tool call. It keeps what the tool asks of ADK, such as a transfer, for a replay to ask again."""

    def __init__(self, tool: Any, tool_context: Any) -> None:
        self.tool = tool
        self.tool_context = tool_context

    def save(self, _: BaseException | None) -> kit.Kept:
        actions = self.tool_context.actions.model_dump(exclude={"state_delta"}, exclude_defaults=True, mode="json")
        for name in actions.keys() & _BY_CALL_ID:  # ADK makes up another id in each run.
            actions[name] = actions[name].get(self.tool_context.function_call_id)
        kept = {"actions": keep(actions)} if actions else {}
        if artifacts := ", ".join(actions.get("artifact_delta", ())):
            kept["lost"] = f"its artifacts are not saved again: {artifacts} (--live {self.tool.name} runs it)"
        return kept

    def restore(self, kept: kit.Kept) -> None:
        actions = restore(kept["actions"], "actions") if "actions" in kept else {}
        for name in actions.keys() & _BY_CALL_ID:
            actions[name] = {self.tool_context.function_call_id: actions[name]}
        typed = EventActions.model_validate(actions)
        for name in actions:
            setattr(self.tool_context.actions, name, getattr(typed, name))


@kit.shielded
def watch(tool: Any) -> None:
    """Each kind of tool has a `run_async` of its own, which is wrapped just before its first use."""
    original = type(tool).run_async
    if original in _wrappers:
        return

    @functools.wraps(original)
    async def run_async(self: Any, *, args: dict[str, Any], tool_context: Any, **options: Any) -> Any:
        if (found := kit.enclosing(Invocation)) is not None:
            args = found.owner.approved_args.pop(tool_context.function_call_id, args)
        call = kit.prepare(lambda: _describe(self, args, tool_context))
        if call is None:
            return await original(self, args=args, tool_context=tool_context, **options)
        return await call.acall(lambda given: original(self, args=given, tool_context=tool_context, **options))

    _wrappers.add(run_async)
    type(tool).run_async = run_async


def _describe(tool: Any, args: dict[str, Any], tool_context: Any) -> kit.Tool | None:
    around = kit.current()
    if around is not None and isinstance(around.owner, _Use) and around.owner.tool is tool:
        return None  # A subclass has called its base's method.
    use = _Use(tool, tool_context)
    return kit.Tool(
        tool.name,
        args,
        owner=use,
        function=tool.func if isinstance(tool, FunctionTool) else None,
        schema=lambda: _description_of(tool)[1],
        effects=kit.Effects(use.save, use.restore),
        is_agent=isinstance(tool, AgentTool),
    )


def _description_of(tool: Any) -> tuple[str, Any]:
    declared = tool._get_declaration()
    if declared is not None and declared.parameters is not None:
        schema = declared.parameters.json_schema.model_dump(mode="json", by_alias=True, exclude_none=True)
    else:
        schema = (declared and declared.parameters_json_schema) or {"type": "object"}
    return tool.description or "", {"additionalProperties": "properties" not in schema, **schema}


def listing(name: str, tool: Any) -> kit.ToolInfo:
    """ADK wraps a function anew for each request, so a weak reference would lose it. The list keeps one per name."""
    return kit.ToolInfo(name, lambda: tool, _description_of, _call_by_hand)


def _call_by_hand(tool: Any, args: dict[str, Any]) -> Any:
    if isinstance(tool, FunctionTool) and not inspect.isgeneratorfunction(tool.func):
        declared = _description_of(tool)[1].get("properties", {})
        if signature_of(tool.func).parameters.keys() <= declared.keys():
            return tool.func(**args)
    raise kit.Refused(f"{tool.name} needs the context of a running agent")
