"""LangChain's completion models are left to the wire. The user is told of one that the wire does not see."""

import inspect
from typing import Any

from langchain_core.callbacks import AsyncCallbackManager, CallbackManager

from agent_hook import kit
from agent_hook.adapters.langgraph.seams import adapter
from agent_hook.kit import unseen


@kit.fails_open
def _watch(managers: list[Any], serialized: Any = None, *_: Any, **__: Any) -> None:
    if not managers or kit.current() is None or any(call.kind == "model" for call in kit.around()):
        return
    turn, end = unseen.ModelTurn(), managers[0].on_llm_end
    name = (serialized or {}).get("name", "a completion call")

    def on_llm_end(*args: Any, **options: Any) -> Any:
        turn.answered(name)
        return end(*args, **options)

    managers[0].on_llm_end = on_llm_end


def _starting(original: Any) -> Any:
    def start(manager: Any, *args: Any, **options: Any) -> Any:
        _watch(managers := original(manager, *args, **options), *args, **options)
        return managers

    async def start_async(manager: Any, *args: Any, **options: Any) -> Any:
        _watch(managers := await original(manager, *args, **options), *args, **options)
        return managers

    return start_async if inspect.iscoroutinefunction(original) else start


for _kind in (CallbackManager, AsyncCallbackManager):  # Chat models call `on_chat_model_start` instead.
    adapter.patch(_kind, "on_llm_start", without="warn of a completion model", still_holds=True)(_starting)
