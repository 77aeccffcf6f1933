"""Lets Ctrl-C through LangGraph's executor, which waits for its nodes, held or not, before it shuts its pool down."""

from typing import Any

from agent_hook import switch
from agent_hook.adapters.abilities import patch
from agent_hook.adapters.langgraph.seams import ABILITIES, internal
from agent_hook.shield import shielded


def install() -> None:
    if ABILITIES.require(internal("_executor"), "BackgroundExecutor", without="end parallel holds on one Ctrl-C"):
        patch(internal("_executor").BackgroundExecutor, "__exit__")(_watch_exit)


def _watch_exit(original: Any) -> Any:
    def leave(pool: Any, cls: Any, error: BaseException | None, traceback: Any) -> Any:
        if isinstance(error, KeyboardInterrupt):
            _abort_held_runs()
        return original(pool, cls, error, traceback)

    return leave


@shielded
def _abort_held_runs() -> None:
    if session := switch.started_session():
        session.gate.abort_held_runs("Ctrl-C")
