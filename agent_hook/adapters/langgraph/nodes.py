"""Nodes, and the tasks of the functional API, as steps.

A task runs a sequence: the node's own code, then the writers that store its update and choose the next nodes.
The step lies around the first part only, so an edited result is what gets saved and routed on.
"""

import copy
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any

from langgraph.constants import START
from langgraph.errors import GraphInterrupt
from langgraph.types import PregelExecutableTask as Task

from agent_hook import kit
from agent_hook.adapters.langgraph.in_place import askers_around, interrupts_in
from agent_hook.adapters.langgraph.interrupt_requests import InterruptRequest
from agent_hook.adapters.langgraph.invocation import Invocation, current_invocation, innermost_call
from agent_hook.adapters.langgraph.node_call import NodeCall
from agent_hook.adapters.langgraph.node_code import NodeCode
from agent_hook.adapters.langgraph.routers import with_routers_watched
from agent_hook.adapters.langgraph.seams import CONFIGURABLE, STATE_WORDS, WRITE, adapter

current_task: ContextVar["WatchedTask | None"] = ContextVar("agdbg_langgraph_task", default=None)
_RUNNER = "langgraph.pregel._runner"
_WITHOUT = "show or hold nodes, or answer interrupts"


class WatchedTask:
    """Stands in a task's sequence for the node's own code. Each attempt of a retry policy is one step."""

    def __init__(self, invocation: Invocation, task: Task, code: Sequence[Any]) -> None:
        self.invocation = invocation
        self.task = task
        self.code = NodeCode(code)
        self.call: NodeCall | None = None

    @kit.shielded
    def _new_call(self, given: Any, config: Any) -> NodeCall | None:
        call = NodeCall(self.invocation, self.task, self.code.function, given, config)
        if (handle := kit.prepare(call.describe())) is None:
            return None
        call.handle = handle
        self.call = self.invocation.steps[self.task.id] = call
        return call

    def invoke(self, given: Any, config: Any, **options: Any) -> Any:
        call = self._new_call(given, config)
        if call is None:
            return self.code.invoke(given, config, **options)
        return call.handle.call(lambda _: call.run(lambda value: self.code.invoke(value, config, **options)))

    async def ainvoke(self, given: Any, config: Any, **options: Any) -> Any:
        return await self._run_async(lambda value: self.code.ainvoke(value, config, **options), given, config)

    async def astream(self, given: Any, config: Any, **options: Any) -> AsyncIterator[Any]:
        yield await self._run_async(lambda value: self.code.collect(value, config, **options), given, config)

    def _run_async(self, code: Callable[[Any], Awaitable[Any]], given: Any, config: Any) -> Awaitable[Any]:
        call = self._new_call(given, config)
        return code(given) if call is None else call.handle.acall(lambda _: call.run_async(code))


@adapter.patch(_RUNNER, "run_with_retry", without=_WITHOUT, loses=STATE_WORDS)
def _watch_task(original: Any) -> Any:
    def run_with_retry(task: Task, *args: Any, **kwargs: Any) -> Any:
        watched, stand_in = _watched(task) or (None, task)
        try:
            return original(stand_in, *args, **kwargs)
        except GraphInterrupt as error:
            _pass_on(watched, error)
            raise

    return run_with_retry


@adapter.patch(_RUNNER, "arun_with_retry", without=_WITHOUT, loses=STATE_WORDS)
def _watch_async_task(original: Any) -> Any:
    async def arun_with_retry(task: Task, *args: Any, **kwargs: Any) -> Any:
        watched, stand_in = _watched(task) or (None, task)
        outer = current_task.get()
        current_task.set(watched)
        try:
            return await original(stand_in, *args, **kwargs)
        except GraphInterrupt as error:
            _pass_on(watched, error)
            raise
        finally:
            current_task.set(outer)

    return arun_with_retry


@kit.shielded
def _watched(task: Any) -> tuple[WatchedTask | None, Any] | None:
    """Returns the watcher, and the task to run in place of the given one, with which it shares its list of writes."""
    invocation = current_invocation.get()
    if invocation is None:
        return None
    is_sequence = type(task.proc).__name__ == "RunnableSeq"
    if task.name == START:
        return (None, _with_steps(task, with_routers_watched(invocation, task.proc.steps))) if is_sequence else None
    code = task.proc.steps[: -max(1, len(task.writers))] if is_sequence else [task.proc]
    if not code:
        return None
    watched = WatchedTask(invocation, task, code)
    _watch_writes(task)
    if not is_sequence:
        return watched, dataclasses.replace(task, proc=watched)
    writers = with_routers_watched(invocation, task.proc.steps[len(code) :])
    return watched, _with_steps(task, [watched, *watched.code.placeholders(), *writers])


def _watch_writes(task: Task) -> None:
    """A tool can write to the channels past its result, and its answer in a replay must do the same."""
    configurable, task_id = task.config[CONFIGURABLE], task.id
    write = configurable[WRITE]

    def noting_write(writes: Any, *args: Any, **options: Any) -> Any:
        call = innermost_call()
        if call is not None and call.kind not in ("step", "run"):
            writes = list(writes)
            for asker in askers_around(call):
                asker.note_channel_writes(task_id, writes)
        return write(writes, *args, **options)

    if getattr(write, "__module__", None) != __name__:
        configurable[WRITE] = noting_write


def _with_steps(task: Any, steps: list[Any]) -> Any:
    proc = copy.copy(task.proc)
    proc.steps = steps
    return dataclasses.replace(task, proc=proc)


@kit.shielded
def _pass_on(watched: WatchedTask | None, error: GraphInterrupt) -> None:
    """An interrupt leaves a task unanswered. Once it leaves the outermost graph's, the program gets it."""
    invocation = current_invocation.get()
    if invocation is None:
        return
    thread, call = invocation.thread, watched.call.handle if watched and watched.call else invocation.parent
    requests = [thread.find(asked) or InterruptRequest(call, asked) for asked in interrupts_in(error)]
    invocation.has_interrupted_task = True
    for request in requests or ([thread.static] if thread.static else []):
        if invocation.around is None:
            thread.park(request)
        else:
            thread.offer(request)
