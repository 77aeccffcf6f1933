"""The agent's fixed loop."""

from agent_hook.kit import Edge, Graph, Node

PROMPT, REQUEST, TOOLS, END = "UserPromptNode", "ModelRequestNode", "CallToolsNode", "End"


def loop() -> Graph:
    names = (PROMPT, REQUEST, TOOLS, END)
    ways = ((PROMPT, REQUEST), (REQUEST, TOOLS), (TOOLS, REQUEST), (TOOLS, END))
    return Graph(
        nodes=[Node(id=name, name=name, initial=name == PROMPT, final=name == END) for name in names],
        edges=[Edge(source=source, target=target) for source, target in ways],
    )
