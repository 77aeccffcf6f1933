"""Wraps the two functions through which the SDK asks a model."""

from collections.abc import Mapping
from typing import Any, TypeVar

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.openai_agents import replies
from agent_hook.adapters.openai_agents.model_call import ModelCall
from agent_hook.adapters.openai_agents.replies import Reply
from agent_hook.adapters.openai_agents.requests import Request, can_read_requests_of
from agent_hook.adapters.openai_agents.run import current_run
from agent_hook.adapters.openai_agents.seams import ABILITIES, find
from agent_hook.adapters.openai_agents.streamed_call import StreamedCall
from agent_hook.shield import shielded

_C = TypeVar("_C", bound=ModelCall)


def install() -> None:
    for turn, sender, wrap, without in (
        ("get_new_response", "get_response_with_retry", _wrap_response, "see model calls, or `say`"),
        ("run_single_turn_streamed", "stream_response_with_retry", _wrap_stream, "see streamed model calls, or `say`"),
    ):
        sdk = find("run_internal.run_loop", turn, sender, without=without, loses=("say",))
        if sdk and can_read_requests_of(getattr(sdk, turn)):
            patch(sdk, sender)(wrap)
        elif sdk:
            ABILITIES.lose(f"request that can be read in {turn}", without, ("say",))


@shielded
def _new_call(cls: type[_C], options: Mapping[str, Any], sender: str) -> _C | None:
    run = current_run()
    if run is None or not (request := Request(options[sender])).is_readable:
        return None
    run.declare_tools(request.tools)
    call = cls(run, request)
    if options.get("previous_response_id") or options.get("conversation_id"):
        call.warn("the server keeps this conversation, and does not learn of a reply that is edited or made up")
    return call


def _wrap_response(original: Any) -> Any:
    async def get_response(**options: Any) -> Any:
        call = _new_call(ModelCall, options, "get_response")
        if call is None:
            return await original(**options)

        async def invoke() -> Reply:
            response = await original(**options | {"get_response": call.sender()})
            return call.receive(response, response)

        await call.run_async(invoke)
        changed = call.settle()
        return call.real if changed is None else replies.as_response(changed, call.real)

    return get_response


def _wrap_stream(original: Any) -> Any:
    def stream_response(**options: Any) -> Any:
        call = _new_call(StreamedCall, options, "get_stream")
        return original(**options) if call is None else call.events(original, options)

    return stream_response
