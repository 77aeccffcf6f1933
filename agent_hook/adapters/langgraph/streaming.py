"""`Pregel.stream` and `astream`, which every way of running a graph goes through, and the loop inside them."""

import sys
from collections.abc import AsyncGenerator, Awaitable, Generator
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.pregel import Pregel

from agent_hook import kit
from agent_hook.adapters.langgraph import asking, threads, tools
from agent_hook.adapters.langgraph.graph_run import GraphRun
from agent_hook.adapters.langgraph.interrupt_requests import InterruptRequest
from agent_hook.adapters.langgraph.invocation import Invocation, current_invocation, innermost_call, invocation_of
from agent_hook.adapters.langgraph.node_call import NodeCall
from agent_hook.adapters.langgraph.seams import CONFIGURABLE, INTERRUPT, STATE_WORDS, TASK_ID, adapter, internal

_NO_MORE = object()
_LOOP = "langgraph.pregel._loop:PregelLoop"
_WITHOUT_LOOP = "show or edit the state, or hold a static interrupt"
_WITHOUT_GRAPHS = "show graphs or their nodes"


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
        except GraphInterrupt:  # This is an `interrupt_after`, so the step is done.
            invocation.note_step_done(tasks)
            raise
        invocation.note_step_done(tasks)
        return outcome

    return after_tick


def _watch_stream(original: Any) -> Any:
    def stream(graph: Any, input: Any, config: Any = None, *args: Any, **options: Any) -> Generator[Any, None, None]:
        invocation = _begin(graph, input, config, options, is_async=False)
        if isinstance(invocation, kit.Refused):
            raise invocation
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
                        if request := _static_request(invocation, chunk):
                            goes_on = bool(_goes_on(invocation, request, request.ask().wait()))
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
        except BaseException as error:
            kit.follow(_leave(invocation, error))
            raise
        kit.follow(_leave(invocation, None))

    return stream


def _watch_astream(original: Any) -> Any:
    async def astream(
        graph: Any, input: Any, config: Any = None, *args: Any, **options: Any
    ) -> AsyncGenerator[Any, None]:
        invocation = _begin(graph, input, config, options, is_async=True)
        if isinstance(invocation, kit.Refused):
            raise invocation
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
                        if request := _static_request(invocation, chunk):
                            goes_on = bool(_goes_on(invocation, request, await request.ask()))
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
        except BaseException as error:
            await kit.follow_async(_leave(invocation, error))
            raise
        await kit.follow_async(_leave(invocation, None))

    return astream


def _first_step(chunks: AsyncGenerator[Any, None]) -> Awaitable[Any]:
    """Hides the generator from the event loop, which at shutdown would close it and its wrapper at the same time."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda abandoned: None)
    try:
        return anext(chunks, _NO_MORE)
    finally:
        sys.set_asyncgen_hooks(*hooks)


@kit.shielded
def _begin(
    graph: Any, given: Any, config: Any, options: dict[str, Any], *, is_async: bool
) -> Invocation | kit.Refused | None:
    if not kit.is_on():
        return None
    config, step = internal("main").ensure_config(graph.config, config), kit.current()
    around = invocation_of(innermost_call()) if TASK_ID in config[CONFIGURABLE] else None
    if around is not None and step is not None and isinstance(step.owner, NodeCall):
        subgraph = Invocation(graph, step, around, around.thread)
        subgraph.group = step.owner.begin_group(graph, config.get("run_name") or graph.get_name())
        invocation: Invocation | kit.Refused | None = subgraph
    else:  # An agent that a tool asks gets a run too, since its state and its graph are its own.
        invocation = _begin_run(graph, given, config, options, around, is_async=is_async)
    if not isinstance(invocation, Invocation):
        return invocation
    if graph.step_timeout:
        invocation.parent.spec.timeout = f"the graph's step_timeout of {graph.step_timeout:g} s"
    asking.divert_if_controlled(invocation.run)
    if invocation.run.owner.draw(invocation):
        tools.list_tools_of(graph, invocation.run)
    return invocation


def _begin_run(
    graph: Any, given: Any, config: Any, options: dict[str, Any], around: Invocation | None, *, is_async: bool
) -> Invocation | kit.Refused | None:
    """A call that resumes an idle thread joins that thread's run."""
    earlier = None if around else threads.resumed_by(graph, given, config)
    if isinstance(earlier, kit.Refused):
        return earlier  # Raised here, it would count as a fault of the hook.
    run: GraphRun = earlier.run.owner if earlier else GraphRun()
    if earlier is None:
        name = config.get("run_name") or graph.get_name()
        if (handle := kit.prepare(run.describe(name, threads.thread_id_in(config), given))) is None:
            return None
        run.handle = handle
    thread = (
        around.thread if around else threads.InterruptedThread(graph, run.handle, config, options, is_async=is_async)
    )
    invocation = Invocation(graph, run.handle, around, thread)
    if earlier is not None:
        thread.follow(earlier)
        invocation.routes = run.invocation.routes
    run.invocation = invocation
    if earlier is None:
        run.begin()
    return invocation


