"""Keeps a replay from LangGraph's savers and stores for SQLite and Postgres, whether or not its adapter loads.

A program may use them before it imports a graph, with no `langgraph` at all, or with a version that has no adapter.
"""

import contextlib
import importlib
import sys

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.store.base import BaseStore

from agent_hook.kit import stored

with contextlib.suppress(ImportError):
    importlib.import_module("langgraph.pregel")  # This brings in the adapter, which gives a replay copies.

if "agent_hook.adapters.langgraph.storage" not in sys.modules:
    stored.guard(BaseCheckpointSaver, "put", "aput", "put_writes", "aput_writes", "delete_thread", "adelete_thread")
    stored.guard(BaseStore, "put", "aput", "delete", "adelete")
