"""A model request that the program streams. Nothing here makes a request stream that would not.

Pydantic AI sets the stream up in one task, and opens and reads it later in another. The request is held before the
setting up and after the reading, so that both holds lie outside its timeout.
"""

import contextlib
import functools
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

from pydantic_ai.messages import ModelResponseStreamEvent, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models import Model, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.usage import RunUsage

from agent_hook import kit
from agent_hook.adapters.pydantic_ai.adapter import ADAPTER
from agent_hook.adapters.pydantic_ai.answers import keep_reply, revive_reply
from agent_hook.adapters.pydantic_ai.recorded_stream import stream_of
from agent_hook.adapters.pydantic_ai.requests import Request
from agent_hook.adapters.pydantic_ai.tool_effects import charge
from agent_hook.adapters.pydantic_ai.watched_run import ending_on_error

_SET_UP = "the stream was set up with this request; `retry` sends it again as it is"
_DELIVERED = "the program already has the chunks of this stream"
_LATE_EDIT = "the program already has the chunks: an edit changes only what the agent does next"
_OUTPUT_SEEN = (
    f"{_DELIVERED}, and its output from them. They are held back for an edit when `break model after` is armed "
    "before the request, unless it has a request_timeout or first_event_timeout"
)

ADAPTER.require(StreamedResponse, "_event_iterator", without="record the chunks of a stream")


@ADAPTER.patch("pydantic_ai._agent_graph", "model_request_stream", without="show or hold its streamed model calls")
def _streaming(original: Any) -> Any:
    @contextlib.asynccontextmanager
    async def model_request_stream(model: Model, *rest: Any, **options: Any) -> AsyncIterator[StreamedResponse]:
        request = kit.shielded(StreamedRequest.prepare)(model, options)
        if request is None:
            async with original(model, *rest, **options) as stream:
                yield stream
            return
        request.send_apart = functools.partial(_read_whole, original, **options)
        try:
            await request.set_up()
            options["request_context"] = request.to_send()
            async with original(_Opener(model, request), *rest, **options) as stream:
                request.follow(stream)
                yield stream
            await request.conclude()
        except BaseException as error:
            request.end(error)
            raise
        finally:
            request.run.request = None

    return model_request_stream


async def _read_whole(open_stream: Any, model: Model, **options: Any) -> Any:
    async with open_stream(model, **options) as stream:
        async for _ in stream:
            pass
    return stream.get()


def _text_of(event: ModelResponseStreamEvent) -> str | None:
    if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
        return event.part.content
    if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
        return event.delta.content_delta
    return None