@kit.shielded
def _static_request(invocation: Invocation, chunk: Any) -> InterruptRequest | None:
    """The outermost graph's static interrupt is held just before the program would learn of it."""
    thread = invocation.thread
    if not invocation.has_stopped or invocation.around is not None or thread.static or not thread.can_resume:
        return None
    if chunk is not _NO_MORE and not _announces_interrupt(chunk):
        return None
    thread.static = InterruptRequest(invocation.run, invocation.describe_stop())
    thread.offer(thread.static)
    return thread.static


def _announces_interrupt(chunk: Any) -> bool:
    if isinstance(chunk, dict) and chunk.keys() >= {"type", "ns", "data"}:
        chunk = chunk["data"]
    payload = chunk[-1] if isinstance(chunk, tuple) and chunk else chunk
    return isinstance(payload, dict) and INTERRUPT in payload


@kit.shielded
def _goes_on(invocation: Invocation, static: InterruptRequest, events: list[kit.Event | None]) -> bool:
    if not invocation.thread.take_answers(static, events):
        invocation.thread.park(static)
        return False
    invocation.loop = None
    return True


def _leave(invocation: Invocation, error: BaseException | None) -> kit.Flow[None]:
    """Takes the run through its last stop point, and then ends it or leaves it idle."""
    thread, run = invocation.thread, invocation.run
    if invocation.outer is None and not thread.is_taken_over and (error is not None or not invocation.was_interrupted):
        try:
            yield run.after() if error is None else run.failed(error)
        except BaseException as raised:
            _end(invocation, raised)
            raise
    _end(invocation, error)
    if invocation.around is None and thread.is_idle:
        yield from thread.repeat_late_answers()
    if invocation.around is None and thread.is_idle:  # A late answer may have resumed it meanwhile.
        invocation.graph, invocation.values = None, {}
        thread.let_go()


@kit.shielded
def _end(invocation: Invocation, error: BaseException | None) -> None:
    thread, was_interrupted = invocation.thread, invocation.was_interrupted
    if invocation.around is not None and invocation.has_stopped:
        thread.static = InterruptRequest(invocation.parent, invocation.describe_stop())
    invocation.close(will_resume=was_interrupted or isinstance(error, GraphBubbleUp))
    if invocation.around is None:
        thread.finish(error, was_interrupted=was_interrupted)
    elif invocation.outer is None:
        invocation.run.end(error)
    elif invocation.group is not None:
        invocation.parent.end_group(invocation.group, error)


if adapter.require("langgraph.pregel.main", "ensure_config", without=_WITHOUT_GRAPHS):
    adapter.patch(Pregel, "stream", without=_WITHOUT_GRAPHS)(_watch_stream)
    adapter.patch(Pregel, "astream", without=_WITHOUT_GRAPHS)(_watch_astream)
if adapter.require(_LOOP, "tick", "after_tick", without=_WITHOUT_LOOP, loses=STATE_WORDS):
    adapter.patch(_LOOP, "tick", without=_WITHOUT_LOOP)(_watch_tick)
    adapter.patch(_LOOP, "after_tick", without=_WITHOUT_LOOP)(_watch_after_tick)
