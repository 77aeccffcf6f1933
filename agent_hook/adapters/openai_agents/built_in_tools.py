"""The SDK's other tools that run in this process: custom, shell, patch and computer tools. Held, but not edited."""

import contextlib
import functools
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, NoReturn

from agents.items import RunItem, ToolCallOutputItem
from agents.run_internal import tool_actions
from agents.tool import Tool

from agent_hook import kit
from agent_hook.adapters.openai_agents.adapter import adapter
from agent_hook.adapters.openai_agents.handled_errors import ReplayedError
from agent_hook.adapters.openai_agents.run import AgentsRun, current_run
from agent_hook.kit import values

_Execute = Callable[..., Awaitable[RunItem]]
_ACTIONS = ("CustomToolAction", "ShellAction", "LocalShellAction", "ApplyPatchAction", "ComputerAction")
_BOOKKEEPING = ("id", "call_id", "type", "name", "status")
_FIXED = "the SDK runs this kind of tool only as the model asked; edit the reply, at `break model after`"
_WITHOUT = "see or hold the calls of built-in tools"
_START = "run_tool_start_hooks"
_COMMITTER = "tool_output_committer"
_SCREENSHOT = "data:image/png;base64,"


class _Answered(BaseException):
    """Leaves the SDK's handling of a replayed call just before the tool would run."""

    def __init__(self, hooks: list[Any], context: Any, agent: Any, tool: Tool) -> None:
        self.hooks, self.context, self.agent, self.tool = hooks, context, agent, tool


class _Execution:
    """The SDK's handling of one call, in which the tool starts only if it is approved."""

    def __init__(self, run: AgentsRun, request: dict[str, Any]) -> None:
        self._run = run
        self._request = request
        self._call: kit.Handle | None = None
        self._item: dict[str, Any] = {}
        """The fields of the item that the SDK made of the outcome."""
        self.handled_error: Exception | None = None

    def _describe(self, tool: Tool) -> kit.Tool:
        tool_call, replayed = (self._request.get("call") or self._request["action"]).tool_call, ReplayedError()

        def restore_item(kept: kit.Kept) -> None:
            if "item" not in kept:
                replayed.require_exact()
                return
            self._item = values.restore(kept["item"], "result")
            self._item["raw_item"]["call_id"] = _fields_of(tool_call).get("call_id")  # A live model gives its own.

        return kit.Tool(
            tool.name,
            request_of(tool_call),
            refuses=dict.fromkeys(("set args", "set result", "return", "retry"), _FIXED),
            result=kit.Codec(from_script=_refuse_script),
            errors=replayed.errors(),
            effects=kit.Effects(lambda error: {"item": values.keep(self._item)} if self._item else {}, restore_item),
        )

    async def start(self, tool: Tool) -> bool:
        """Holds before the tool, and returns whether a replay has answered for it."""
        call = self._call = kit.prepare(lambda: self._describe(tool))
        if call is None:
            return False
        call.enter()
        await call.before()
        answer = call.take_answer()
        if answer is not None and answer.error is not None and not self._item:
            raise answer.error
        self.handled_error = answer.error if answer else None
        return answer is not None

    async def item(self, execute: _Execute) -> RunItem:
        try:
            item = await self._run_or_replay(execute)
        except BaseException as error:
            if (call := self._call) is not None and not call.has_ended:
                await call.failed(error)
                call.end(error)
            raise
        if (call := self._call) is not None:
            call.wrap_up()
            if call.parent and self._run.has_context and not self._run.running_tools:
                call.parent.snapshot()  # What the hooks changed is not the tool's work.
            await (call.failed(self.handled_error) if self.handled_error else call.after(getattr(item, "output", None)))
            self._item = {name: getattr(item, name, None) for name in ("output", "raw_item", "custom_data")}
            call.end(self.handled_error)
        return item

    async def _run_or_replay(self, execute: _Execute) -> RunItem:
        request = self._request
        try:
            return await execute(**request | {_COMMITTER: self._commit} if _COMMITTER in request else request)
        except _Answered as raised:
            answered = raised
        item = ToolCallOutputItem(agent=answered.agent, **self._item)
        self._commit(item)
        output = item.output.removeprefix(_SCREENSHOT) if "action" in request else item.output
        for hooks in answered.hooks:
            await hooks.on_tool_end(answered.context, answered.agent, answered.tool, output)
        return item

    def _commit(self, item: RunItem) -> None:
        """The SDK calls this between the tool and its hooks."""
        if self._call is not None and self._run.has_context:
            self._call.snapshot()
        if (committer := self._request.get(_COMMITTER)) is not None:
            committer(item)


_execution: ContextVar[_Execution | None] = ContextVar("agdbg_built_in_tool", default=None)


def request_of(tool_call: object) -> dict[str, Any]:
    """What the model asked for, from the item of its reply."""
    fields = _fields_of(tool_call)
    return {name: value for name, value in fields.items() if name not in _BOOKKEEPING and value is not None}


def _fields_of(tool_call: object) -> dict[str, Any]:
    return tool_call if isinstance(tool_call, dict) else vars(tool_call)


def _refuse_script(given: object) -> NoReturn:
    raise kit.Refused("only a function tool can be scripted; give this one a fake executor, and name it in live=")


@kit.shielded
def _new_execution(run: AgentsRun, request: dict[str, Any]) -> _Execution:
    """Few programs have such tools, so a missing seam stops a held or replayed one only when it calls one."""
    if not hasattr(tool_actions, _START):
        raise RuntimeError(f"this version of the SDK has no {_START}, so agdbg cannot {_WITHOUT}")
    return _Execution(run, request)


def _wrap_execute(method: _Execute) -> _Execute:
    async def execute(*receiver: Any, **request: Any) -> RunItem:
        original = functools.partial(method, *receiver)
        run, outer = current_run(), next(kit.around(), None)
        execution = _new_execution(run, request) if run else None
        token = _execution.set(execution)
        try:
            with outer.inside() if outer else contextlib.nullcontext():
                return await (execution.item(original) if execution else original(**request))
        finally:
            _execution.reset(token)

    return execute


for _action in _ACTIONS:
    adapter.patch(f"{tool_actions.__name__}:{_action}", "execute", without=_WITHOUT)(_wrap_execute)


@adapter.patch(tool_actions, _START, without=_WITHOUT, still_holds=True)
def _wrap_start(original: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]:
    async def start(
        hooks: Any, agent_hooks: Any, context: Any, agent: Any, tool: Tool, *rest: Any, **more: Any
    ) -> None:
        await original(hooks, agent_hooks, context, agent, tool, *rest, **more)
        if (execution := _execution.get()) and await execution.start(tool):
            raise _Answered([each for each in (hooks, agent_hooks) if each is not None], context, agent, tool)

    return start


@adapter.patch(tool_actions, "format_shell_error", without=_WITHOUT)
def _wrap_error_formatter(original: Callable[..., str]) -> Callable[..., str]:
    def format_error(error: object, *rest: Any, **options: Any) -> str:
        if (execution := _execution.get()) is not None and isinstance(error, Exception):
            execution.handled_error = error
        return original(error, *rest, **options)

    return format_error
