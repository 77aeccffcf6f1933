"""Says that `start` can run a graph, without loading what that takes."""

from typing import Any

from agent_hook import kit
from agent_hook.adapters.langgraph.seams import adapter


@adapter.starts("langgraph.pregel:Pregel", "langgraph.graph.state:StateGraph")
def _graph(graph: Any, *, checkpoints: str | None, loop: Any, is_async: bool, **_: Any) -> "kit.Startable":
    from agent_hook.adapters.langgraph.by_hand.graphs import startable

    return startable(graph if hasattr(graph, "invoke") else graph.compile(), checkpoints, loop, is_async)
