"""The agent's fixed loop, and the ways out of it."""

from agent_hook.kit import Edge, Graph, Node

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
