"""The agent's fixed loop, and the tools and other agents that hang from it."""

from collections.abc import Collection

from agent_hook.protocol.events import Edge, Graph, Node

PROMPT, REQUEST, TOOLS, END = "UserPromptNode", "ModelRequestNode", "CallToolsNode", "End"


def loop() -> Graph:
    names = (PROMPT, REQUEST, TOOLS, END)
    ways = ((PROMPT, REQUEST), (REQUEST, TOOLS), (TOOLS, REQUEST), (TOOLS, END))
    return Graph(
        nodes=[Node(id=name, name=name, initial=name == PROMPT, final=name == END) for name in names],
        edges=[Edge(source=source, target=target) for source, target in ways],
    )


def tools(names: Collection[str]) -> Graph:
    return Graph(
        nodes=[Node(id=f"tool:{name}", name=name, kind="tool") for name in names],
        edges=[Edge(source=TOOLS, target=f"tool:{name}") for name in names],
    )


def delegation(tool: str, agent: str) -> Graph:
    return Graph(
        nodes=[Node(id=f"run:{agent}", name=agent, kind="run")],
        edges=[Edge(source=f"tool:{tool}", target=f"run:{agent}")],
    )
