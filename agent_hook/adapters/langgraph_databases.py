"""Keeps a replay from LangGraph's savers and stores for SQLite and Postgres, whether or not its adapter loads.

A program may use them before it imports a graph, with no `langgraph` at all, or with a version that has no adapter.
"""

import contextlib
import importlib
import sys

from agent_hook.kit import stored

_WRITES = {
    "langgraph.checkpoint.base:BaseCheckpointSaver": ("put", "put_writes", "delete_thread"),
    "langgraph.store.base:BaseStore": ("put", "delete"),
}

with contextlib.suppress(ImportError):
    importlib.import_module("langgraph.pregel")  # This brings in the adapter, which gives a replay copies.

if "agent_hook.adapters.langgraph.storage" not in sys.modules:
    stored.Guard({base: [*names, *(f"a{name}" for name in names)] for base, names in _WRITES.items()}).apply()
