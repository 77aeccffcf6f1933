"""Transcripts as runs. Each reply is a model call whose prompt is the messages before it.

A reply that is split into items, blocks or lines counts once. A result belongs to the oldest unanswered call with its
id, so reused ids pair correctly, and a call with no result before the next reply is unfinished. Arguments that are not
a JSON object show under `arguments`, and a custom tool's text under `input`. Tokens that only the file's total has are
added to the run.
"""

import heapq
import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from agdbg.sources.foreign.transcripts.calls import calls_in, results_in
from agdbg.sources.foreign.transcripts.turns import Context, Cut, Missing, Note, Reply, Result, Said, Transcript, Turn
from agdbg.sources.foreign.writer import NOT_IN_THE_TRACE, GrowingList, Writer
from agdbg.text.values import embedded_json, preview
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.walk import capture
from agent_hook.protocol.conversation import Part, read_message
from agent_hook.protocol.events import Emit, End, Event, Failure, Log, Snapshot, Spent, Start, Usage
from agent_hook.protocol.usage import COUNTS
from agent_hook.protocol.values import ABSENT, Json, is_object

_TURNS_IN_A_BATCH = 100


def write_transcripts(name: str, transcripts: list[Transcript]) -> Iterator[tuple[bytes, float]]:
    """Recording lines, each batch with the fraction done."""
    turns = [turn for transcript in transcripts for turn in _all_turns(transcript)]
    is_timed = bool(turns) and all(turn.time for turn in turns if isinstance(turn, Said | Reply))
    writer = Writer(name, timed=is_timed)
    written = (turn for transcript in transcripts for turn in _write(writer, transcript, name, is_timed))
    for done, _ in enumerate(written, 1):
        if done % _TURNS_IN_A_BATCH == 0:
            yield writer.take(), done / len(turns)
    yield writer.take(), 1.0


def _all_turns(transcript: Transcript) -> Iterator[Turn]:
    for turn in transcript.turns:
        yield turn
        yield from _all_turns(turn) if isinstance(turn, Transcript) else ()


def _write(writer: Writer, transcript: Transcript, file_name: str, is_timed: bool) -> Iterator[Turn]:
    """Yields each turn once it is written. Agents take turns by their clocks; at a tie, a sub-agent goes first."""
    start = next((turn.time for turn in _all_turns(transcript) if turn.time), 0.0) * is_timed
    root = _RunWriter(writer, transcript, transcript.name or file_name, None, start)
    order = itertools.count()
    queue = [(start, 0, next(order), 0, root)]
    now = start
    while queue:
        now, height, number, index, run = heapq.heappop(queue)
        turns = run.transcript.turns
        if index == len(turns):
            if run is not root:
                run.end(now)
            continue
        if (inner := run.add(turns[index], now)) is not None:
            heapq.heappush(queue, (now, height - 1, next(order), 0, inner))
        yield turns[index]
        following = turns[index + 1].time * is_timed if index + 1 < len(turns) else now
        heapq.heappush(queue, (max(now, following), height, number, index + 1, run))
    root.end(now)