class StreamedRequest(Request):
    _stream: StreamedResponse | None = None
    """The stream that the program reads."""
    _held_back: StreamedResponse | None = None
    """The provider's stream, if it was read to its end before the program got any of it."""
    _answer: kit.Answer | None = None
    _recorded: kit.Kept | None = None
    _late_error: Exception | None = None
    """In a replay: the error that followed a stream which ended well, as when the user raised it at the hold."""
    _has_events = _is_read_out = _reads_on = False

    def describe(self, model: Model) -> kit.Model:
        spec = super().describe(model)
        spec.ends_later = True
        spec.chunks = kit.Chunks(
            text=_text_of,
            join=lambda _: stream.get() if (stream := self._held_back or self._stream) else None,
            split=lambda _: [],  # `stream_of` makes the events of an edited reply.
            holds_back=lambda _: True,
        )
        return spec

    @property
    def is_unsent(self) -> bool:
        return self.call.is_pending and self._stream is None

    @property
    def is_output(self) -> bool:
        stream = self._held_back or self._stream
        return stream is not None and stream.final_result_event is not None and self.run.is_run_stream

    async def set_up(self) -> None:
        self.call.begin()
        self.call.allow("retry")
        await self.call.before()
        self.call.refuse(_SET_UP, "set args")
        self._answer = self.call.take_answer()

    async def open(self, stack: contextlib.AsyncExitStack, model: Model, request: tuple[Any, ...]) -> StreamedResponse:
        """Until the stream is open the program has seen nothing, so a failure can still be retried or replaced."""
        call, parameters = self.call, request[2]
        has_timeout = {"request_timeout", "first_event_timeout"} & {*(model.settings or {}), *call.args["settings"]}
        with ending_on_error(call), call.inside():
            while call.is_pending:
                can_hold_back = self.run.is_run_stream and not (has_timeout or call.is_replayed)
                if can_hold_back and call.may_hold("model", after=True):
                    return stream_of(await self._hold_back(model, request), parameters, call)
                try:
                    if call.is_replayed and self._answer is not None:
                        return stream_of(self._as_far_as_it_came(self._answer), parameters, call)
                    return await stack.enter_async_context(model.request_stream(*request))
                except Exception as error:
                    call.warn("the request's own timeout keeps ticking" if has_timeout else None)
                    await call.failed(error)
                    call.warn(None)
                    if call.error is error:
                        raise
        return stream_of(kit.Answer(call.result), parameters, call)

    async def _hold_back(self, model: Model, request: tuple[Any, ...]) -> kit.Answer:
        """`run_stream` takes its output from the chunks, so an edit must come before the first of them."""

        async def read(_: dict[str, Any]) -> AsyncGenerator[ModelResponseStreamEvent, None]:
            async with model.request_stream(*request) as self._held_back:
                async for event in self._held_back:
                    yield event

        events: list[ModelResponseStreamEvent] = []
        try:
            async for event in self.call.astream(read):
                events.append(event)
        except Exception as error:
            if not events or self._held_back is None:
                raise
            self._has_events = True
            self.call.end(error)
            return kit.Answer(self._held_back.get(), error, events)
        return kit.Answer(self.call.result, None, events)

    @kit.shielded
    def follow(self, stream: StreamedResponse) -> None:
        self._stream = stream
        stream._event_iterator = self._relay(stream, aiter(stream))

    async def _relay(self, stream: StreamedResponse, events: Any) -> AsyncGenerator[ModelResponseStreamEvent, None]:
        async with contextlib.aclosing(events):
            while True:
                try:
                    with self.call.inside():
                        event = await anext(events)
                except StopAsyncIteration:
                    self._is_read_out = not stream.cancelled
                    return
                except Exception as error:
                    if not self.call.has_ended:
                        self._stop_reading()
                        await self.call.failed(error)
                        self.call.end(error)
                    raise
                self._has_events = True
                if self.call.is_pending:  # Events that were held back are already recorded.
                    self.call.add_chunk(event)
                yield event

    def _stop_reading(self) -> None:
        """What the program changed while it read is not this call's doing, so a replay must not do it again."""
        self.call.refuse(_DELIVERED, "set args", "set result", "return", "retry")
        if self.run.agent_run is not None:
            (self.call.parent or self.run.handle).snapshot()

    async def conclude(self) -> None:
        call, stream = self.call, self._stream
        if call.is_pending and not call.has_ended and stream is not None:
            self._stop_reading()
            reply = stream.get()
            if self.is_output:
                call.refuse(_OUTPUT_SEEN, "set result", "return")
            elif reply.state == "complete":
                call.allow("set result", "return")
                call.warn(_LATE_EDIT)
            await call.after(reply)
            if self._late_error is not None:
                self.end(self._late_error)
                raise self._late_error
            if (edited := call.result) is not reply:
                stream.get = lambda: edited  # type: ignore[method-assign]
        self.end()

    def end(self, error: BaseException | None = None) -> None:
        if not self.call.has_ended:
            self._stop_reading()
            if self.call.result is not None:
                charge(self.context, RunUsage(requests=1), self.call.result.usage)
            self.call.end(error)

    def reads_past_deferrals(self, is_held: bool) -> bool:
        """A recorded stream is read as far as it was. Any other may meet a recorded or scripted answer."""
        self._reads_on = bool((self._recorded or {}).get("read_on", is_held or self.call.is_in_replay))
        return self._reads_on

    def save(self, error: BaseException | None) -> kit.Kept:
        if not self._has_events or (stream := self._held_back or self._stream) is None:
            return {}
        kept: kit.Kept = {"read_on": self._reads_on}
        if error is not None:
            kept["reply"] = keep_reply(self.call.result or stream.get())
            kept["ended_well"] = self.call.error is None
        if self.call.error is None and not self._is_read_out and self._held_back is None:
            kept["left_early"] = True
        return kept

    def restore(self, kept: kit.Kept) -> None:
        super().restore(kept)
        self._recorded = kept | {"reply": (reply := kept.get("reply")) and revive_reply(reply["value"], reply)}

    def _as_far_as_it_came(self, answer: kit.Answer) -> kit.Answer:
        """A call that failed has no result, but Pydantic AI keeps the start of its reply in the history."""
        recorded = self._recorded or {}
        reply = recorded.get("reply") or answer.result
        error, self._late_error = (None, answer.error) if recorded.get("ended_well") else (answer.error, None)
        return kit.Answer(reply, error, answer.chunks if reply else None, was_left_early="left_early" in recorded)


class _Opener(WrapperModel):
    """Stands in for the model where the stream is opened, which happens late and in the reader's task."""

    def __init__(self, wrapped: Model, request: StreamedRequest) -> None:
        super().__init__(wrapped)
        self._request = request

    @contextlib.asynccontextmanager
    async def request_stream(self, *request: Any) -> AsyncIterator[StreamedResponse]:
        async with contextlib.AsyncExitStack() as stack:
            yield await self._request.open(stack, self.wrapped, request)
