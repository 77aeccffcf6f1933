"""The agent's fixed loop, the ways out of it, and the tools and other agents that hang from it."""

from collections.abc import Collection

from agent_hook.protocol.events import Edge, Graph, Node

STEP, STALLED, FINISHED = "step", "stalled", "finished"
_STOP_REASONS = (FINISHED, "max_steps_reached", "error")


def loop() -> Graph:
    ways = [(STEP, STEP), (STEP, STALLED), (STALLED, FINISHED), *((STEP, reason) for reason in _STOP_REASONS)]
    return Graph(
        nodes=[
            Node(id=name, name=name, initial=name == STEP, final=name in _STOP_REASONS)
            for name in (STEP, STALLED, *_STOP_REASONS)
        ],
        edges=[Edge(source=source, target=target) for source, target in ways],
    )


def with_tools(graph: Graph, names: Collection[str]) -> Graph:
    return Graph(
        nodes=graph.nodes + [Node(id=f"tool:{name}", name=name, kind="tool") for name in names],
        edges=graph.edges + [Edge(source=STEP, target=f"tool:{name}") for name in names],
    )


def delegation(tool: str, agent: str) -> Graph:
    return Graph(
        nodes=[Node(id=f"run:{agent}", name=agent, kind="run")],
        edges=[Edge(source=f"tool:{tool}", target=f"run:{agent}")],
    )