class _RunWriter:
    def __init__(self, writer: Writer, transcript: Transcript, name: str, parent: int | None, now: float) -> None:
        self.transcript = transcript
        self._writer = writer
        self._now = self._before = now
        thread_id = transcript.thread_id and safe_text(transcript.thread_id)
        self._run = self._write(Start(call=parent, kind="run", name=safe_text(name)[:200], thread_id=thread_id))
        self._request = {key: writer.shared(value) for key, value in transcript.request.items() if value}
        self._messages = GrowingList(writer)
        self._unanswered: list[tuple[Part, int]] = []
        self._commands: set[int] = set()
        self._calls_by_id: dict[str | None, int] = {}

    def _write(self, event: Event) -> int:
        return self._writer.write(event, self._now)

    def add(self, turn: Turn, now: float) -> "_RunWriter | None":
        """Returns the writer of a sub-agent that has begun."""
        self._before, self._now = self._now, now
        match turn:
            case Said():
                self._input(capture(turn.message))
            case Context():
                self._extend([capture(turn.message)], self._run)
            case Reply():
                self._reply(turn)
            case Result():
                call = self._result(_captured(turn.part))
                self._extend([] if turn.message is None else [capture(turn.message)], call)
            case Cut():
                self._give_up_on_results()
                self._messages = self._messages.first(turn.kept)
            case Note():
                self._write(Emit(call=self._run, name=safe_text(turn.name), data=capture(turn.data)))
            case Missing():
                self._write(Log(call=self._run, level="WARNING", logger="agdbg", message=safe_text(turn.text)))
            case Transcript():
                parent = self._calls_by_id.get(turn.called_by, self._run) if turn.called_by else self._run
                return _RunWriter(self._writer, turn, turn.name or "sub-agent", parent, now)
        return None

    def _extend(self, messages: list[Json], writer: int) -> None:
        for message in messages:
            self._messages.append(message)
        if messages:
            self._write(Snapshot(call=writer, state={"messages": self._messages.reference()}))

    def _reply(self, reply: Reply) -> None:
        self._give_up_on_results()
        items = [capture(item) for item in reply.items]
        call = self._model_call(reply, items) if reply.is_from_model else self._run
        if reply.is_kept:
            self._extend(items, call)
            for part in (part for item in items for part in calls_in(item)):
                self._tool_call(part)
        self._commands = {self._tool_call(_captured(part)) for part in reply.commands}

    def _model_call(self, reply: Reply, items: list[Json]) -> int:
        name = safe_text(reply.model or self.transcript.model or "assistant")
        args = {**self._request, "messages": self._messages.reference()} if items or reply.usage else {}
        # No file says when a request was sent, so the call begins where the turn before it ended.
        call = self._writer.write(Start(call=self._run, kind="model", name=name, args=args), self._before)
        result = items[0] if len(items) == 1 else {"output": items} if items else NOT_IN_THE_TRACE
        self._write(End(call=call, result=result, usage=reply.usage and _printable(reply.usage)))
        return call

    def _tool_call(self, part: Part) -> int:
        call = self._write(Start(call=self._run, kind="tool", name=part.name, args=_arguments(part.value)))
        self._unanswered.append((part, call))
        self._calls_by_id[part.call_id] = call
        return call

    def _input(self, captured: Json) -> None:
        call, message = self._run, read_message(captured)
        for part in results_in(captured):
            call = self._result(part)
        if message.role == "user" and message.text:
            self._write(Emit(call=self._run, name="user", data=capture(message.text)))
        self._extend([captured], call)

    def _result(self, result: Part) -> int:
        # Models reuse ids, so a result belongs to the oldest unanswered call with its id; without ids, its name.
        fitting = [pair for pair in self._unanswered if pair[0].call_id == result.call_id]
        if not fitting and (result.call_id is None or all(part.call_id is None for part, _ in self._unanswered)):
            fitting = self._unanswered
        pair = next((pair for pair in fitting if pair[0].name == result.name), fitting[0] if fitting else None)
        if pair is None:
            self._write(Emit(call=self._run, name="result without a call", data=result.value))
            return self._run
        self._unanswered.remove(pair)
        value = _joined(result.value)
        if result.is_error:
            text = str(value) if isinstance(value, str) else preview(value, 2000)
            self._write(End(call=pair[1], status="error", error=Failure(type="ToolError", message=text)))
        else:
            self._write(End(call=pair[1], result=value))
        return pair[1]

    def _give_up_on_results(self, *, is_last: bool = False) -> None:
        for part, call in self._unanswered:
            self._writer.write(End(call=call, status="unfinished"), self._before)
            if not (is_last or self.transcript.is_as_sent or call in self._commands):
                self._messages.append({"role": "tool", "tool_call_id": part.call_id, "content": NOT_IN_THE_TRACE})
        self._unanswered = []

    def end(self, now: float) -> None:
        self._before = self._now = now
        self._give_up_on_results(is_last=True)
        if (rest := _unaccounted(self.transcript)) is not None:
            self._write(Spent(call=self._run, usage=_printable(rest)))
        if (error := self.transcript.error) is None:
            self._write(End(call=self._run))
        else:
            kind, message, traceback = map(safe_text, (error.type, error.message, error.traceback))
            failure = Failure(type=kind, message=message, traceback=traceback)
            self._write(End(call=self._run, status="error", error=failure))


def _unaccounted(transcript: Transcript) -> Usage | None:
    """The part of the file's own total that none of its calls reports."""
    if transcript.total is None:
        return None
    usages = [
        turn.usage if isinstance(turn, Reply) else _unaccounted(turn) if isinstance(turn, Transcript) else None
        for turn in _all_turns(transcript)
    ]
    counts: dict[str, Json] = {
        name: max(0, (getattr(transcript.total, name) or 0) - sum(getattr(each, name) or 0 for each in usages if each))
        for name in COUNTS
    }
    counts |= {name: min(counts[name], counts["input_tokens"]) or None for name in COUNTS if name.startswith("cache")}
    rest = Usage(**counts, model=transcript.total.model or transcript.model)
    return rest if rest.tokens else None


def _printable(usage: Usage) -> Usage:
    tier = usage.tier and {key: safe_text(name) for key, name in usage.tier.items()}
    return replace(usage, model=usage.model and safe_text(usage.model), tier=tier)


def _captured(part: Part) -> Part:
    return part._replace(value=capture(part.value), name=safe_text(part.name))


def _arguments(raw: Json) -> Json:
    decoded = embedded_json(raw.strip() or "{}") if isinstance(raw, str) else ABSENT
    value = raw if decoded is ABSENT else capture(decoded)
    return value if is_object(value) else {} if value is None else {"arguments": value}


def _joined(content: Json) -> Json:
    """A result that is only text blocks, as its text."""
    if isinstance(content, list) and content and all(is_object(b) and isinstance(b.get("text"), str) for b in content):
        return capture("\n".join(block["text"] for block in content))
    return content
