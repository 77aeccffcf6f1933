"""The nodes of the agent's loop, as steps.

A node works in its `run`, or in its `stream` and then hands over in `run`. Either way it is one step.
"""

import contextlib
import sys
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from pydantic_ai import DeferredToolRequests, _agent_graph
from pydantic_graph import End

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.pydantic_ai import diagram
from agent_hook.adapters.pydantic_ai.abilities import ABILITIES
from agent_hook.adapters.pydantic_ai.record import AgentCall, AgentRecord, record_of
from agent_hook.engine.moments import Moment
from agent_hook.errors import Refused
from agent_hook.shield import shielded

_INPUTS = {diagram.PROMPT: "user_prompt", diagram.REQUEST: "request", diagram.TOOLS: "model_response"}
_ONLY_ONCE = {"retry": "a node has already changed the history; retry its model call or its tool instead"}
_ROUTES = dict.fromkeys(
    ("return", "set result"), "a node only chooses the next node; change its model call or its tool instead"
)
_ENDED = dict.fromkeys(
    ("set args", "set result", "return", "retry"),
    f"the run already has its output; `break state {diagram.TOOLS} after` holds where that can change",
)


def install() -> None:
    for name in _INPUTS:
        node_type = getattr(_agent_graph, name, None)
        without = f"show or hold at {name}"
        if ABILITIES.require(_agent_graph, name, without=without) and ABILITIES.require(
            node_type, "run", without=without
        ):
            patch(node_type, "run")(_running)
            if hasattr(node_type, "stream"):
                patch(node_type, "stream")(_streaming)
    if ABILITIES.require(_agent_graph, "SetFinalResult", without="tell when run_stream has its output"):
        patch(_agent_graph.SetFinalResult, "run")(_committing)


class NodeStep(AgentCall):
    is_for_run_stream = False

    def __init__(self, record: AgentRecord, node: Any) -> None:
        name = next(cls.__name__ for cls in type(node).__mro__ if cls.__name__ in _INPUTS)
        super().__init__(record, "step", name, {_INPUTS[name]: getattr(node, _INPUTS[name])}, record)
        self.node = node
        self.refusals = _ONLY_ONCE | _ROUTES
        self._output_type: Any = Any

    def check_arguments(self, edited: dict[str, Any]) -> None:
        if not self.pending:
            raise Refused("this node has already run")
        if edited.keys() != self.args.keys():
            raise Refused(f"this node takes only {_INPUTS[self.name]}")
        if self.name == diagram.REQUEST and edited["request"].instructions != self.args["request"].instructions:
            raise Refused("the node writes the instructions itself; at its model call, set args.instructions")

    def result_type(self) -> Any:
        return self._output_type

    async def start(self) -> None:
        await self.hold_async("before")
        if self.args_edited:
            setattr(self.node, _INPUTS[self.name], self.args[_INPUTS[self.name]])

    async def finish(self, following: Any) -> Any:
        """Returns what follows, which is the end with another output if the user edited that."""
        if not isinstance(following, End) or isinstance(following.data.output, DeferredToolRequests):
            self._note_output_retries(following)
            await self.leave_for(type(following).__name__)
            return following
        output = following.data.output
        self.refusals, self._output_type = _ONLY_ONCE, str if isinstance(output, str) else Any
        await self.hold_async(self.succeed(output))
        self.end()
        return following if self.result is output else End(replace(following.data, output=self.result))

    async def leave_for(self, following: str) -> None:
        await self.hold_async(self.succeed({"next": following}))
        self.end()

    @shielded
    def _note_output_retries(self, following: Any) -> None:
        """A rejected output is no call, so it would only show as one more turn of the loop."""
        if self.name == diagram.PROMPT or not hasattr(following, "request"):
            return
        tools = self.record.tools
        for part in following.request.parts:
            tool = tools.get(part.tool_name) if getattr(part, "outcome", None) == "retried" else None
            if part.part_kind == "retry-feedback" or (tool is not None and tool.tool_def.kind == "output"):
                Moment(self).emit("output retry", part.content)

    @contextlib.asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        with self.ending_on_error(), self.inside():
            try:
                yield
            except Exception as error:
                if self.frame.ended is None:
                    await self.hold_async(self.fail(error))
                raise


@shielded
def _new_step(record: AgentRecord, node: Any) -> NodeStep:
    if record.step is not None:
        record.step.end()  # A hook or the program may route on without running a node that it streamed.
    record.step = NodeStep(record, node)
    record.step.begin()
    return record.step


async def _enter(node: Any, ctx: Any) -> NodeStep | None:
    record = record_of(ctx.state)
    if record is None:
        return None
    if record.step is not None and record.step.node is node and record.step.frame.ended is None:
        return record.step
    step = _new_step(record, node)
    if step is not None:
        with step.ending_on_error():
            await step.start()
    return step


def _running(original: Any) -> Any:
    async def run(self: Any, ctx: Any, *rest: Any, **options: Any) -> Any:
        step = await _enter(self, ctx)
        if step is None:
            return await original(self, ctx, *rest, **options)
        async with step.working():
            following = await original(self, ctx, *rest, **options)
        return await step.finish(following)

    return run


def _streaming(original: Any) -> Any:
    @contextlib.asynccontextmanager
    async def stream(self: Any, ctx: Any, *rest: Any, **options: Any) -> AsyncIterator[Any]:
        # Past `__aenter__`. Nothing else tells this before a structured reply's stream is opened.
        is_for_run_stream = sys._getframe(2).f_code.co_qualname == "AbstractAgent.run_stream"
        step = await _enter(self, ctx)
        is_outermost = step is not None and step.session.open_call() is not step
        if step is not None:
            step.is_for_run_stream |= is_for_run_stream
        async with (
            step.working() if step and is_outermost else contextlib.nullcontext(),
            original(self, ctx, *rest, **options) as events,
        ):
            yield events

    return stream


def _committing(original: Any) -> Any:
    """`run_stream` sets its result while the request that streamed it is still open."""

    async def run(self: Any, ctx: Any, *rest: Any, **options: Any) -> Any:
        record = record_of(ctx.state)
        if record is not None and record.step is not None and record.step.frame.ended is None:
            record.has_committed = True
            if record.request is not None:
                await record.request.conclude()
            await record.step.leave_for(diagram.END)
        return await original(self, ctx, *rest, **options)

    return run


async def reach_end(record: AgentRecord) -> None:
    """Visits `End`, unless the program left early or the run waits for deferred tools."""
    result = record.agent_run.result if record.agent_run is not None else None
    if result is None or isinstance(result.output, DeferredToolRequests):
        return
    record.has_committed, record.warning = True, record.outer_warning
    record.set_result(result.output)
    end = AgentCall(record, "step", diagram.END, {}, record)
    end.refusals = _ENDED

    async def output() -> Any:
        return result.output

    await end.run_async(output)
