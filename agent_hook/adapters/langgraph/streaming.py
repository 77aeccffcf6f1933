"""`Pregel.stream` and `astream`, which every way of running a graph goes through, and the loop inside them."""

import sys
from collections.abc import AsyncGenerator, Awaitable, Generator
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.pregel import Pregel

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.langgraph import threads, tools
from agent_hook.adapters.langgraph.graph_run import GraphRun
from agent_hook.adapters.langgraph.in_place import is_answered
from agent_hook.adapters.langgraph.interrupt_requests import Entry, Inquiry
from agent_hook.adapters.langgraph.invocation import Invocation, current_invocation, invocation_of
from agent_hook.adapters.langgraph.nodes import NodeCall
from agent_hook.adapters.langgraph.seams import ABILITIES, CONFIGURABLE, INTERRUPT, TASK_ID, internal
from agent_hook.engine.approvals import hold_interrupts, hold_interrupts_async
from agent_hook.engine.flow import Flow, follow, follow_async
from agent_hook.process import switch
from agent_hook.shield import shielded

_NO_MORE = object()


def install() -> None:
    if not ABILITIES.require(internal("main"), "ensure_config", without="show graphs or their nodes"):
        return
    patch(Pregel, "stream")(_watch_stream)
    patch(Pregel, "astream")(_watch_astream)
    without, loses = "show or edit the state, or hold a static interrupt", ("set state", "say")
    if ABILITIES.require(internal("_loop"), "PregelLoop", without=without, loses=loses):
        loop = internal("_loop").PregelLoop
        if ABILITIES.require(loop, "tick", "after_tick", without=without, loses=loses):
            patch(loop, "tick")(_watch_tick)
            patch(loop, "after_tick")(_watch_after_tick)


def _watch_tick(original: Any) -> Any:
    def tick(loop: Any, *args: Any, **options: Any) -> Any:
        invocation = current_invocation.get()
        if invocation is not None and invocation.loop is None and not invocation.is_over:
            invocation.bind(loop)
            tools.note_custom_chunks(loop)
        return original(loop, *args, **options)

    return tick


def _watch_after_tick(original: Any) -> Any:
    def after_tick(loop: Any, *args: Any, **options: Any) -> Any:
        invocation = current_invocation.get()
        if invocation is None or invocation.loop is not loop:
            return original(loop, *args, **options)
        tasks = list(loop.tasks.values())
        try:
            outcome = original(loop, *args, **options)
        except GraphInterrupt:  # `interrupt_after`, when the step is done.
            invocation.note_step_done(tasks)
            raise
        invocation.note_step_done(tasks)
        return outcome

    return after_tick


def _watch_stream(original: Any) -> Any:
    def stream(graph: Any, input: Any, config: Any = None, *args: Any, **options: Any) -> Generator[Any, None, None]:
        invocation = _begin(graph, input, config, options, is_async=False)
        if invocation is None:
            yield from original(graph, input, config, *args, **options)
            return
        try:
            while True:
                chunks, goes_on = original(graph, input, config, *args, **options), False
                try:
                    while True:
                        with invocation.inside():
                            chunk = next(chunks, _NO_MORE)
                        if entries := _static_entries(invocation, chunk):
                            goes_on = bool(_goes_on(invocation, hold_interrupts(entries)))
                        if chunk is _NO_MORE:
                            break
                        if not goes_on:
                            yield chunk
                finally:
                    with invocation.inside():
                        chunks.close()
                if not goes_on:
                    break
                input, config = None, threads.continuing(config or {})
            invocation.run.hold(_last_phase(invocation, None))
        except BaseException as error:
            try:
                invocation.run.hold(_last_phase(invocation, error))
            finally:
                follow(_leave(invocation, sys.exception()))
            raise
        follow(_leave(invocation, None))

    return stream


def _watch_astream(original: Any) -> Any:
    async def astream(
        graph: Any, input: Any, config: Any = None, *args: Any, **options: Any
    ) -> AsyncGenerator[Any, None]:
        invocation = _begin(graph, input, config, options, is_async=True)
        chunks = original(graph, input, config, *args, **options)
        if invocation is None:
            try:
                async for chunk in chunks:
                    yield chunk
            finally:
                await chunks.aclose()
            return
        try:
            while True:
                advance, goes_on = _first_step(chunks), False
                try:
                    while True:
                        with invocation.inside():
                            chunk = await advance
                        if entries := _static_entries(invocation, chunk):
                            goes_on = bool(_goes_on(invocation, await hold_interrupts_async(entries)))
                        if chunk is _NO_MORE:
                            break
                        if not goes_on:
                            yield chunk
                        advance = anext(chunks, _NO_MORE)
                finally:
                    with invocation.inside():
                        await chunks.aclose()
                if not goes_on:
                    break
                chunks = original(graph, None, threads.continuing(config or {}), *args, **options)
            await invocation.run.hold_async(_last_phase(invocation, None))
        except BaseException as error:
            try:
                await invocation.run.hold_async(_last_phase(invocation, error))
            finally:
                await follow_async(_leave(invocation, sys.exception()))
            raise
        await follow_async(_leave(invocation, None))

    return astream


