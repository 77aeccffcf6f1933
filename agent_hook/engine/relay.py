"""One streamed call between its source and its reader: records each chunk, and holds some back for an edit.

The call is the current one only while its source runs, not while the reader does.
"""

import inspect
from collections.abc import Callable, Generator
from typing import Any

from agent_hook.control.stops import Mode, Phase
from agent_hook.engine import recording
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Invoke, Outcome
from agent_hook.engine.lifecycle import lifecycle, run_dry, settle, take_answer
from agent_hook.engine.position import inside
from agent_hook.engine.specs import Answer
from agent_hook.engine.streams import AFTER_CHUNKS
from agent_hook.protocol.values import same
from agent_hook.shield import fails_open, shielded

_LATE_EDIT = "the program already has the first chunks; an edit changes only what the framework does with the reply"


class Deliver:
    """Yielded for the driver to give the reader a chunk. It sends back an `Outcome`: what the reader sent or threw."""

    __slots__ = ("chunk",)

    def __init__(self, chunk: Any) -> None:
        self.chunk = chunk


class _End(Outcome):
    """The source has no more chunks. Its value is what a generator returned."""


class _Pull:
    """Gets the source's next chunk, or closes it, as the reader's last move asks."""

    def __init__(self, call: Call, source: Any, move: Outcome) -> None:
        self._call, self._source, self._move = call, source, move

    def wait(self) -> Outcome:
        source, thrown = self._source, self._move.take_error()
        try:
            with inside(self._call):
                if isinstance(thrown, GeneratorExit):
                    return _End(source.close() if hasattr(source, "close") else None)
                if thrown is not None:
                    return Outcome(source.throw(thrown)) if inspect.isgenerator(source) else Outcome(error=thrown)
                return Outcome(next(source) if self._move.value is None else source.send(self._move.value))
        except StopIteration as stop:
            return _End(stop.value)
        except Exception as error:
            return Outcome(error=error)
        finally:
            del thrown

    async def wait_async(self) -> Outcome:
        source = self._source
        if not hasattr(source, "__anext__"):
            return self.wait()
        thrown = self._move.take_error()
        try:
            with inside(self._call):
                if isinstance(thrown, GeneratorExit):
                    return _End(await source.aclose() if hasattr(source, "aclose") else None)
                if thrown is not None:
                    return Outcome(await source.athrow(thrown)) if inspect.isasyncgen(source) else Outcome(error=thrown)
                return Outcome(await (anext(source) if self._move.value is None else source.asend(self._move.value)))
        except StopAsyncIteration:
            return _End()
        except Exception as error:
            return Outcome(error=error)
        finally:
            del thrown


