"""The adapter itself, and the names inside LangGraph that it relies on."""

import sys
from typing import Any, Final

from agent_hook import kit

adapter = kit.Adapter("LangGraph", distribution="langgraph", tested=">=1.2.15,<2", falls_back=True)

STATE_WORDS = ("set state", "say")
"""The console words that need a seam for the state."""

CONFIGURABLE: Final = "configurable"
INTERRUPT = "__interrupt__"
RESUME = "__resume__"
TASK_ID = "__pregel_task_id"
SCRATCHPAD = "__pregel_scratchpad"
RESUMING = "__pregel_resuming"
READ = "__pregel_read"
WRITE = "__pregel_send"
SENDS = "__pregel_tasks"
RUNTIME = "__pregel_runtime"
NAMESPACE = "checkpoint_ns"
PULL = "__pregel_pull"
BY_HAND = "__agdbg_by_hand"


def internal(name: str) -> Any:
    """A private module of `langgraph.pregel`. Use it only once `adapter.require` has found it."""
    return sys.modules[f"langgraph.pregel.{name}"]
