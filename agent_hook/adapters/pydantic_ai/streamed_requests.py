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
from agent_hook.adapters.pydantic_ai.answers import describe_failure, keep_reply, revive_failure, revive_reply
from agent_hook.adapters.pydantic_ai.requests import ModelCall, new_call
from agent_hook.adapters.pydantic_ai.stream_events import RecordedStream, StreamAnswer, describe_events, revive_events
from agent_hook.engine.answer import Answer
from agent_hook.engine.chunks import AFTER_CHUNKS
from agent_hook.protocol.events import Failure
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded

_OPENING = {"set args": "the stream was set up with this request; `retry` sends it again as it is"}
_ALREADY_SEEN = "the program already has the chunks: an edit changes only what the agent does next"
_OUTPUT_SEEN = (
    "the program already has the chunks of this stream, and its output from them. They are held back for an edit "
    "when `break model after` is armed before the request, unless it has a request_timeout or first_event_timeout"
)
_REQUEST_TIMEOUT = "the request's own timeout keeps ticking"


def install() -> None:
    if not ABILITIES.require(_agent_graph, "model_request_stream", without="show or hold its streamed model calls"):
        return
    ABILITIES.require(StreamedResponse, "_event_iterator", without="show chunks as they arrive", still_holds=True)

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
    _recorded: Answer | None = None
    _was_read_on = False
    _is_read_out = False
    _held_back: StreamedResponse | None = None

    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        self._events: list[Any] = []
        self._is_for_run_stream = self.record.step is not None and self.record.step.is_for_run_stream

    @property
    def is_unsent(self) -> bool:
        return self.pending and self._stream is None

    @property
    def is_output(self) -> bool:
        stream = self._held_back or self._stream
        return stream is not None and stream.final_result_event is not None and self._is_for_run_stream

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
                    self._is_read_out = self._stream is not None and not self._stream.cancelled
                    return
                except Exception as error:
                    await self._break_off(error)
                    raise
                self._record(event)
                yield event

    @shielded
    def _record(self, event: Any) -> None:
        self._events.append(event)
        if self._held_back is None:
            self._show(event)

    def _show(self, event: Any) -> None:
        if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
            self.chunks.add_text(event.part.content)
        elif isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
            self.chunks.add_text(event.delta.content_delta)

    async def _break_off(self, error: Exception) -> None:
        if self.frame.ended is None:
            self.refusals = AFTER_CHUNKS
            self._credit_the_reader()
            with self.ending_on_error():
                await self.hold_async(self.fail(error))
            self.end(error)

    async def open(self, stack: contextlib.AsyncExitStack, model: Model, request: tuple[Any, ...]) -> StreamedResponse:
        """Until the stream is open the program has seen nothing, so a failure can still be retried or replaced."""
        with self.ending_on_error(), self.inside():
            while self.pending:
                try:
                    if self.is_replayed and self._recorded is not None:
                        return self._replayed(self._recorded, request[2])
                    stream = await stack.enter_async_context(model.request_stream(*request))
                except Exception as error:
                    self.refusals = _OPENING
                    if self._has_timeout(model):
                        self.warn(_REQUEST_TIMEOUT)
                    await self.hold_async(self.fail(error))
                    if self.error is error:
                        raise
                else:
                    if not self._may_hold_after() or self._has_timeout(model):
                        return stream
                    if unedited := await self._hold_back(stream):
                        return self._replayed(unedited, request[2])
        return CompletedStreamedResponse(self.result, model_request_parameters=request[2], replay_events=True)

    def _has_timeout(self, model: Model) -> bool:
        return bool({"request_timeout", "first_event_timeout"} & {*(model.settings or {}), *self.args["settings"]})

    @shielded
    def _may_hold_after(self) -> bool:
        gate = self.session.gate
        if not self._is_for_run_stream or self.record.apart or not gate.is_armed:
            return False
        with gate.lock:
            armed = gate.control.breakpoints.values()
            return gate.control.is_stepping or any(
                each.kind == "model" and each.after and each.matches_name(self.name) for each in armed
            )

    async def _hold_back(self, stream: StreamedResponse) -> StreamAnswer | None:
        """`run_stream` takes its output from the chunks, so an edit must come before them. None after one."""
        self._held_back, events = stream, []
        try:
            async for event in stream:
                events.append(event)
                self._show(event)
        except Exception as error:
            return StreamAnswer(stream.get(), error, events)
        self.chunks.flush()
        self.refusals, reply = _OPENING, stream.get()
        await self.hold_async(self.succeed(reply))
        if self.pending:
            self._held_back = None
        return None if self.pending or self.reply() is not reply else StreamAnswer(reply, None, events)

    async def conclude(self) -> None:
        stream = self._stream
        if self.pending and self.frame.ended is None and stream is not None:
            reply = stream.get()
            self.refusals = dict(AFTER_CHUNKS)
            if reply.state == "complete" and not self.is_output:
                del self.refusals["set result"], self.refusals["return"]
                self.warn(_ALREADY_SEEN)
            elif self.is_output:
                self.refusals |= dict.fromkeys(("set result", "return"), _OUTPUT_SEEN)
            self.chunks.flush()
            self._credit_the_reader()
            await self.hold_async(self.succeed(reply))
            if (edited := self.reply()) is not reply:
                stream.get = lambda: edited  # type: ignore[method-assign]
        self.end()

    def end(self, error: BaseException | None = None) -> None:
        if self.frame.ended is None:
            self._credit_the_reader()
        super().end(error)

    def _credit_the_reader(self) -> None:
        """What the program changes while it reads is not this call's doing, so a replay must not do it again."""
        self.record.snapshot(self.parent or self.record)

    def reads_past_deferrals(self, is_held: bool) -> bool:
        """A recorded stream is read as far as it was. Any other may meet a recorded or scripted answer."""
        if isinstance(self._recorded, StreamAnswer):
            self._was_read_on = self._recorded.was_read_on
        else:
            self._was_read_on = is_held or self.session.answers is not None
        return self._was_read_on

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        if self._stream is None or not self._events:
            return super().describe_answer(error)
        described: dict[str, Json]
        if error is None:
            reply, captured, described = self.reply(), self.captured_result, super().describe_answer(None)
        else:
            reply = self._stream.get()
            described = {"reply": keep_reply(reply)}
            captured = described["reply"]["value"]
        if self.error is not None:
            described["error"] = describe_failure(self.error)
        elif not self._is_read_out:
            described["left_early"] = True
        return described | describe_events(self._events, reply, captured) | {"read_on": self._was_read_on}

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        if "events" not in described:
            return super().revive(result, described, failure)
        self.is_being_revived, kept = True, described.get("reply")
        reply = revive_reply(kept["value"], kept) if kept else revive_reply(result, described)
        # Any other failure was the reader's own, which it meets again.
        error = revive_failure(failure, described["error"]) if failure and "error" in described else None
        events = revive_events(described, reply)
        return StreamAnswer(
            reply, error, events, is_whole="left_early" not in described, was_read_on=described["read_on"]
        )

    def take_answer(self, answer: Answer) -> str | None:
        """The answer stands in for the provider only, so that the stream goes its usual way."""
        self.is_replayed, self.usage, self._recorded = True, answer.usage, answer
        return None

    def _replayed(self, answer: Answer, parameters: Any) -> StreamedResponse:
        if isinstance(answer, StreamAnswer):
            problem = f"the program reads more of the stream of {self.name} than the recording has"
            return RecordedStream(answer, parameters, lambda: self.run_dry(problem))
        if answer.error is not None:
            raise answer.error
        return CompletedStreamedResponse(answer.result, model_request_parameters=parameters, replay_events=True)


class _Opener(WrapperModel):
    """Stands in for the model where the stream is opened, which happens late and in the reader's task."""

    def __init__(self, wrapped: Model, call: StreamedCall) -> None:
        super().__init__(wrapped)
        self._call = call

    @contextlib.asynccontextmanager
    async def request_stream(self, *request: Any) -> AsyncIterator[StreamedResponse]:
        async with contextlib.AsyncExitStack() as stack:
            yield await self._call.open(stack, self.wrapped, request)
