"""Where LangChain's chat models are called, and where their chunks pass."""

import contextlib
import itertools
from collections.abc import AsyncIterator, Iterator
from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForLLMRun, CallbackManagerForLLMRun
from langchain_core.language_models.chat_models import BaseChatModel

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.framework_call import enclosing_model_call
from agent_hook.adapters.langgraph.model_call import ModelCall, StreamedModelCall
from agent_hook.adapters.langgraph.reply_pieces import Piece, StandInModel
from agent_hook.adapters.langgraph.seams import ABILITIES
from agent_hook.engine import streams
from agent_hook.engine.flow import follow, follow_async
from agent_hook.errors import Aborted
from agent_hook.process import switch
from agent_hook.shield import fails_open, shielded

_ALREADY_STREAMED = "the reply has been streamed to the program as it was; an edit changes what the graph keeps"
_READ_FURTHER = "the program reads more of this stream than it did in the recording"


def install() -> None:
    seams = "_generate_with_cache", "_agenerate_with_cache", "_convert_input"
    if ABILITIES.require(BaseChatModel, *seams, without="show or hold the calls of LangChain's chat models"):
        patch(BaseChatModel, "_generate_with_cache")(_watch_generate)
        patch(BaseChatModel, "_agenerate_with_cache")(_watch_agenerate)
        patch(BaseChatModel, "stream")(_watch_stream)
        patch(BaseChatModel, "astream")(_watch_astream)
        patch(CallbackManagerForLLMRun, "on_llm_new_token")(_watch_token)
        patch(AsyncCallbackManagerForLLMRun, "on_llm_new_token")(_watch_async_token)
        if ABILITIES.require(
            CallbackManagerForLLMRun, "on_stream_event", without="replay a model's v3 events", still_holds=True
        ):
            patch(CallbackManagerForLLMRun, "on_stream_event")(_watch_event)
            patch(AsyncCallbackManagerForLLMRun, "on_stream_event")(_watch_async_event)


@shielded
def _new_call(cls: type[ModelCall], model: Any, prompt: Any, options: dict[str, Any]) -> ModelCall | None:
    session = switch.session()
    if session is None or enclosing_model_call() is not None:
        return None
    try:
        messages = prompt if cls is ModelCall else model._convert_input(prompt).to_messages()
    except (ValueError, NotImplementedError):  # The model is about to say so itself.
        return None
    return cls(session, model, messages, options)


def _watch_generate(original: Any) -> Any:
    def generate(
        model: Any, messages: Any, stop: Any = None, run_manager: Any = None, *args: Any, **options: Any
    ) -> Any:
        call = _new_call(ModelCall, model, messages, {"stop": stop, **options})
        if call is None:
            return original(model, messages, stop, run_manager, *args, **options)

        def invoke() -> Any:
            prompt, edited = call.request(messages)
            edited = dict(edited)
            stop_at = edited.pop("stop", None)
            if answer := call.take_stand_in():
                for piece in answer.chunks or () if run_manager else ():
                    piece.announce(run_manager)
                return call.outcome_of(answer)
            return call.reply_in(original(model, prompt, stop_at, run_manager, *args, **edited))

        return call.as_generated(call.run(invoke))

    return generate


def _watch_agenerate(original: Any) -> Any:
    async def agenerate(
        model: Any, messages: Any, stop: Any = None, run_manager: Any = None, *args: Any, **options: Any
    ) -> Any:
        call = _new_call(ModelCall, model, messages, {"stop": stop, **options})
        if call is None:
            return await original(model, messages, stop, run_manager, *args, **options)

        async def invoke() -> Any:
            prompt, edited = call.request(messages)
            edited = dict(edited)
            stop_at = edited.pop("stop", None)
            if answer := call.take_stand_in():
                for piece in answer.chunks or () if run_manager else ():
                    await piece.announce(run_manager)
                return call.outcome_of(answer)
            return call.reply_in(await original(model, prompt, stop_at, run_manager, *args, **edited))

        return call.as_generated(await call.run_async(invoke))

    return agenerate


def _streamer(original: Any, call: Any, model: Any, given: Any, rest: tuple[Any, ...], stop_short: Any) -> Any:
    def invoke() -> Any:
        prompt, edited = call.request(given)
        answer = call.take_stand_in()
        chunks = original(StandInModel.of(model, answer) if answer else model, prompt, *rest, **edited)
        return stop_short(call, chunks, len(answer.chunks)) if answer and call.was_left_early else chunks

    return invoke


def _stop_short(call: ModelCall, chunks: Any, count: int) -> Iterator[Any]:
    """The rest of the stream was never recorded, and the start of a reply must not pass for all of it."""
    with contextlib.closing(chunks):
        yield from itertools.islice(chunks, count)
        if answers := call.session.answers:
            follow(answers.lacks(call, _READ_FURTHER, "blocking"))
        raise Aborted


async def _stop_short_async(call: ModelCall, chunks: Any, count: int) -> AsyncIterator[Any]:
    async with contextlib.aclosing(chunks):
        for _ in range(count):
            yield await anext(chunks)
        if answers := call.session.answers:
            await follow_async(answers.lacks(call, _READ_FURTHER, "awaiting"))
        raise Aborted


def _watch_stream(original: Any) -> Any:
    def stream(model: Any, input: Any, config: Any = None, *args: Any, **options: Any) -> Iterator[Any]:
        call = _new_call(StreamedModelCall, model, input, options)
        if call is None:
            yield from original(model, input, config, *args, **options)
        else:
            yield from streams.stream(call, _streamer(original, call, model, input, (config, *args), _stop_short))

    return stream


def _watch_astream(original: Any) -> Any:
    def astream(model: Any, input: Any, config: Any = None, *args: Any, **options: Any) -> AsyncIterator[Any]:
        call = _new_call(StreamedModelCall, model, input, options)
        if call is None:
            return original(model, input, config, *args, **options)  # type: ignore[no-any-return]
        return streams.stream_async(call, _streamer(original, call, model, input, (config, *args), _stop_short_async))

    return astream


def _watch_token(original: Any) -> Any:
    def on_llm_new_token(manager: Any, token: Any, *args: Any, **details: Any) -> Any:
        _record_token(token, details.get("chunk"))
        return original(manager, token, *args, **details)

    return on_llm_new_token


def _watch_async_token(original: Any) -> Any:
    async def on_llm_new_token(manager: Any, token: Any, *args: Any, **details: Any) -> Any:
        _record_token(token, details.get("chunk"))
        return await original(manager, token, *args, **details)

    return on_llm_new_token


def _watch_event(original: Any) -> Any:
    def on_stream_event(manager: Any, event: Any, *args: Any, **details: Any) -> Any:
        _record_event(event)
        return original(manager, event, *args, **details)

    return on_stream_event


def _watch_async_event(original: Any) -> Any:
    async def on_stream_event(manager: Any, event: Any, *args: Any, **details: Any) -> Any:
        _record_event(event)
        return await original(manager, event, *args, **details)

    return on_stream_event


@fails_open
def _record_event(event: Any) -> None:
    call = enclosing_model_call()
    if type(call) is ModelCall:
        call.warning = _ALREADY_STREAMED
        call.pieces.append(Piece(event=event))


@fails_open
def _record_token(token: Any, chunk: Any) -> None:
    call = enclosing_model_call()
    if type(call) is ModelCall:
        call.warning = _ALREADY_STREAMED
        call.pieces.append(Piece(token, getattr(chunk, "message", None), getattr(chunk, "generation_info", None)))
        call.chunks.add_text(token if isinstance(token, str) else getattr(chunk, "text", ""))
