"""Nodes, and the tasks of the functional API, as steps.

A task runs a sequence: the node's own code, then the writers that store its update and choose the next nodes.
The step lies around the first part only, so an edited result is what gets saved and routed on.
"""

import copy
import dataclasses
import functools
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from contextvars import ContextVar
from typing import Any

from langgraph.constants import END, START
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.types import Command

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.langgraph import channels
from agent_hook.adapters.langgraph.in_place import (
    InterruptibleCall,
    askers_around,
    can_rewind,
    interrupts_in,
    rewind,
    save_answer,
)
from agent_hook.adapters.langgraph.interrupt_requests import Inquiry
from agent_hook.adapters.langgraph.invocation import Invocation, current_invocation
from agent_hook.adapters.langgraph.node_code import NodeCode
from agent_hook.adapters.langgraph.node_input import NodeInput
from agent_hook.adapters.langgraph.routers import with_routers_watched
from agent_hook.adapters.langgraph.seams import (
    ABILITIES,
    CONFIGURABLE,
    PULL,
    READ,
    RESUMING,
    SCRATCHPAD,
    WRITE,
    internal,
)
from agent_hook.adapters.langgraph.topology import node_id
from agent_hook.capture.edits import edit
from agent_hook.capture.signatures import signature_of
from agent_hook.codec.classes import package_of
from agent_hook.engine.position import current_call
from agent_hook.errors import Refused
from agent_hook.protocol.paths import suggest
from agent_hook.protocol.values import Json, Path
from agent_hook.shield import shielded

current_task: ContextVar["WatchedTask | None"] = ContextVar("agdbg_langgraph_task", default=None)
_CACHED = "this node has a cache_policy, so the result of an edit is cached too"
_INPUT_IS_STATE = {"set args": "a node's input is the state: set state.KEY VALUE"}


