"""`Agent.iter`, which `run`, `run_sync` and every streamed form go through.

Pydantic AI names an agent after its caller's variable, and looks past frames whose `self` is that agent. So each
wrapper here must call its first parameter `self`.
"""

import contextlib
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any

from pydantic_ai import Agent, AgentRun, exceptions
from pydantic_ai.agent import AbstractAgent

from agent_hook import kit
from agent_hook.adapters.pydantic_ai import deferred, nodes
from agent_hook.adapters.pydantic_ai.adapter import ADAPTER
from agent_hook.adapters.pydantic_ai.function_tools import declare_own_tools
from agent_hook.adapters.pydantic_ai.tool_effects import ToolEffects
from agent_hook.adapters.pydantic_ai.watched_run import WatchedRun
from agent_hook.kit.values import calling_line

_CONTROL_FLOW = (
    exceptions.ApprovalRequired,
    exceptions.CallDeferred,
    exceptions.RetryModelRequest,
    exceptions.SkipModelRequest,
    exceptions.SkipToolExecution,
)
_run_sync_line: ContextVar[str | None] = ContextVar("agdbg_run_sync_line", default=None)
_is_opening_run_stream: ContextVar[bool] = ContextVar("agdbg_is_opening_run_stream", default=False)


@ADAPTER.patch(AbstractAgent, "run_sync", without="show the line that started a run", still_holds=True)
def _noting_the_line(original: Any) -> Any:
    """The program's line lies beyond the event loop, where the search for it stops."""

    def run_sync(self: AbstractAgent[Any, Any], *args: Any, **options: Any) -> Any:
        token = _run_sync_line.set(calling_line())
        try:
            return original(self, *args, **options)
        finally:
            _run_sync_line.reset(token)

    return run_sync


@ADAPTER.patch(AbstractAgent, "run_stream", without="hold a stream back for an edit")
def _noting_run_stream(original: Any) -> Any:
    """`run_stream` takes its output from the chunks, so the `iter` that it opens must know who reads them."""

    @contextlib.asynccontextmanager
    async def run_stream(self: AbstractAgent[Any, Any], *args: Any, **options: Any) -> AsyncIterator[Any]:
        _is_opening_run_stream.set(True)
        try:
            async with original(self, *args, **options) as result:
                yield result
        finally:
            _is_opening_run_stream.set(False)

    return run_stream


@ADAPTER.patch(Agent, "iter", without="see its runs")
def _watching(original: Any) -> Any:
    @contextlib.asynccontextmanager
    async def iter(self: Agent[Any, Any], *args: Any, **options: Any) -> AsyncIterator[AgentRun[Any, Any]]:
        run = agent_run = None
        is_run_stream = _is_opening_run_stream.get()
        _is_opening_run_stream.set(False)
        try:
            async with original(self, *args, **options) as agent_run:
                run = _open(self, agent_run, is_run_stream)
                with run.handle.inside() if run else contextlib.nullcontext():
                    yield agent_run
            output = await nodes.reach_end(run) if run else None
        except BaseException as error:
            if agent_run is None:  # The run failed as it was set up.
                run = _open(self, None, is_run_stream)
            if run is not None:
                await _close(run, None, error)
            raise
        if run is not None:
            await _close(run, output, None)

    return iter


@kit.shielded
def _open(agent: Agent[Any, Any], agent_run: AgentRun[Any, Any] | None, is_run_stream: bool) -> WatchedRun | None:
    run = (deferred.rejoin(agent_run) if agent_run else None) or _begin(agent.name or "agent", agent_run)
    if run is not None:
        if agent_run is not None:
            run.follow(agent_run, is_run_stream=is_run_stream)
        declare_own_tools(agent, run)
    return run


def _begin(name: str, agent_run: AgentRun[Any, Any] | None) -> WatchedRun | None:
    handle = kit.prepare(
        kit.Run(
            name,
            # By the prompt, a replay tells apart the runs that begin side by side.
            {"user_prompt": agent_run.ctx.deps.prompt} if agent_run else {},
            thread_id=agent_run.conversation_id if agent_run else None,
            where=_run_sync_line.get(),
            control_flow=_CONTROL_FLOW,
            implies_state=False,
            compares_result=True,
        )
    )
    if handle is None:
        return None
    if (tool := kit.enclosing(ToolEffects)) is not None:
        tool.run.declare(kit.delegation(tool.name, name))
    handle.begin()
    return WatchedRun(handle)


async def _close(run: WatchedRun, output: Any, error: BaseException | None) -> None:
    run.has_committed = True
    if run.step is not None:
        run.step.end(error)
    try:
        if error is None and deferred.park(run):
            return
        await (run.handle.after(output) if error is None else run.handle.failed(error))
    finally:
        kit.shielded(run.let_go)()
    run.handle.end(error)
