"""Keeps a replay from LangGraph's savers, stores and caches in SQLite and Postgres, whether or not its adapter loads.

A program may use them before it imports a graph, with no `langgraph` at all, or with a version that has no adapter.
"""

import contextlib
import importlib
import sys
from typing import Any

from langgraph.store.base import BaseStore, PutOp
from langgraph.store.memory import InMemoryStore

from agent_hook.kit import recorded, stored

_WRITES = {
    "langgraph.checkpoint.base:BaseCheckpointSaver": ("put", "put_writes", "delete_thread"),
    "langgraph.store.base:BaseStore": ("put", "delete"),
    "langgraph.cache.base:BaseCache": ("set", "clear"),
}


def _guarding_puts(store: Any, name: str, batch: Any) -> Any:
    """A store's reads go through `batch` too, so it is guarded only for the operations that write."""
    if recorded.beginning() is None or isinstance(store, InMemoryStore):
        return batch

    def choose(ops: Any) -> Any:
        ops = list(ops)
        writes = any(isinstance(each, PutOp) for each in ops)
        return (stored.guarded(store, name, batch) if writes else batch)(ops)

    return choose


with contextlib.suppress(ImportError):
    importlib.import_module("langgraph.pregel")  # This brings in the adapter, which gives a replay copies.

if "agent_hook.adapters.langgraph.storage" not in sys.modules:
    stored.Guard(
        {base: [*names, *(f"a{name}" for name in names)] for base, names in _WRITES.items()}
    ).apply_where_found()
    stored.divert(BaseStore, _guarding_puts, ("batch", "abatch"))
