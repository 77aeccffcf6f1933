"""Ends a graph's holds on Ctrl-C. LangGraph's executor would otherwise go on waiting for its held nodes."""

from typing import Any

from agent_hook import kit
from agent_hook.adapters.langgraph.invocation import current_invocation
from agent_hook.adapters.langgraph.seams import adapter

_EXECUTOR = "langgraph.pregel._executor:BackgroundExecutor"


@adapter.patch(_EXECUTOR, "__exit__", without="end parallel holds on one Ctrl-C", still_holds=True)
def _watch_exit(original: Any) -> Any:
    def leave(pool: object, cls: object, error: BaseException | None, traceback: object) -> Any:
        if isinstance(error, KeyboardInterrupt):
            _abort_waiting_run()
        return original(pool, cls, error, traceback)

    return leave


@kit.fails_open
def _abort_waiting_run() -> None:
    invocation = current_invocation.get()
    if invocation is not None and invocation.run.is_waiting:
        invocation.run.abort("Ctrl-C")
