"""What the adapter knows of one call of `Runner.run_async`: its session, its diagram, and the user's edits."""

import itertools
from typing import Any

from google.adk.agents import LlmAgent, LoopAgent, SequentialAgent

from agent_hook import kit
from agent_hook.kit.endings import ending_at_leaves
from agent_hook.kit.keyed_states import write_keys
from agent_hook.kit.unseen import ModelTurn
from agent_hook.kit.values import Json, Path


class Invocation:
    """The owner of a run."""

    def __init__(self) -> None:
        self.session: Any = None
        self.unsaved: dict[str, Any] = {}
        """Edits of the state that still need an event to carry them to the session service."""
        self.approved_args: dict[str, dict[str, Any]] = {}
        """From `send approve` with other arguments, by the id of the function call."""
        self.turns: dict[str, ModelTurn] = {}
        """Those that await their model, by agent."""
        self._drawn: set[tuple[str, str]] = set()

    def write_state(self, path: Path, value: Json, call: kit.CallView) -> None:
        tool_context = getattr(call.owner, "tool_context", None)

        def put(key: str, member: Any) -> None:
            if tool_context is not None and tool_context.session is self.session:
                tool_context.state[key] = member
            else:
                self.session.state[key] = self.unsaved[key] = member

        write_keys(self.session.state, path, value, put)

    def save_edits_with(self, event: Any) -> None:
        while self.unsaved and not event.partial:
            event.actions.state_delta.setdefault(*self.unsaved.popitem())

    def draw_tools(self, run: kit.RunHandle, agent: str, names: list[str]) -> None:
        """The edges between agents already stand for `transfer_to_agent`."""
        new = [name for name in names if (agent, name) not in self._drawn and name != "transfer_to_agent"]
        self._drawn.update((agent, name) for name in new)
        if new:
            nodes = [kit.Node(id=f"tool:{name}", name=name, kind="tool") for name in new]
            run.declare(kit.Graph(nodes=nodes, edges=[kit.Edge(source=agent, target=node.id) for node in nodes]))


def diagram_of(root: Any) -> kit.Graph:
    nodes: dict[str, kit.Node] = {}
    edges: list[kit.Edge] = []
    waiting = [root]
    while waiting:
        node = waiting.pop(0)
        if node.name not in nodes:
            is_in_loop = isinstance(getattr(node, "parent_agent", None), LoopAgent)
            nodes[node.name] = kit.Node(id=node.name, name=node.name, initial=node is root, dynamic=is_in_loop)
            for source, target, event in _links_in(node):
                edges.append(kit.Edge(source=source.name, target=target.name, event=event))
                waiting.append(target)
    return ending_at_leaves(nodes.values(), edges)


def _links_in(node: Any) -> list[tuple[Any, Any, str | None]]:
    if workflow := getattr(node, "graph", None):
        return [
            (node if each.from_node.name == "__START__" else each.from_node, each.to_node, _label(each.route))
            for each in workflow.edges
        ]
    children = list(getattr(node, "sub_agents", ()))
    if isinstance(node, SequentialAgent | LoopAgent):
        again = children[:1] if isinstance(node, LoopAgent) else []
        return [(source, target, None) for source, target in itertools.pairwise([node, *children, *again])]
    return [(node, child, "transfer" if isinstance(node, LlmAgent) else None) for child in children]


def _label(route: Any) -> str | None:
    return None if route is None else str(route)
