"""An agent, a graph or a swarm is a run. In a graph or a swarm, each node is a step around its agent's run."""

import contextlib
import functools
import weakref
from collections.abc import AsyncGenerator
from typing import Any

from strands import Agent
from strands.hooks import AfterInvocationEvent, AfterModelCallEvent, BeforeModelCallEvent
from strands.middleware import ExecuteToolStage
from strands.multiagent.graph import Graph
from strands.multiagent.swarm import Swarm

from agent_hook import kit
from agent_hook.adapters.strands import tools
from agent_hook.adapters.strands.adapter import adapter
from agent_hook.kit import clocks, unseen
from agent_hook.kit.endings import ending_at_leaves
from agent_hook.kit.keyed_states import write_keys
from agent_hook.kit.spans import spanning
from agent_hook.kit.values import Json, Path

_extended: weakref.WeakSet[Any] = weakref.WeakSet()


class _Running:
    """The owner of a run."""

    def __init__(self, executor: Any) -> None:
        self.executor = executor
        self.turn: unseen.ModelTurn | None = None
        self.diagram = kit.LoopDiagram(kit.Graph(nodes=[_agent_node(executor)]), "agent")


def _agent_node(executor: Any) -> kit.Node:
    return kit.Node(id="agent", name=_name_of(executor), kind="run", initial=True)


def _name_of(executor: Any) -> str:
    return str(executor.name if isinstance(executor, Agent) else type(executor).__name__.lower())


@kit.shielded
def _extend(agent: Any) -> None:
    if agent not in _extended:
        agent.add_middleware(ExecuteToolStage, tools.execute)
        agent.add_hook(_offer_tools, BeforeModelCallEvent)
        agent.add_hook(_check_turn, AfterModelCallEvent)
        agent.add_hook(_hold_interrupts, AfterInvocationEvent)
        _extended.add(agent)


@adapter.patch(Agent, "__init__", without="see its tool calls")
def _constructing(original: Any) -> Any:
    def construct(self: Any, *args: Any, **options: Any) -> None:
        original(self, *args, **options)
        _extend(self)  # Here as well as at a run, because `agent.tool.NAME()` calls a tool outside any.

    return construct


def _streaming(original: Any) -> Any:
    async def stream_async(self: Any, *args: Any, **options: Any) -> AsyncGenerator[Any, None]:
        prompt = args[0] if args else options.get("prompt", options.get("task"))
        step = kit.prepare(lambda: _describe_node(self))
        run = kit.prepare(lambda: _describe_run(self, prompt), step)
        events = spanning(step, spanning(run, original(self, *args, **options), _result_in), _result_in)
        with contextlib.ExitStack() as stack:
            if run is not None and not isinstance(self, Agent):
                stack.enter_context(clocks.counting_holds(run, functools.partial(_postpone_deadline, self)))
            async with contextlib.aclosing(events):
                async for event in events:
                    if run is not None and not isinstance(self, Agent) and _is_interrupted(event):
                        with run.inside():
                            unseen.tell_unheld("interrupt", f"the {run.name} itself, so the program gets its interrupt")
                    yield event

    return stream_async


def _postpone_deadline(team: Any, seconds: float) -> None:
    """Strands measures `execution_timeout` from this time."""
    team.state.start_time += seconds


def _result_in(event: dict[str, Any]) -> str | None:
    result = event.get("result")
    return None if result is None else str(getattr(getattr(result, "status", None), "value", result)).strip()


def _is_interrupted(event: dict[str, Any]) -> bool:
    return bool(getattr(event.get("result"), "interrupts", None))


def _describe_node(executor: Any) -> kit.Step | None:
    around = kit.current()
    team = around.owner.executor if around and isinstance(around.owner, _Running) else None
    nodes = team.nodes if isinstance(team, Graph | Swarm) else {}
    return next((kit.Step(name) for name, node in nodes.items() if node.executor is executor), None)


def _describe_run(executor: Any, prompt: Any) -> kit.Run:
    run = kit.Run(_name_of(executor), {"prompt": prompt}, owner=_Running(executor), implies_state=False)
    if not isinstance(executor, Agent):
        run.graph = _diagram_of(executor)
        return run

    def write_state(path: Path, value: Json, _: kit.CallView) -> None:
        write_keys(executor.state.get(), path, value, executor.state.set, executor.state.delete)

    _extend(executor)
    run.state, run.write_state = lambda: executor.state.get(), write_state
    return run


def _diagram_of(team: Any) -> kit.Graph:
    if isinstance(team, Swarm):
        first = team.entry_point.name if team.entry_point else next(iter(team.nodes), None)
        return kit.Graph(
            nodes=[kit.Node(id=name, name=name, initial=name == first, dynamic=True) for name in team.nodes]
        )
    entries = {node.node_id for node in team.entry_points}
    edges = [
        kit.Edge(source=each.from_node.node_id, target=each.to_node.node_id, guard=_name_or_none(each.condition))
        for each in team.edges
    ]
    return ending_at_leaves(
        nodes=[kit.Node(id=name, name=name, initial=name in entries) for name in team.nodes],
        edges=sorted(edges, key=lambda edge: (edge.source, edge.target)),
    )


def _name_or_none(condition: Any) -> str | None:
    return None if condition is None else getattr(condition, "__name__", "condition")


def _run_of(agent: Any) -> kit.Handle | None:
    found = kit.enclosing(_Running)
    return found if found is not None and found.owner.executor is agent else None


@kit.shielded
def _offer_tools(event: Any) -> None:
    """Before each request, since tools come and go during a run."""
    if (found := _run_of(event.agent)) is not None:
        registry = event.agent.tool_registry
        offered = {**registry.registry, **registry.dynamic_tools}
        found.run.offer_tools([tools.listing(name, tool) for name, tool in offered.items()])
        found.owner.diagram.draw_tools(found.run, offered)
        found.owner.turn = unseen.ModelTurn()


@kit.fails_open
def _check_turn(event: Any) -> None:
    if (found := _run_of(event.agent)) is not None and found.owner.turn and event.stop_response is not None:
        found.owner.turn.answered(found.name)


async def _hold_interrupts(event: Any) -> None:
    run, result = _run_of(event.agent), event.result
    if run is None or result is None or result.stop_reason != "interrupt" or event.resume is not None:
        return
    questions = [
        kit.Interrupt({"resume": Any}, each.reason, name=each.name, check=_has_a_value) for each in result.interrupts
    ]
    answers = await run.ask(*questions, as_one=True)
    responses = [
        {"interruptResponse": {"interruptId": each.id, "response": answer.data}}
        for each, answer in zip(result.interrupts, answers, strict=True)
        if answer is not None
    ]
    event.resume = responses or None


def _has_a_value(event: kit.Event) -> None:
    if event.data is None:
        raise kit.Refused('Strands needs a response that is not null, as in `send resume "yes"`')


for _kind in (Agent, Graph, Swarm):
    adapter.patch(_kind, "stream_async", without="see its runs")(_streaming)
for _module in ("strands.multiagent.graph", "strands.multiagent.swarm"):
    adapter.replace(_module, "asyncio", clocks.ASYNCIO, without="stop a node's timeout in a hold", still_holds=True)
