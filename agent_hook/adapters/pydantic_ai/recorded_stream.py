"""A stream that gives a reply's events again: those of a recording, or those that were held back."""

from collections.abc import AsyncIterator
from dataclasses import replace

import anyio
from pydantic_ai.messages import ModelResponse, ModelResponseStreamEvent
from pydantic_ai.models import CompletedStreamedResponse, ModelRequestParameters, StreamedResponse
from pydantic_ai.usage import RequestUsage

from agent_hook import kit


def stream_of(answer: kit.Answer, parameters: ModelRequestParameters, call: kit.Handle) -> StreamedResponse:
    """A reply without events, such as a made-up one, streams each of its parts whole."""
    if answer.chunks:
        return _RecordedStream(answer, parameters, call)
    if answer.error is not None:
        raise answer.error
    return CompletedStreamedResponse(answer.result, model_request_parameters=parameters, replay_events=True)


class _RecordedStream(CompletedStreamedResponse):
    def __init__(self, answer: kit.Answer, parameters: ModelRequestParameters, call: kit.Handle) -> None:
        """The answer's result is the reply as far as it came."""
        events = answer.chunks or []
        super().__init__(answer.result, model_request_parameters=parameters, replay_events=events)
        self._undelivered = len(events)
        self._until_closed = anyio.CancelScope()
        self._event_iterator = self._deliver(super().__aiter__(), answer, call)

    async def _deliver(
        self, events: AsyncIterator[ModelResponseStreamEvent], answer: kit.Answer, call: kit.Handle
    ) -> AsyncIterator[ModelResponseStreamEvent]:
        async for event in events:
            self._undelivered -= 1
            yield event
        if answer.error is not None:
            raise answer.error
        if answer.was_left_early:
            problem = f"the program reads more of the stream of {call.name} than the recording has"
            with self._until_closed:
                await call.lacks(problem)
                raise EOFError(problem)

    async def close_stream(self) -> None:
        self._until_closed.cancel()

    @property
    def usage(self) -> RequestUsage:
        # A usage limit must not strike earlier in the stream than it did.
        return RequestUsage() if self._undelivered else self.response.usage

    def _response_without_parts(self) -> ModelResponse:
        return replace(self.response, parts=[], usage=self.usage)

    def get(self) -> ModelResponse:
        return replace(super().get(), usage=self.usage) if self._undelivered else self.response
