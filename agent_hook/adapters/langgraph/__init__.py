"""LangGraph and LangChain's `create_agent`: graphs as runs, nodes as steps, and the models and tools they call."""

from agent_hook.adapters.langgraph.seams import ABILITIES

__all__ = ["ABILITIES", "install"]


def install() -> None:
    from agent_hook.adapters.langgraph import asking, models, nodes, pools, storage, streaming, timeouts, tools

    for part in (storage, streaming, nodes, asking, timeouts, pools, models, tools):
        part.install()