class NodeCall(InterruptibleCall):
    live_attributes = ("_task", "_given", "_config", "_scratchpad", "_bound", "_input")
    timed_out_after: float | None = None
    _input: NodeInput | None = None
    """While its code is at work."""

    def __init__(self, watched: "WatchedTask", given: Any, config: Any) -> None:
        task, self.invocation = watched.task, watched.invocation
        self._task, self._given, self._config = task, given, config
        self._scratchpad = config[CONFIGURABLE].get(SCRATCHPAD)
        self._attempts = 0
        sources = self.invocation.sources_of(task)
        self._is_function = sources is None
        self._reads_state = task.path[0] == PULL and bool(self.invocation.keys)
        function = watched.code.function
        name = task.name if self._is_function else node_id(self.invocation.node, task.name)
        self._bound = signature_of(function).bind_partial(*given[0], **given[1]) if self._is_function else None
        super().__init__(self.invocation.run.session, "step", name, self._named_arguments())
        self.sources = sources
        self.result_is_compared = not self.invocation.keys and not self._is_function  # An entrypoint's.
        self.is_checkpointed = self._is_function or self.invocation.is_checkpointed
        self.tools_called: Counter[tuple[Any, ...]] = Counter()
        """In this attempt."""
        self.refusals = _INPUT_IS_STATE if self._reads_state else {}
        self.warning = _CACHED if task.cache_key else None
        self.stands_in_for(function)
        self.invocation.steps[task.id] = self

    def _named_arguments(self) -> dict[str, Any]:
        if self._bound is not None:
            return dict(self._bound.arguments)
        if self._reads_state:
            return {}
        return dict(self._given) if self._takes_keys else {"input": self._given}

    @property
    def _takes_keys(self) -> bool:
        return type(self._given) is dict and all(type(key) is str for key in self._given)

    def input(self) -> Any:
        """For the next attempt."""
        self._attempts += 1
        self.tools_called.clear()
        if self._attempts > 1 and can_rewind(self._scratchpad):
            rewind(self._scratchpad, "interrupt_counter")
        if self._input is None:
            self._input = NodeInput(self._fresh_input(), self.invocation, may_start_over=bool(self._may_start_over()))
        return self._input.value

    @shielded
    def _may_start_over(self) -> bool:
        """With an input that it has changed. Asked because a copy costs as much as the state is large."""
        if self.can_block or self.function is None or package_of(self.function) in ("langgraph", "langchain"):
            return False
        return self.is_checkpointed or self.session.answers is not None or self.session.gate.is_armed

    @property
    def holds_old_state(self) -> bool:
        """Whether its code is at work on a state that an edit no longer reaches."""
        return self._input is not None and self._reads_state

    @property
    def is_subgraph(self) -> bool:
        """One that is the node itself, and so takes the state and hands it back."""
        return self._reads_state and self.function is None

    def expect_edit(self, keys: Iterable[str]) -> None:
        if self._input is not None and self._reads_state:
            self._input.expect_edit(keys)

    def succeed(self, result: Any) -> str:
        given, self._input = self._input, None
        if given is not None and given.before_edits and not self.is_subgraph:
            result = given.with_edits(result) or result
            for key in sorted(given.replaced_edits):
                self.invocation.run.note(
                    f"{self.name} returned its own {key}, which replaces the edit; set result.{key} after it"
                )
        return super().succeed(result)

    def fail(self, error: BaseException) -> str | None:
        self._input = None
        return super().fail(error)

    def _fresh_input(self) -> Any:
        if self._reads_state and self.invocation.is_edited:
            node = self.invocation.loop.nodes[self._task.name]
            values = self._config[CONFIGURABLE][READ](node.channels)
            return node.mapper(values) if node.mapper else values
        if not self.args_edited:
            return self._given
        if self._bound is not None:
            self._bound.arguments = self.args
            return self._bound.args, self._bound.kwargs
        return self.args if self._takes_keys else self.args["input"]

    def check_arguments(self, edited: dict[str, Any]) -> None:
        if (self._bound is not None or not self._takes_keys) and edited.keys() != self.args.keys():
            raise Refused(f"{self.name} takes {', '.join(self.args) or 'no arguments'}")
        super().check_arguments(edited)

    @property
    def _returns_update(self) -> bool:
        return not self._is_function and self.invocation.keys not in ([], ["__root__"])

    def edited_result(self, path: Path, value: Json) -> Any:
        if self._returns_update and isinstance(self.result, dict | None):
            return self._edited_update(self.result or {}, path, value)
        edited = super().edited_result(path, value)
        if self._returns_update and not isinstance(edited, type(self.result)):
            return self.forged_result(value)
        for part in edited if isinstance(edited, list) else [edited]:
            if self._returns_update and isinstance(part, Command):
                self._checked(part)
        return edited

    def forged_result(self, value: Json) -> Any:
        if not self._returns_update:
            return super().forged_result(value) if self.result is None else self.edited_result(("result",), value)
        if isinstance(value, dict) and "goto" in value and "goto" not in self.invocation.keys:
            if unknown := value.keys() - {"goto", "update"}:
                raise Refused(f'beside goto, {min(unknown)} belongs inside "update"')
            update = self._edited_update({}, ("result",), value.get("update"))
            return self._checked(Command(goto=value["goto"], update=update))
        return self._edited_update(self.result if isinstance(self.result, dict) else {}, ("result",), value)

    def _edited_update(self, update: dict[str, Any], path: Path, value: Json) -> Any:
        if len(path) == 1 and not isinstance(value, dict):
            if value is None:
                return None
            raise Refused('a node returns an update of the state, {"KEY": …}, or {"goto": NODE, "update": {…}}')
        self._check_keys(set(path[1:2] or value) - update.keys())
        types = channels.update_types(self.invocation.loop, self.invocation.keys) if self.invocation.loop else Any
        return edit(update, path, value, types, in_place=False)

    def _check_keys(self, keys: set[Any]) -> None:
        """LangGraph would drop an unknown key without a word."""
        known = self.invocation.keys
        for key in keys - set(known):
            raise Refused(f"the state has no key {key}{suggest(str(key), known)} (it has: {', '.join(known)})")

    def _checked(self, command: Any) -> Any:
        if command.graph is None:
            self._check_keys(set(command.update) if isinstance(command.update, dict) else set())
            known = [*self.invocation.graph.builder.nodes, END]
            for target in command.goto if isinstance(command.goto, list | tuple) else [command.goto]:
                if (name := getattr(target, "node", target)) not in known:
                    raise Refused(f"there is no node {name}{suggest(str(name), known)}")
        return command

    def can_answer(self, inquiry: Inquiry) -> bool:
        return can_rewind(self._scratchpad) and (self.invocation.thread.can_resume or not inquiry.is_static)

    def start_over(self) -> list[Any]:
        if self._input is not None:
            self._input.start_over()
        rewind(self._scratchpad, "call_counter", "subgraph_counter")
        self._config[CONFIGURABLE][RESUMING] = True  # Subgraphs that the node has run are read from their checkpoints.
        answers: list[Any] = self._scratchpad.resume
        return answers

    def keep_answer(self, answer: Any) -> None:
        save_answer(self._config, answer)

    def end(self, error: BaseException | None = None) -> None:
        if isinstance(error, ParentCommand):  # A subgraph has chosen the way on: that is this step's result.
            self.set_result(error.args[0])
            error = None
        elif error is not None and self.timed_out_after is not None:
            error = TimeoutError(f"the node ran into its timeout of {self.timed_out_after:g} s")
        super().end(error)


