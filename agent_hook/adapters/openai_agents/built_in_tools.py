"""The SDK's other tools that run in this process: custom, shell, patch and computer tools. Held, but not edited."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agents.items import ToolCallOutputItem

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.openai_agents.handled_errors import revive_handled_error
from agent_hook.adapters.openai_agents.run import AgentsRun, SdkCall, current_run
from agent_hook.adapters.openai_agents.seams import find
from agent_hook.codec.describing import keep
from agent_hook.codec.reviving import restore
from agent_hook.engine.answer import Answer
from agent_hook.engine.position import current_call
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded

_ACTIONS = ("CustomToolAction", "ShellAction", "LocalShellAction", "ApplyPatchAction", "ComputerAction")
_BOOKKEEPING = ("id", "call_id", "type", "name", "status")
_FIXED = "the SDK runs this kind of tool only as the model asked; edit the reply, at `break model after`"
_COMMITTER = "tool_output_committer"
_SCREENSHOT = "data:image/png;base64,"


class _Answered(BaseException):
    """Leaves the SDK's handling of a replayed call just before the tool would run."""

    def __init__(self, hooks: list[Any], context: Any, agent: Any, tool: Any) -> None:
        self.hooks, self.context, self.agent, self.tool = hooks, context, agent, tool


class _BuiltInCall(SdkCall):
    def __init__(self, run: AgentsRun, name: str, tool_call: Any) -> None:
        super().__init__(run, "tool", name, request_of(tool_call))
        self.refuse(_FIXED, "set args", "set result", "return", "retry")
        self.item: dict[str, Any] | None = None
        """The fields of the item that the SDK made of the outcome."""
        self.answer: Answer | None = None
        self._call_id = _fields_of(tool_call).get("call_id")

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        return super().describe_answer(error) | ({"item": keep(self.item)} if self.item else {})

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        if "item" not in described:
            return super().revive(result, described, failure)
        item = self.item = restore(described["item"], "result")
        item["raw_item"]["call_id"] = self._call_id  # A live model gives its own.
        return Answer(error=revive_handled_error(failure, described.get("error")) if failure else None)

    def scripted(self, given: Any) -> Answer:
        raise Refused("only a function tool can be scripted; give this one a fake executor, and name it in live=")

    def take_answer(self, answer: Answer) -> str | None:
        self.is_replayed, self.answer = True, answer
        return None


@dataclass
class _Execution:
    """The SDK's handling of one call, in which the tool starts only if it is approved."""

    request: Any
    call: _BuiltInCall | None = None
    handled_error: Exception | None = None


_execution: ContextVar[_Execution | None] = ContextVar("agdbg_built_in_tool", default=None)


def request_of(tool_call: Any) -> dict[str, Any]:
    """What the model asked for, from the item of its reply."""
    fields = _fields_of(tool_call)
    return {name: value for name, value in fields.items() if name not in _BOOKKEEPING and value is not None}


def _fields_of(tool_call: Any) -> dict[str, Any]:
    return tool_call if isinstance(tool_call, dict) else vars(tool_call)


def install() -> None:
    seams = [*(f"{action}.execute" for action in _ACTIONS), "run_tool_start_hooks", "format_shell_error"]
    if sdk := find("run_internal.tool_actions", *seams, without="see or hold the calls of built-in tools"):
        for action in _ACTIONS:
            patch(getattr(sdk, action), "execute")(_wrap_execute)
        patch(sdk, "run_tool_start_hooks")(_wrap_start)
        patch(sdk, "format_shell_error")(_wrap_error_formatter)


def _wrap_execute(original: Any) -> Any:
    async def execute(**request: Any) -> Any:
        execution = _Execution(request.get("call") or request.get("action"))
        token, outer = _execution.set(execution), current_call.get()
        try:
            try:
                item = await _run_or_replay(original, request, execution)
            except Exception as error:
                if execution.call is not None and not execution.call.pending:
                    await execution.call.hold_async(execution.call.fail(error))
                raise
            if (call := execution.call) is not None:
                failure = execution.handled_error
                if call.footprint is not None:
                    call.footprint.is_wrapping_up = True
                call.run_record.snapshot(call.parent or call)  # What the hooks changed is not the tool's work.
                await call.hold_async(call.fail(failure) if failure else call.succeed(getattr(item, "output", None)))
                call.item = {name: getattr(item, name, None) for name in ("output", "raw_item", "custom_data")}
                call.end(failure)
            return item
        except BaseException as error:
            if execution.call is not None:
                execution.call.end(error)
            raise
        finally:
            current_call.set(outer)
            _execution.reset(token)

    return execute


async def _run_or_replay(original: Any, request: Mapping[str, Any], execution: _Execution) -> Any:
    def commit(item: Any) -> None:
        if execution.call is not None:
            execution.call.run_record.snapshot(execution.call)
        if (committer := request.get(_COMMITTER)) is not None:
            committer(item)

    try:
        return await original(**{**request, _COMMITTER: commit} if _COMMITTER in request else request)
    except _Answered as raised:
        answered = raised
    item = ToolCallOutputItem(agent=answered.agent, **(execution.call and execution.call.item) or {})
    commit(item)
    output = item.output.removeprefix(_SCREENSHOT) if "action" in request else item.output
    for hooks in answered.hooks:
        await hooks.on_tool_end(answered.context, answered.agent, answered.tool, output)
    return item


def _wrap_start(original: Any) -> Any:
    async def start(
        hooks: Any, agent_hooks: Any, context: Any, agent: Any, tool: Any, *rest: Any, **options: Any
    ) -> None:
        await original(hooks, agent_hooks, context, agent, tool, *rest, **options)
        execution = _execution.get()
        if execution is not None and (call := _new_call(tool, execution.request)):
            execution.call = call
            call.begin()
            current_call.set(call)
            await call.hold_async("before")
            call.pending = False
            if call.answer is not None:
                if call.item is None and call.answer.error is not None:
                    raise call.answer.error
                execution.handled_error = call.answer.error
                raise _Answered([each for each in (hooks, agent_hooks) if each is not None], context, agent, tool)

    return start


@shielded
def _new_call(tool: Any, request: Any) -> _BuiltInCall | None:
    run = current_run()
    return None if run is None else _BuiltInCall(run, tool.name, request.tool_call)


def _wrap_error_formatter(original: Any) -> Any:
    def format_error(error: Any, *rest: Any, **options: Any) -> Any:
        if (execution := _execution.get()) is not None and isinstance(error, Exception):
            execution.handled_error = error
        return original(error, *rest, **options)

    return format_error
