"""A flow is a run with a state, and each of its methods is a step."""

import asyncio
import functools
import logging
import operator
from typing import Any

from crewai.flow.runtime import Flow
from crewai.flow.visualization import builder

from agent_hook import kit
from agent_hook.adapters.crewai.adapter import adapter
from agent_hook.kit import unseen
from agent_hook.kit.endings import ending_at_leaves
from agent_hook.kit.keyed_states import write_keys
from agent_hook.kit.values import Json, Path

_FIXED = dict.fromkeys(("set args", "retry"), "a flow keeps what its methods have done; change one of them instead")


@adapter.wrap("crewai.flow.runtime:Flow", "kickoff_async", "resume_async")
def _flow(flow: Any, *args: Any, **options: Any) -> kit.Run | None:
    if flow.is_crewai_internal or flow.stream:  # An agent's own loop is a flow, and a stream kicks its flow off again.
        return None

    def state() -> dict[str, Any]:
        """Without the id, which differs in every run."""
        return {key: value for key, value in dict(flow.state).items() if key != "id"}

    def write_state(path: Path, value: Json, _: kit.CallView) -> None:
        live = flow.state
        if isinstance(live, dict):
            write_keys(state(), path, value, functools.partial(operator.setitem, live), live.pop)
        else:
            write_keys(state(), path, value, functools.partial(setattr, live))

    return kit.Run(
        flow.name or type(flow).__name__,
        {"inputs": args[0] if args else options.get("inputs")},
        graph=_diagram_of(flow),
        state=state,
        write_state=write_state,
        refuses=_FIXED,
    )


@kit.fails_open
def _diagram_of(flow: Any) -> kit.Graph:
    logger, silence = logging.getLogger(builder.__name__), lambda _: False
    logger.addFilter(silence)  # It warns of each router whose events it cannot infer.
    try:
        structure = builder.build_flow_structure(flow)
    finally:
        logger.removeFilter(silence)
    return ending_at_leaves(
        nodes=[
            kit.Node(id=name, name=name, initial=name in structure["start_methods"], dynamic="is_router" in node)
            for name, node in structure["nodes"].items()
        ],
        edges=[
            kit.Edge(source=each["source"], target=each["target"], event=each.get("router_event"))
            for each in structure["edges"]
        ],
    )


@adapter.patch(Flow, "_execute_method", without="see a flow's methods")
def _executing(original: Any) -> Any:
    async def execute(self: Any, name: str, method: Any, /, *args: Any, **options: Any) -> Any:
        return await original(
            self, name, method if self.is_crewai_internal else _as_step(name, method), *args, **options
        )

    return execute


@adapter.patch(Flow, "_run_human_feedback_step", without="warn of `@human_feedback`", still_holds=True)
def _asking(original: Any) -> Any:
    async def ask(*args: Any, **options: Any) -> Any:
        unseen.tell_unheld("interrupt", "a flow's @human_feedback, which asks as it does without agdbg")
        return await original(*args, **options)

    return ask


def _as_step(name: str, method: Any) -> Any:
    def prepare(args: tuple[Any, ...]) -> kit.Handle | None:
        return kit.prepare(lambda: kit.Step(str(name), dict(zip(["input"], args, strict=False)), function=method))

    def step(*args: Any, **options: Any) -> Any:
        call = prepare(args)
        return call.call(lambda new: method(*new.values(), *args[1:], **options)) if call else method(*args, **options)

    async def async_step(*args: Any, **options: Any) -> Any:
        if (call := prepare(args)) is None:
            return await method(*args, **options)
        return await call.acall(lambda new: method(*new.values(), *args[1:], **options))

    return async_step if asyncio.iscoroutinefunction(method) else step