class WatchedTask:
    """Stands in a task's sequence for the node's own code. Each attempt of a retry policy is one step."""

    def __init__(self, invocation: Invocation, task: Any, code: Sequence[Any]) -> None:
        self.invocation = invocation
        self.task = task
        self.code = NodeCode(code)
        self.call: NodeCall | None = None

    @shielded
    def _new_call(self, given: Any, config: Any) -> NodeCall:
        self.call = NodeCall(self, given, config)
        return self.call

    def invoke(self, given: Any, config: Any, **options: Any) -> Any:
        call = self._new_call(given, config)
        if call is None:
            return self.code.invoke(given, config, **options)
        return call.run(lambda: call.answering(lambda: self.code.invoke(call.input(), config, **options)))

    async def ainvoke(self, given: Any, config: Any, **options: Any) -> Any:
        return await self._run_async(functools.partial(self.code.ainvoke, **options), given, config)

    async def astream(self, given: Any, config: Any, **options: Any) -> AsyncIterator[Any]:
        yield await self._run_async(functools.partial(self.code.collect, **options), given, config)

    async def _run_async(self, method: Any, given: Any, config: Any) -> Any:
        call = self._new_call(given, config)
        if call is None:
            return await method(given, config)
        return await call.run_async(lambda: call.answering_async(lambda: method(call.input(), config)))


def install() -> None:
    runner = internal("_runner")
    without = "show or hold nodes, or answer interrupts"
    if ABILITIES.require(runner, "run_with_retry", "arun_with_retry", without=without, loses=("set state", "say")):
        patch(runner, "run_with_retry")(_watch_task)
        patch(runner, "arun_with_retry")(_watch_async_task)


def _watch_task(original: Any) -> Any:
    def run_with_retry(task: Any, *args: Any, **kwargs: Any) -> Any:
        watched, stand_in = _watched(task) or (None, task)
        try:
            return original(stand_in, *args, **kwargs)
        except GraphInterrupt as error:
            _pass_on(watched, error)
            raise

    return run_with_retry


def _watch_async_task(original: Any) -> Any:
    async def arun_with_retry(task: Any, *args: Any, **kwargs: Any) -> Any:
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


@shielded
def _watched(task: Any) -> tuple[WatchedTask | None, Any] | None:
    """Also the task to run in its place, which shares its list of writes."""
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


def _watch_writes(task: Any) -> None:
    configurable, task_id = task.config[CONFIGURABLE], task.id
    write = configurable[WRITE]

    def noting_write(writes: Any, *args: Any, **options: Any) -> Any:
        call = current_call.get()
        if call is not None and call.kind != "step":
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


@shielded
def _pass_on(watched: WatchedTask | None, error: GraphInterrupt) -> None:
    """An interrupt leaves a task unanswered. Once it leaves the outermost graph's, the program gets it."""
    invocation = current_invocation.get()
    if invocation is None:
        return
    thread, call = invocation.thread, (watched and watched.call) or invocation.parent
    inquiries = [thread.find(asked) or Inquiry(call, asked) for asked in interrupts_in(error)]
    invocation.has_interrupted_task = True
    for inquiry in inquiries or ([thread.static] if thread.static else []):
        if invocation.around is None:
            thread.park(inquiry)
        elif inquiry not in thread.offered:
            thread.offer(inquiry)
