"""A model request that the program streams. Nothing here makes a request stream that would not."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

from pydantic_ai import _agent_graph
from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models import CompletedStreamedResponse, Model, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.pydantic_ai.abilities import ABILITIES
from agent_hook.adapters.pydantic_ai.requests import ModelCall, new_call
from agent_hook.chunks import AFTER_CHUNKS
from agent_hook.shield import shielded

_OPENING = {"set args": "the stream was set up with this request; `retry` sends it again as it is"}
_ALREADY_SEEN = "the program already has the chunks: an edit changes only what the agent does next"
_REQUEST_TIMEOUT = "the request's own timeout keeps ticking"


def install() -> None:
    if not ABILITIES.require(_agent_graph, "model_request_stream", without="show or hold its streamed model calls"):
        return
    ABILITIES.require(StreamedResponse, "_event_iterator", without="show chunks as they arrive")

    @patch(_agent_graph, "model_request_stream")
    def _(original: Any) -> Any:
        @contextlib.asynccontextmanager
        async def model_request_stream(model: Model, *rest: Any, **options: Any) -> AsyncIterator[Any]:
            call: StreamedCall | None = new_call(StreamedCall, model, options)
            if call is None:
                async with original(model, *rest, **options) as stream:
                    yield stream
                return
            call.begin()
            try:
                await call.hold_async("before")
                options["request_context"] = call.to_send()
                async with original(_Opener(model, call), *rest, **options) as stream:
                    call.follow(stream)
                    yield stream
                await call.conclude()
            except BaseException as error:
                call.end(error)
                raise
            finally:
                call.record.request = None

        return model_request_stream


class StreamedCall(ModelCall):
    _stream: StreamedResponse | None = None

    @property
    def is_unsent(self) -> bool:
        return self.pending and self._stream is None

    @property
    def is_output(self) -> bool:
        # Only `run_stream` does that, and it marks its stream as one that takes no second attempt.
        is_final = self._stream is not None and self._stream.final_result_event is not None
        return is_final and not getattr(self.delivery, "_reattempts", False)

    @shielded
    def follow(self, stream: StreamedResponse) -> None:
        self._stream = stream
        if hasattr(StreamedResponse, "_event_iterator"):
            stream._event_iterator = self._relay(aiter(stream))

    async def _relay(self, events: Any) -> AsyncGenerator[Any, None]:
        async with contextlib.aclosing(events):
            while True:
                try:
                    with self.inside():
                        event = await anext(events)
                except StopAsyncIteration:
                    return
                except Exception as error:
                    await self._break_off(error)
                    raise
                self._record(event)
                yield event

    @shielded
    def _record(self, event: Any) -> None:
        if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
            self.chunks.add_text(event.part.content)
        elif isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
            self.chunks.add_text(event.delta.content_delta)

    async def _break_off(self, error: Exception) -> None:
        if self.frame.ended is None:
            self.refusals = AFTER_CHUNKS
            with self.ending_on_error():
                await self.hold_async(self.fail(error))
            self.end(error)

    async def open(self, stack: contextlib.AsyncExitStack, model: Model, request: tuple[Any, ...]) -> StreamedResponse:
        """Until the stream is open the program has seen nothing, so a failure can still be retried or replaced."""
        with self.ending_on_error(), self.inside():
            while self.pending:
                try:
                    return await stack.enter_async_context(model.request_stream(*request))
                except Exception as error:
                    self.refusals = _OPENING
                    if {"request_timeout", "first_event_timeout"} & {*(model.settings or {}), *self.args["settings"]}:
                        self.warn(_REQUEST_TIMEOUT)
                    await self.hold_async(self.fail(error))
                    if self.error is error:
                        raise
        return CompletedStreamedResponse(self.result, model_request_parameters=request[2], replay_events=True)

    async def conclude(self) -> None:
        stream = self._stream
        if self.pending and self.frame.ended is None and stream is not None:
            reply = stream.get()
            self.refusals = dict(AFTER_CHUNKS)
            if reply.state == "complete" and not self.is_output:
                del self.refusals["set result"], self.refusals["return"]
                self.warn(_ALREADY_SEEN)
            self.chunks.flush()
            await self.hold_async(self.succeed(reply))
            if (edited := self.reply()) is not reply:
                stream.get = lambda: edited  # type: ignore[method-assign]
        self.end()


class _Opener(WrapperModel):
    """Stands in for the model where the stream is opened, which happens late and in the reader's task."""

    def __init__(self, wrapped: Model, call: StreamedCall) -> None:
        super().__init__(wrapped)
        self._call = call

    @contextlib.asynccontextmanager
    async def request_stream(self, *request: Any) -> AsyncIterator[StreamedResponse]:
        async with contextlib.AsyncExitStack() as stack:
            yield await self._call.open(stack, self.wrapped, request)
