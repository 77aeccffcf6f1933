"""The nodes of the agent's loop, as steps.

A node works in its `run`, or in its `stream` and then hands over in `run`. Either way it is one step.
"""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from pydantic_ai import CallToolsNode, DeferredToolRequests, ModelRequestNode, UserPromptNode
from pydantic_graph import End, GraphRunContext

from agent_hook import kit
from agent_hook.adapters.pydantic_ai import diagram
from agent_hook.adapters.pydantic_ai.adapter import ADAPTER
from agent_hook.adapters.pydantic_ai.streamed_requests import StreamedRequest
from agent_hook.adapters.pydantic_ai.watched_run import WatchedRun, ending_on_error, run_of

Node = UserPromptNode[Any, Any] | ModelRequestNode[Any, Any] | CallToolsNode[Any, Any]
Context = GraphRunContext[Any, Any]

_INPUTS = {diagram.PROMPT: "user_prompt", diagram.REQUEST: "request", diagram.TOOLS: "model_response"}
_ONLY_ONCE = {"retry": "a node has already changed the history; retry its model call or its tool instead"}
_ROUTES = dict.fromkeys(
    ("return", "set result"), "a node only chooses the next node; change its model call or its tool instead"
)
_HAS_RUN = {"set args": "this node has already run"}
_ENDED = dict.fromkeys(
    ("set args", "set result", "return", "retry"),
    f"the run already has its output; `break state {diagram.TOOLS} after` holds where that can change",
)


def _describe(node: Node) -> kit.Step:
    name = next(cls.__name__ for cls in type(node).__mro__ if cls.__name__ in _INPUTS)
    field = _INPUTS[name]

    def check(edited: dict[str, Any]) -> None:
        if edited.keys() != {field}:
            raise kit.Refused(f"this node takes only {field}")
        if isinstance(node, ModelRequestNode) and edited[field].instructions != node.request.instructions:
            raise kit.Refused("the node writes the instructions itself; at its model call, set args.instructions")

    args = {field: getattr(node, field)}
    return kit.Step(name, args, owner=node, check=check, edits_in_place=True, refuses=_ONLY_ONCE | _ROUTES)


async def _enter(run: WatchedRun, node: Node) -> kit.Handle | None:
    if run.step is not None:
        if run.step.owner is node and not run.step.has_ended:
            return run.step
        run.step.end()  # A hook or the program may route on without running a node that it streamed.
    step = run.step = kit.prepare(lambda: _describe(node), run.handle)
    if step is not None:
        await step.before()
        step.spec.refuses = _ONLY_ONCE | _ROUTES | _HAS_RUN
        if step.args_edited:
            setattr(node, _INPUTS[step.name], step.args[_INPUTS[step.name]])
    return step


@contextlib.asynccontextmanager
async def _working(step: kit.Handle) -> AsyncIterator[None]:
    with ending_on_error(step), step.inside():
        try:
            yield
        except Exception as error:
            if not step.has_ended:
                await step.failed(error)
            raise


@ADAPTER.patch(UserPromptNode, "run", without=f"show or hold at {diagram.PROMPT}")
@ADAPTER.patch(ModelRequestNode, "run", without=f"show or hold at {diagram.REQUEST}")
@ADAPTER.patch(CallToolsNode, "run", without=f"show or hold at {diagram.TOOLS}")
def _running(original: Any) -> Any:
    async def run_node(self: Node, ctx: Context, *rest: Any, **options: Any) -> Any:
        if (run := run_of(ctx.state)) is None or (step := await _enter(run, self)) is None:
            return await original(self, ctx, *rest, **options)
        async with _working(step):
            following = await original(self, ctx, *rest, **options)
        if not isinstance(following, End) or isinstance(following.data.output, DeferredToolRequests):
            if isinstance(following, ModelRequestNode) and step.name != diagram.PROMPT:
                _note_output_retries(run, step, following)
            await step.end_after({"next": type(following).__name__})
            return following
        output = following.data.output
        step.spec.refuses, step.spec.returns = _ONLY_ONCE | _HAS_RUN, str if isinstance(output, str) else Any
        await step.end_after(output)
        return following if step.result is output else End(replace(following.data, output=step.result))

    return run_node


@kit.shielded
def _note_output_retries(run: WatchedRun, step: kit.Handle, following: ModelRequestNode[Any, Any]) -> None:
    """A rejected output is no call, so it would only show as one more turn of the loop."""
    parts: list[Any] = list(following.request.parts)
    for part in parts:
        tool = run.tools.get(part.tool_name) if getattr(part, "outcome", None) == "retried" else None
        if part.part_kind == "retry-feedback" or (tool is not None and tool.tool_def.kind == "output"):
            step.emit("output retry", part.content)


@ADAPTER.patch(ModelRequestNode, "stream", without=f"show or hold at a streamed {diagram.REQUEST}")
@ADAPTER.patch(CallToolsNode, "stream", without=f"show or hold at a streamed {diagram.TOOLS}")
def _streaming(original: Any) -> Any:
    @contextlib.asynccontextmanager
    async def stream(self: Node, ctx: Context, *rest: Any, **options: Any) -> AsyncIterator[Any]:
        step = await _enter(run, self) if (run := run_of(ctx.state)) else None
        async with (
            # A node's `run` may itself call `stream`, and is then already at work in the step.
            _working(step) if step and kit.current() != step else contextlib.nullcontext(),
            original(self, ctx, *rest, **options) as events,
        ):
            yield events

    return stream


@ADAPTER.patch("pydantic_ai._agent_graph:SetFinalResult", "run", without="tell when run_stream has its output")
def _committing(original: Any) -> Any:
    """`run_stream` sets its result while the request that streamed it is still open."""

    async def run_node(self: object, ctx: Context, *rest: Any, **options: Any) -> Any:
        run = run_of(ctx.state)
        if run is not None and run.step is not None and not run.step.has_ended:
            run.has_committed = True
            if isinstance(run.request, StreamedRequest):
                await run.request.conclude()
            await run.step.end_after({"next": diagram.END})
        return await original(self, ctx, *rest, **options)

    return run_node


async def reach_end(run: WatchedRun) -> Any:
    """Visits `End` and returns the output, unless the program left early or the run waits for deferred tools."""
    result = run.agent_run.result if run.agent_run is not None else None
    if result is None or isinstance(result.output, DeferredToolRequests):
        return None
    run.has_committed, run.handle.spec.timeout = True, None
    if (end := kit.prepare(kit.Step(diagram.END, refuses=_ENDED), run.handle)) is not None:
        await end.before()
        await end.end_after(result.output)
    return result.output