def _first_step(chunks: AsyncGenerator[Any, None]) -> Awaitable[Any]:
    """Hides the generator from the event loop, which at shutdown would close it and its wrapper at the same time."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda abandoned: None)
    try:
        return anext(chunks, _NO_MORE)
    finally:
        sys.set_asyncgen_hooks(*hooks)


@shielded
def _begin(graph: Any, given: Any, config: Any, options: dict[str, Any], *, is_async: bool) -> Invocation | None:
    session = switch.session()
    if session is None:
        return None
    config = internal("main").ensure_config(graph.config, config)
    caller = session.open_call()
    around = invocation_of(caller) if TASK_ID in config[CONFIGURABLE] else None
    step = caller
    while step is not None and step.kind == "function":
        step = step.parent
    if around is not None and isinstance(step, NodeCall):
        invocation = Invocation(graph, around.run, step, around, around.thread)
    else:  # Also an agent that a tool asks: its state and its graph are its own.
        thread_id = config[CONFIGURABLE].get("thread_id")
        thread_id = None if thread_id is None else str(thread_id)
        earlier = None if around else threads.resumed_by(graph, given, config, thread_id)
        name = config.get("run_name") or graph.get_name()
        run = earlier.run if earlier else GraphRun(session, name, thread_id, caller)
        thread = around.thread if around else threads.Thread(graph, run, config, options, is_async=is_async)
        if earlier:
            thread.follow(earlier)
        run.invocation = invocation = Invocation(graph, run, run, around, thread)
        if not run.id:
            run.args = {"input": given}  # A replay tells the runs of a batch apart by it.
            run.begin()
    if invocation.run.draw(invocation):
        tools.list_tools_of(graph)
    return invocation


@shielded
def _static_entries(invocation: Invocation, chunk: Any) -> list[Entry]:
    """The outermost graph's static interrupt is held just before the program would learn of it."""
    thread = invocation.thread
    if not invocation.has_stopped or invocation.around is not None or thread.static or not thread.can_resume:
        return []
    if chunk is not _NO_MORE and not _announces_interrupt(chunk):
        return []
    thread.static = Inquiry(invocation.run, invocation.describe_stop())
    thread.offer(thread.static)
    return thread.static.new_entries()


def _announces_interrupt(chunk: Any) -> bool:
    if isinstance(chunk, dict) and chunk.keys() >= {"type", "ns", "data"}:
        chunk = chunk["data"]
    payload = chunk[-1] if isinstance(chunk, tuple) and chunk else chunk
    return isinstance(payload, dict) and INTERRUPT in payload


@shielded
def _goes_on(invocation: Invocation, events: list[Any]) -> bool:
    static = invocation.thread.static
    if static is not None and not is_answered(invocation, static, events):
        invocation.thread.park(static)
        return False
    invocation.loop = None
    return True


def _last_phase(invocation: Invocation, error: BaseException | None) -> str | None:
    if invocation.parent is not invocation.run or invocation.thread.is_taken_over:
        return None
    return None if error is None and invocation.was_interrupted else invocation.run.last_phase(error)


def _leave(invocation: Invocation, error: BaseException | None) -> Flow[None]:
    _end(invocation, error)
    if invocation.around is None:
        yield from invocation.thread.repeat_late_answers()
        invocation.thread.let_go()


@shielded
def _end(invocation: Invocation, error: BaseException | None) -> None:
    thread, was_interrupted = invocation.thread, invocation.was_interrupted
    if invocation.around is not None and invocation.has_stopped:
        thread.static = Inquiry(invocation.parent, invocation.describe_stop())
    invocation.close(will_resume=was_interrupted or isinstance(error, GraphBubbleUp))
    if invocation.around is None:
        thread.finish(error, was_interrupted=was_interrupted)
    elif invocation.parent is invocation.run:
        invocation.run.end(error)
