"""The diagram: the agents that handoffs can reach, and their tools."""

from collections.abc import Iterable, Iterator
from typing import Any

from agents.agent import Agent
from agents.tool import ApplyPatchTool, ComputerTool, CustomTool, FunctionTool, LocalShellTool, ShellTool, Tool

from agent_hook.kit import Edge, Graph, Node

_RUN_IN_THIS_PROCESS = (FunctionTool, CustomTool, ShellTool, LocalShellTool, ApplyPatchTool, ComputerTool)


def reachable(start: Agent[Any], *, through_tools: bool = False) -> list[Agent[Any]]:
    agents, seen = [start], {id(start)}
    for agent in agents:
        targets = [target for _, target in _handoffs(agent)]
        for target in targets + [_agent_behind(tool) for tool in agent.tools if through_tools]:
            if target is not None and id(target) not in seen:
                seen.add(id(target))
                agents.append(target)
    return agents


def read_graph(start: Agent[Any], *, is_initial: bool) -> Graph:
    nodes, edges = [], []
    for agent in reachable(start):
        is_first = is_initial and agent.name == start.name
        nodes.append(Node(id=agent.name, name=agent.name, initial=is_first, dynamic=True))  # It may end the run.
        edges += [Edge(source=agent.name, target=name, event="handoff") for name, _ in _handoffs(agent)]
        tools = read_tools(agent.name, agent.tools)
        nodes += tools.nodes
        edges += tools.edges
    return Graph(nodes=list(dict.fromkeys(nodes)), edges=list(dict.fromkeys(edges)))


def read_tools(agent_name: str, tools: Iterable[Tool]) -> Graph:
    nodes, edges = [], []
    for tool in tools:
        if isinstance(tool, _RUN_IN_THIS_PROCESS):
            node = Node(id=f"tool:{tool.name}", name=tool.name, kind="tool")
            nodes.append(node)
            edges.append(Edge(source=agent_name, target=node.id))
            if (delegate := _agent_behind(tool)) is not None:
                nodes.append(Node(id=f"run:{delegate.name}", name=delegate.name, kind="run"))
                edges.append(Edge(source=node.id, target=nodes[-1].id))
    return Graph(nodes=nodes, edges=edges)


def _handoffs(agent: Agent[Any]) -> Iterator[tuple[str, Agent[Any] | None]]:
    """The name of each target, and the agent where it is known before the handoff is taken."""
    for entry in agent.handoffs:
        if hasattr(entry, "agent_name"):
            reference = getattr(entry, "_agent_ref", None)
            yield entry.agent_name, reference and reference()
        elif hasattr(entry, "handoffs"):
            yield entry.name, entry


def _agent_behind(tool: Tool) -> Agent[Any] | None:
    return getattr(tool, "_agent_instance", None)
