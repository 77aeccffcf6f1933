"""A server's question to the user, as an idle run.

Under `break interrupt` the user answers it with `send`. Otherwise the run is idle while the program's callback does.
"""

import inspect
from typing import Any

from mcp import types

from agent_hook import kit
from agent_hook.adapters.mcp.adapter import adapter
from agent_hook.adapters.mcp.calls import connection_of
from agent_hook.adapters.mcp.results import on_the_wire

_CALLBACK = "elicitation_callback"


@adapter.patch("mcp.client.session:ClientSession", "__init__", without="show a server's questions", still_holds=True)
def _follow_questions(initialize: Any) -> Any:
    signature = inspect.signature(initialize)

    def initialize_and_follow(*args: Any, **kwargs: Any) -> None:
        bound = signature.bind(*args, **kwargs)
        # Without a callback the client tells the server that it cannot ask, and that must stay so.
        if bound.arguments.get(_CALLBACK) is not None:
            bound.arguments[_CALLBACK] = _followed(bound.arguments[_CALLBACK], connection_of(args[0]).open_calls)
        initialize(*bound.args, **bound.kwargs)

    return initialize_and_follow


def _followed(callback: Any, open_calls: list[kit.Handle]) -> Any:
    async def answer(context: Any, params: Any) -> Any:
        found = _question(params, open_calls) if kit.is_on() else None
        if found is None:
            return await callback(context, params)
        call, question = found
        [event] = await call.ask(question)
        if event is not None:
            return types.ElicitResult.model_validate({"action": event.type, "content": event.data})
        idle = kit.park(call.run, question, EOFError("the server's question was never answered"), lambda error: None)
        idle.add(question, at=call)
        try:
            result = await callback(context, params)
            _record_answer(idle, question, result)
            return result
        finally:
            idle.close()

    return answer


@kit.shielded
def _question(params: Any, open_calls: list[kit.Handle]) -> tuple[kit.Handle, kit.Interrupt] | None:
    """A question that a server asks in the middle of a call arrives on the session's own task, outside the call."""
    call = open_calls[-1] if open_calls else kit.current()
    if call is None:
        return None
    asked = on_the_wire(params)
    prompt = {"message": asked["message"], "url": asked["url"]} if "url" in asked else asked["message"]
    return call, kit.Interrupt({"accept": asked.get("requestedSchema"), "decline": None, "cancel": None}, prompt)


@kit.fails_open
def _record_answer(idle: kit.Parked, question: kit.Interrupt, result: Any) -> None:
    if isinstance(result, types.ElicitResult):
        idle.settle(question, kit.Event(result.action, result.content))
