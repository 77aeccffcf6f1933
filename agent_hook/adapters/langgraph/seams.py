"""What this adapter can do, and the names inside LangGraph that it relies on."""

import sys
from types import ModuleType
from typing import Any, Final

from agent_hook.adapters.abilities import Abilities

ABILITIES = Abilities(
    name="LangGraph",
    diagram="its graph, subgraphs included",
    hold="node, model, tool",
    edit="state (saved, and routing follows), arguments, results, replies; `say`",
    resume="`interrupt()`, parallel and nested; static interrupts; the approval middleware",
)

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


def internal(path: str) -> Any:
    """A private module of `langgraph.pregel`, or an empty one that fails every seam check."""
    name = f"langgraph.pregel.{path}"
    return sys.modules.get(name) or ModuleType(name)