class Relay:
    def __init__(self, call: Call, open_source: Callable[[], Any], mode: Mode) -> None:
        self._call = call
        call.is_streamed = True
        self._open_source = open_source
        self._mode: Mode = mode
        self._described = call.spec.chunks
        self._held: list[Any] = []
        self._delivered = 0
        self._unedited: Any = None
        self._has_source = False

    def flow(self) -> Generator[Any, Any, Outcome]:
        outcome = yield from lifecycle(self._call, self._attempt, self._mode, self._apply_edit)
        for chunk in self._held:
            (yield Deliver(chunk)).unwrap()
        return outcome if self._has_source else Outcome(error=outcome.take_error())

    def _attempt(self) -> Generator[Any, Any, Phase | None]:
        call, answer = self._call, take_answer(self._call)
        self._held, self._has_source = [], True
        with inside(call):
            opened = yield Invoke(lambda: self._source_for(answer))
        if opened.error is not None:
            return settle(call, opened)
        last = yield from self._pass_on(opened.value)
        if answer is not None and answer.was_left_early and last.error is None:
            read = len(answer.chunks or ())
            problem = f"the recording has run dry: it has only {read} chunk{'s' * (read != 1)} of {call.name}"
            last = yield from run_dry(call, problem, self._mode)
        if call.stream is not None:
            call.stream.flush()
            if answer is not None and answer.sent is not None and not same(answer.sent, call.stream.sent):
                last = yield from run_dry(call, f"{call.name} was sent other values than in the recording", self._mode)
        return self._finish(last, answer) if last.error is None else settle(call, last)

    def _source_for(self, answer: Answer | None) -> Any:
        if answer is None:
            return self._open_source()
        if answer.chunks is None:  # A test's script, or a recording of a call that was not streamed.
            answer.chunks = self._split(answer.result) if answer.error is None else []
            answer.result = answer.result if self._described else None
        return self._call.spec.play(answer) if self._call.spec.play else _played(answer)

    def _split(self, result: Any) -> list[Any]:
        if self._described is not None:
            return list(self._described.split(result))
        return [result] if isinstance(result, str) and result else list(result or ())

    def _pass_on(self, source: Any) -> Generator[Any, Any, Outcome]:
        """Returns how the source ended."""
        call, move = self._call, Outcome()
        while True:
            closing = move.error if isinstance(move.error, GeneratorExit) else None
            pulled = yield _Pull(call, source, move)
            if closing is not None:
                try:
                    pulled.unwrap()
                    raise closing
                finally:
                    del closing  # Its traceback holds this frame, and that cycle would delay the program's finalizers.
            if pulled.error is not None or type(pulled) is _End:
                ended: Outcome = pulled
                return ended
            if call.kind != "run":
                recording.stream_of(call).add(pulled.value)
            if self._held or self._holds_back(pulled.value):
                self._held.append(pulled.value)
                move = Outcome()
            else:
                self._delivered += 1
                call.refusals = AFTER_CHUNKS
                move = yield Deliver(pulled.value)
                if move.value is not None and call.stream is not None:
                    call.stream.note_sent(move.value)

    @shielded
    def _holds_back(self, chunk: Any) -> bool:
        described = self._described
        return bool(described and described.holds_back and described.holds_back(chunk))

    def _finish(self, last: Outcome, answer: Answer | None) -> Phase | None:
        if self._call.kind == "run":
            return recording.succeed(self._call, last.value)
        call, stream = self._call, recording.stream_of(self._call)
        if self._described is None:  # The chunks are the result that is shown, beside what the generator returned.
            call.pending, call.refusals, call.native = False, AFTER_CHUNKS, last.value
            call.result_as_captured = call.recorded_result = stream.whole()
            if call.kind == "model":
                recording.count_usage(call)
            return "after"
        if self._delivered and self._held and self._described.amend is not None:
            call.refusals = {word: why for word, why in AFTER_CHUNKS.items() if word in ("set args", "retry")}
            call.warning = _LATE_EDIT
        self._unedited = fails_open(self._described.join)(stream.chunks)
        if self._unedited is None and answer is not None:
            self._unedited = answer.result
        return recording.succeed(call, self._unedited)

    def _apply_edit(self) -> None:
        call, described = self._call, self._described
        is_edited = call.is_made_up or (described is not None and call.native is not self._unedited)
        if call.error is not None or not is_edited:
            return
        delivered = call.stream.chunks[: self._delivered] if call.stream else []
        if not self._delivered:
            self._held, self._has_source = self._split(call.native), False
        elif (amended := self._amended()) is not None:
            self._held = amended
        if call.stream is not None and described is not None:
            call.stream.replace_transcript([*delivered, *self._held])

    @shielded
    def _amended(self) -> list[Any] | None:
        """None after a fault of the adapter. The reader then gets the chunks as they came."""
        amend = self._described.amend if self._described else None
        return None if amend is None else list(amend(self._call.native, self._held))


def _played(answer: Answer) -> Generator[Any, Any, Any]:
    for chunk in answer.chunks or ():  # noqa: UP028 (a list cannot be sent to)
        yield chunk
    if answer.error is not None:
        raise answer.error
    return answer.result
