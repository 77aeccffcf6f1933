"""Lets Ctrl-C through LangGraph's thread pools, which on the way out wait for their work, held or not."""

from typing import Any

from langchain_core.runnables.config import ContextThreadPoolExecutor

from agent_hook import switch
from agent_hook.adapters.abilities import patch
from agent_hook.adapters.langgraph.seams import ABILITIES, internal
from agent_hook.shield import shielded


def install() -> None:
    patch(ContextThreadPoolExecutor, "__exit__")(_watch_exit)
    if ABILITIES.require(internal("_executor"), "BackgroundExecutor", without="end parallel holds on one Ctrl-C"):
        patch(internal("_executor").BackgroundExecutor, "__exit__")(_watch_exit)


def _watch_exit(original: Any) -> Any:
    def leave(pool: Any, cls: Any, error: BaseException | None, traceback: Any) -> Any:
        if isinstance(error, KeyboardInterrupt):
            _abort_if_held()
        return original(pool, cls, error, traceback)

    return leave


@shielded
def _abort_if_held() -> None:
    session = switch.started_session()
    call = session.open_call() if session else None
    if session is not None and call is not None:
        with session.gate.lock:
            if any(held.stop.frame.root is call.frame.root for held in session.gate.control.holds.values()):
                session.gate.abort(call.frame, "Ctrl-C")
