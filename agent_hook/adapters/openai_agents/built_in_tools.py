"""The SDK's other tools that run in this process: custom, shell, patch and computer tools. Held, but not edited."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.openai_agents.run import SdkCall, current_run
from agent_hook.adapters.openai_agents.seams import find
from agent_hook.position import current_call
from agent_hook.shield import shielded

_ACTIONS = ("CustomToolAction", "ShellAction", "LocalShellAction", "ApplyPatchAction", "ComputerAction")
_BOOKKEEPING = ("id", "call_id", "type", "name", "status")
_FIXED = "the SDK runs this kind of tool only as the model asked; edit the reply, at `break model after`"


@dataclass
class _Execution:
    """The SDK's handling of one call, in which the tool starts only if it is approved."""

    request: Any
    call: SdkCall | None = None
    handled_error: Exception | None = None


_execution: ContextVar[_Execution | None] = ContextVar("agdbg_built_in_tool", default=None)


def request_of(tool_call: Any) -> dict[str, Any]:
    """What the model asked for, from the item of its reply."""
    fields = tool_call if isinstance(tool_call, dict) else vars(tool_call)
    return {name: value for name, value in fields.items() if name not in _BOOKKEEPING and value is not None}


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
                item = await original(**request)
            except Exception as error:
                if execution.call is not None and not execution.call.pending:
                    await execution.call.hold_async(execution.call.fail(error))
                raise
            if (call := execution.call) is not None:
                failure = execution.handled_error
                await call.hold_async(call.fail(failure) if failure else call.succeed(getattr(item, "output", None)))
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


def _wrap_start(original: Any) -> Any:
    async def start(hooks: Any, agent_hooks: Any, context: Any, agent: Any, tool: Any) -> None:
        await original(hooks, agent_hooks, context, agent, tool)
        execution = _execution.get()
        if execution is not None and (call := _new_call(tool, execution.request)):
            execution.call = call
            call.begin()
            current_call.set(call)
            await call.hold_async("before")
            call.pending = False

    return start


@shielded
def _new_call(tool: Any, request: Any) -> SdkCall | None:
    if (run := current_run()) is None:
        return None
    call = SdkCall(run, "tool", tool.name, request_of(request.tool_call))
    call.refuse(_FIXED, "set args", "set result", "return", "retry")
    return call


def _wrap_error_formatter(original: Any) -> Any:
    def format_error(error: Any) -> Any:
        if (execution := _execution.get()) is not None and isinstance(error, Exception):
            execution.handled_error = error
        return original(error)

    return format_error
