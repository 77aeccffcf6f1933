"""A streamed model call. The SDK acts only on its last event, so that one can wait for the hold after the call."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from agents.exceptions import ModelBehaviorError

from agent_hook.adapters.openai_agents import replies
from agent_hook.adapters.openai_agents.model_call import ModelCall
from agent_hook.adapters.openai_agents.replies import Reply
from agent_hook.adapters.openai_agents.requests import Request
from agent_hook.adapters.openai_agents.run import AgentsRun
from agent_hook.adapters.openai_agents.transcript import Transcript, revive_events
from agent_hook.codec.describing import describe_error
from agent_hook.codec.reviving import revive, revive_error
from agent_hook.engine.answer import Answer
from agent_hook.engine.flow import follow_async
from agent_hook.errors import Aborted
from agent_hook.protocol.events import Failure
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded

_DELIVERED = "the program already has the events of this stream"
_FAILED_STREAM = ("response.failed", "response.incomplete", "response.error", "error")
_END = object()
_RAN_DRY = "the recording has run dry: the program cancelled this stream in it"


@dataclass
class _RecordedStream(Answer):
    retries: int = 0


class StreamedCall(ModelCall):
    def __init__(self, run: AgentsRun, request: Request) -> None:
        super().__init__(run, request)
        self._options: Mapping[str, Any] = {}
        self._kept_back: list[Any] = []
        self._last_type: str | None = None
        self._transcript = Transcript()
        self._recorded: _RecordedStream | None = None

    async def events(
        self, original: Callable[..., AsyncGenerator[Any, None]], options: Mapping[str, Any]
    ) -> AsyncGenerator[Any, None]:
        self._options = options
        self.begin()
        try:
            await self._hold("before")
            while self.pending:
                recorded, self._recorded = self._recorded, None
                try:
                    source = self._play(recorded) if recorded else original(**{**options, "get_stream": self.sender()})
                    async with contextlib.aclosing(self._relay(source)) as events:
                        async for event in events:
                            self._transcript.add(event)
                            yield event
                except Exception as error:
                    await self._hold(self.fail(error))
                    if self.error is error:
                        for event in self._kept_back:
                            self._transcript.add(event)
                            yield event
                        raise
                else:
                    await self._hold(self.succeed(self.result))
        except BaseException as error:
            # The SDK raises on such an event, and all that arrives here is the closing of this generator.
            has_failed = isinstance(error, GeneratorExit) and self._last_type in _FAILED_STREAM
            self.end(ModelBehaviorError(f"the stream ended with {self._last_type}") if has_failed else error)
            raise
        ending = self._ending(self.settle())
        for event in ending:
            self._transcript.add(event)
        self.end()
        for event in ending:
            yield event

    async def _hold(self, phase: str | None) -> None:
        with self.inside():
            await self.hold_async(phase)

    async def _relay(self, source: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
        self._kept_back = []
        try:
            while True:
                with self.inside():
                    event = await anext(source, _END)
                if event is _END:
                    return
                if self._keeps_back(event):
                    self._kept_back.append(event)
                else:
                    self.refuse(_DELIVERED, "set args", "set result", "return", "retry")
                    yield event
        finally:
            with self.inside():
                await source.aclose()

    @shielded
    def _keeps_back(self, event: Any) -> bool:
        self._last_type = getattr(event, "type", None)
        if self._last_type == "response.output_text.delta":
            self.chunks.add_text(event.delta)
        if self._last_type == "response.completed":
            self.result = self.receive(event, event.response)
            if self.session.gate.is_armed or self.session.answers is not None:
                self.chunks.flush()
                self.refusals = {w: why for w, why in self.refusals.items() if w not in ("set result", "return")}
                self.warn("the program already has the deltas; an edit changes only what the SDK does with the reply")
                return True
        return bool(self._kept_back)

    def _ending(self, changed: Reply | None) -> list[Any]:
        if changed is None:
            return self._kept_back
        if not self._kept_back:
            return list(replies.as_events(changed))
        return [replies.as_last_event(changed, self._kept_back[0]), *self._kept_back[1:]]

    # Replay. The recorded events take the place of the model's, and go the same way.

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        described = {"error": describe_error(error)} if isinstance(error, Exception) else {}
        if not self._transcript.length:
            return described
        described["events"] = self._transcript.for_replay()
        if retries := sum(self._options.get("failed_retry_attempts_out") or ()):
            described["retries"] = retries
        return described

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        if "events" not in described:
            return super().revive(result, described, failure)
        if failure is None:
            revive(result, None, ("result",))  # Names a redacted part by the path that the user sees.
        return _RecordedStream(
            chunks=revive_events(described["events"]),
            error=revive_error(failure, described["error"]) if failure and "error" in described else None,
            retries=described.get("retries", 0),
            was_left_early=failure is not None and "error" not in described,
        )

    def take_answer(self, answer: Answer) -> str | None:
        if not isinstance(answer, _RecordedStream):
            return super().take_answer(answer)
        self.is_replayed, self.usage, self._recorded = True, answer.usage, answer
        return None

    async def _play(self, recorded: _RecordedStream) -> AsyncGenerator[Any, None]:
        self._options.get("failed_retry_attempts_out", [])[:] = [recorded.retries]
        for event in recorded.chunks or ():
            await asyncio.sleep(0)  # The program reads each event as it comes, and may act on it.
            yield event
        if recorded.error is not None:
            raise recorded.error
        if recorded.was_left_early and (answers := self.session.answers) is not None:
            await follow_async(answers.lacks(self, _RAN_DRY, "awaiting"))
            raise Aborted  # The start of a reply must not pass for all of it.
