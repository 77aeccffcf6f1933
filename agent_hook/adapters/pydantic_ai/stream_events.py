"""A streamed reply's events in a recording, and the stream that gives them again.

Text is kept once: an event holds only the length of its piece, and a row of like events is one entry.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import anyio
from pydantic_ai.messages import (
    ModelResponse,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)
from pydantic_ai.models import CompletedStreamedResponse, ModelRequestParameters
from pydantic_ai.usage import RequestUsage

from agent_hook.capture.walk import capture
from agent_hook.codec.describing import keep
from agent_hook.codec.reviving import restore, revive
from agent_hook.engine.answer import Answer
from agent_hook.errors import Refused
from agent_hook.protocol.values import Json, is_whole


@dataclass
class StreamAnswer(Answer):
    """`result` is the reply as far as it came, and `chunks` are its events."""

    is_whole: bool = True
    was_read_on: bool = False


def _text_field(holder: Any) -> str | None:
    if isinstance(holder, TextPart | ThinkingPart | ToolCallPart):
        names = ("content", "args")
    else:
        names = ("content_delta", "args_delta")
    return next((name for name in names if isinstance(getattr(holder, name, None), str)), None)


def _piece(holder: Any) -> str:
    name = _text_field(holder)
    return getattr(holder, name) if name else ""


def _carrier(event: Any) -> Any:
    return event.part if isinstance(event, PartStartEvent) else getattr(event, "delta", None)


def _with_piece(event: Any, piece: str) -> Any:
    holder = _carrier(event)
    if (name := _text_field(holder)) is None:
        return event
    return replace(
        event, **{"delta" if isinstance(event, PartDeltaEvent) else "part": replace(holder, **{name: piece})}
    )


def describe_events(events: Sequence[Any], reply: ModelResponse, captured_reply: Json) -> dict[str, Json]:
    text = "".join(_piece(_carrier(event)) for event in events)
    if not is_whole(captured_reply) or capture(text) != text:
        return {"events": None}
    rows: list[tuple[Any, list[int]]] = []
    for event in events:
        is_in_reply = isinstance(event, PartEndEvent) and [event.part] == reply.parts[event.index : event.index + 1]
        bare = replace(event, part=None) if is_in_reply else _with_piece(event, "")
        if not rows or rows[-1][0] != bare:
            rows.append((bare, []))
        rows[-1][1].append(len(_piece(_carrier(event))))
    described: dict[str, Json] = {"events": [keep(bare) | {"lengths": lengths} for bare, lengths in rows]}
    return described if text == "".join(map(_piece, reply.parts)) else described | {"text": text}


def revive_events(described: dict[str, Json], reply: ModelResponse) -> list[Any]:
    if described["events"] is None:
        raise Refused("its stream was redacted or not recorded whole")
    text = revive(described["text"], None, ("result",)) if "text" in described else "".join(map(_piece, reply.parts))
    events: list[Any] = []
    position = 0
    for row in described["events"]:
        bare = restore(row, "result", len(events))
        if isinstance(bare, PartEndEvent):
            bare.part = bare.part or reply.parts[bare.index]
        for length in row["lengths"]:
            events.append(_with_piece(bare, text[position : position + length]))
            position += length
    return events


class RecordedStream(CompletedStreamedResponse):
    def __init__(
        self, answer: StreamAnswer, parameters: ModelRequestParameters, run_dry: Callable[[], Awaitable[None]]
    ) -> None:
        self._events = answer.chunks or []
        super().__init__(answer.result, model_request_parameters=parameters, replay_events=self._events)
        self._answer = answer
        self._delivered = 0
        self._run_dry = run_dry
        self._until_closed = anyio.CancelScope()
        self._event_iterator = self._deliver(super().__aiter__())

    async def _deliver(self, events: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for event in events:
            self._delivered += 1
            yield event
        if self._answer.error is not None:
            raise self._answer.error
        if not self._answer.is_whole:
            with self._until_closed:
                await self._run_dry()

    async def close_stream(self) -> None:
        self._until_closed.cancel()

    @property
    def usage(self) -> RequestUsage:
        # A usage limit must not strike earlier in the stream than it did.
        return self.response.usage if self._delivered == len(self._events) else RequestUsage()

    def _response_without_parts(self) -> ModelResponse:
        return replace(self.response, parts=[], usage=self.usage)

    def get(self) -> ModelResponse:
        return self.response if self._delivered == len(self._events) else replace(super().get(), usage=self.usage)
