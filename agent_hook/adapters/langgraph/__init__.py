"""LangGraph and LangChain: graphs as runs, nodes as steps, and the models and tools that they call.

Importing this package patches the framework. Each call of a graph passes through `streaming.py`, which makes an
`Invocation` of it (`invocation.py`). A subgraph is a further invocation in the same run. From there:

    nodes.py, routers.py       stand in each task's sequence for the program's own code
    models.py, tools.py        enter LangChain; `model_call.py` and `tool_call.py` describe those calls
    completions.py             says when a completion model is out of sight
    graph_run.py               describes the run, and edits its state through `state_edits.py` and `channels.py`
    in_place.py, asking.py     answer an interrupt inside the program's call, under `break interrupt`
    threads.py                 parks the interrupts that the program gets, and resumes them on a late `send`
    storage/                   gives a replay copies of the checkpointer, the store and the cache
    by_hand/                   starts a graph, and loads its saved threads, under `agdbg run FILE.py:GRAPH`

LangGraph has no public way to edit a running graph's state or to stand around a node, so those seams are private.
`seams.py` has their names.
"""

from agent_hook.adapters.langgraph import seams  # noqa: F401

# isort: split
# `seams` comes first, so that a failure to import the others can name the supported versions.
from agent_hook.adapters.langgraph import (  # noqa: F401
    completions,
    ctrl_c,
    models,
    nodes,
    starting,
    storage,
    streaming,
    timeouts,
    tools,
)
