"""Where LangChain's chat models are called, and where their chunks pass.

A replay's answer is played where the model would run, so that LangChain's callbacks and streams see it too.
"""

import contextlib
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForLLMRun, CallbackManagerForLLMRun
from langchain_core.language_models.chat_models import BaseChatModel

from agent_hook import kit
from agent_hook.adapters.langgraph.model_call import ModelCall
from agent_hook.adapters.langgraph.reply_pieces import Piece, StandInModel, announce, piece_of
from agent_hook.adapters.langgraph.seams import adapter

_WITHOUT = "show or hold the calls of LangChain's chat models"
_ALREADY_STREAMED = "the reply has been streamed to the program as it was; an edit changes what the graph keeps"


@kit.shielded
def _new_call(
    model: BaseChatModel, prompt: Any, options: dict[str, Any], *, is_streamed: bool, is_async: bool = False
) -> ModelCall | None:
    if not kit.is_on():
        return None
    try:
        messages = model._convert_input(prompt).to_messages() if is_streamed else prompt
    except (ValueError, NotImplementedError):  # The model is about to say so itself.
        return None
    call = ModelCall(model, options, is_streamed=is_streamed, is_async=is_async)
    if (handle := kit.prepare(call.describe(messages))) is None:
        return None
    call.handle = handle
    call.add_said()
    return call


def _outcome_of(answer: kit.Answer) -> Any:
    if answer.error is not None:
        raise answer.error
    return answer.result


@adapter.patch(BaseChatModel, "_generate_with_cache", without=_WITHOUT)
def _watch_generate(original: Any) -> Any:
    def generate(
        model: BaseChatModel, messages: Any, stop: Any = None, run_manager: Any = None, *args: Any, **options: Any
    ) -> Any:
        call = _new_call(model, messages, {"stop": stop, **options}, is_streamed=False)
        if call is None:
            return original(model, messages, stop, run_manager, *args, **options)

        def invoke(answer: kit.Answer | None = None) -> Any:
            prompt, edited = call.request(messages)
            with call.recording_a_rejected_reply():
                if answer is None:
                    return call.reply_in(
                        original(model, prompt, edited.pop("stop", None), run_manager, *args, **edited)
                    )
                for piece in answer.chunks or () if run_manager else ():
                    announce(piece, run_manager)
                return _outcome_of(answer)

        call.handle.spec.play = invoke
        try:
            return call.as_generated(call.handle.call(lambda _: invoke()))
        finally:
            call.handle.let_go()

    return generate


@adapter.patch(BaseChatModel, "_agenerate_with_cache", without=_WITHOUT)
def _watch_agenerate(original: Any) -> Any:
    async def agenerate(
        model: BaseChatModel, messages: Any, stop: Any = None, run_manager: Any = None, *args: Any, **options: Any
    ) -> Any:
        call = _new_call(model, messages, {"stop": stop, **options}, is_streamed=False, is_async=True)
        if call is None:
            return await original(model, messages, stop, run_manager, *args, **options)

        async def invoke(answer: kit.Answer | None = None) -> Any:
            prompt, edited = call.request(messages)
            with call.recording_a_rejected_reply():
                if answer is None:
                    generating = original(model, prompt, edited.pop("stop", None), run_manager, *args, **edited)
                    return call.reply_in(await generating)
                for piece in answer.chunks or () if run_manager else ():
                    await announce(piece, run_manager)
                return _outcome_of(answer)

        call.handle.spec.play = invoke
        try:
            return call.as_generated(await call.handle.acall(lambda _: invoke()))
        finally:
            call.handle.let_go()

    return agenerate


def _streamer(original: Any, call: ModelCall, model: Any, given: Any, rest: tuple[Any, ...], cut: Any) -> Any:
    def invoke(answer: kit.Answer | None = None) -> Any:
        prompt, edited = call.request(given)
        chunks = original(StandInModel.of(model, answer) if answer else model, prompt, *rest, **edited)
        # LangChain would close a stream that the recording left early with a last chunk, as if the reply were whole.
        return cut(chunks, len(answer.chunks or ())) if answer and answer.was_left_early else chunks

    call.handle.spec.play = invoke
    return lambda _: invoke()


def _cut(chunks: Generator[Any, None, None], count: int) -> Iterator[Any]:
    with contextlib.closing(chunks):
        yield from itertools.islice(chunks, count)


async def _cut_async(chunks: AsyncGenerator[Any, None], count: int) -> AsyncIterator[Any]:
    async with contextlib.aclosing(chunks):
        for _ in range(count):
            yield await anext(chunks)


def _watch_stream(original: Any) -> Any:
    def stream(model: BaseChatModel, input: Any, config: Any = None, *args: Any, **options: Any) -> Iterator[Any]:
        call = _new_call(model, input, options, is_streamed=True)
        if call is None:
            yield from original(model, input, config, *args, **options)
        else:
            yield from call.handle.stream(_streamer(original, call, model, input, (config, *args), _cut))

    return stream


def _watch_astream(original: Any) -> Any:
    def astream(model: BaseChatModel, input: Any, config: Any = None, *args: Any, **options: Any) -> Any:
        call = _new_call(model, input, options, is_streamed=True, is_async=True)
        if call is None:
            return original(model, input, config, *args, **options)
        return call.handle.astream(_streamer(original, call, model, input, (config, *args), _cut_async))

    return astream


def _watch_callback(name: str, read: Callable[..., Piece], **if_lost: Any) -> None:
    """Records a piece of the reply at each call of that method, on the sync and the async manager."""

    @kit.fails_open
    def record(args: tuple[Any, ...], details: dict[str, Any]) -> None:
        call = kit.current()
        if call is not None and isinstance(call.owner, ModelCall) and not call.owner.is_streamed:
            call.warn(_ALREADY_STREAMED)
            call.add_chunk(read(*args, **details))

    @adapter.patch(CallbackManagerForLLMRun, name, **if_lost)
    def watch(original: Any) -> Any:
        def callback(manager: object, *args: Any, **details: Any) -> Any:
            record(args, details)
            return original(manager, *args, **details)

        return callback

    @adapter.patch(AsyncCallbackManagerForLLMRun, name, **if_lost)
    def watch_async(original: Any) -> Any:
        async def callback(manager: object, *args: Any, **details: Any) -> Any:
            record(args, details)
            return await original(manager, *args, **details)

        return callback


if adapter.require(BaseChatModel, "_convert_input", without=_WITHOUT):
    adapter.patch(BaseChatModel, "stream", without=_WITHOUT)(_watch_stream)
    adapter.patch(BaseChatModel, "astream", without=_WITHOUT)(_watch_astream)
_watch_callback("on_llm_new_token", lambda token, chunk=None, **_: piece_of(token, chunk), without=_WITHOUT)
_watch_callback(
    "on_stream_event", lambda event, **_: Piece(event=event), without="replay a model's v3 events", still_holds=True
)
