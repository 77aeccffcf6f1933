"""Stands in for the lines of a recording that cannot be read, so that what needed them is unknown and not wrong."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from agdbg.model.history import History
from agent_hook.protocol.decoding import UNREADABLE, decode_line, known_lines
from agent_hook.protocol.events import FORMAT_VERSION, Event, Fault, Header, Line, Snapshot, Start
from agent_hook.protocol.references import LOST
from agent_hook.storage.recording_files import RecordingFiles

_CALL = re.compile(rb'"call": ?(\d{1,18})[,}]')
_BEGINNING = re.compile(
    rb'\{"type":"(?P<type>start|end|chunk|snapshot|emit|log|enter|held|released|spent)","seq":(?P<seq>\d{1,18}),'
    rb'"time":[\d.]+,(?:"call":(?P<call>\d{1,18})[,}])?'
    rb'(?:"kind":"(?P<kind>run|step|model|tool|function)",(?:"name":"(?P<name>[\w .-]{1,200})",)?)?'
)


class Mender:
    """Feeds the history the batches that are whole, so as to decode them only once, and yields the others, mended.

    It asks the history what is open, so each batch must be fed before the next is taken.
    """

    def __init__(self, path: Path, files: RecordingFiles, history: History) -> None:
        self._path = path
        self._files = files
        self._history = history
        self._line_number = 0
        self._damaged: list[tuple[str, bytes]] = []
        """Since the last event: the next one's number tells how many events they were."""

    def batches(self) -> Iterator[tuple[bytes, float]]:
        unfinished = bytearray()
        for data, done in self._files.joined():
            lines, newline, rest = data.rpartition(b"\n")
            if newline:
                yield from ((mended, done) for mended in self._mend(b"".join((unfinished, lines, newline))))
                unfinished.clear()
            unfinished += rest
        if self._damaged:
            yield self._stand_ins(self._history.last_seq + 2), 1.0
        yield bytes(unfinished), 1.0  # Torn by a kill, if anything. Nothing came after it that could need it.

    def _mend(self, lines: bytes) -> Iterator[bytes]:
        raws = lines.split(b"\n")[:-1]
        if not self._damaged and (decoded := known_lines(raws)) is not None:
            self._line_number += len(raws)
            self._history.feed(lines, decoded)
            yield b""
            return
        whole: list[bytes] = []
        for raw in raws:
            self._line_number += 1
            try:
                line = decode_line(raw) if raw.strip() else None
            except UNREADABLE as error:
                self._damaged.append((f"line {self._line_number} of the recording cannot be read: {error}", raw))
                continue
            if self._damaged and isinstance(line, Event):
                yield b"".join(whole)
                whole = [self._stand_ins(line.seq)]
            whole.append(raw + b"\n")
        yield b"".join(whole)

    def _stand_ins(self, next_seq: int) -> bytes:
        history, (damaged, self._damaged) = self._history, (self._damaged, [])
        seq, time = history.last_seq, history.last_time
        lines: list[Line] = [Fault(seq=seq, time=time, message=message, is_gap=True) for message, _ in damaged]
        if history.header is None:
            lines.insert(0, Header(format="agdbg", version=FORMAT_VERSION, pid=0, name=self._path.name, time=0))
        legible = {int(found["seq"]): found for _, raw in damaged for found in _BEGINNING.finditer(raw)}
        # A run that was exported alone has holes in its numbers too; a line is at least this long.
        most = sum(1 + len(raw) // 32 for _, raw in damaged)
        missing = {*range(seq + 1, min(next_seq, seq + 1 + most)), *(each for each in legible if seq < each < next_seq)}
        for each in sorted(missing):
            lines += self._stand_in(each, time, legible.get(each))
        return msgspec.json.Encoder().encode_lines(lines)

    def _stand_in(self, seq: int, time: float, legible: re.Match[bytes] | None) -> list[Event]:
        known = {name: part.decode() for name, part in legible.groupdict().items() if part} if legible else {}
        call = self._history.entry(int(known["call"])) if "call" in known else None
        if known.get("type", "snapshot") not in ("start", "snapshot"):
            return []
        name = known.get("name", "(unknown)")
        if known.get("type") == "start" and call is not None:
            return [Start(seq=seq, time=time, call=call.seq, kind=known.get("kind", "function"), name=name, args=LOST)]
        # A call whose place is unknown takes its changes of state with it, away from the run that it was in.
        open_runs = (run for run in self._history.runs if run.entry.status == "running")
        runs = [call.run] if call and call.run else open_runs
        states: list[Event] = [Snapshot(seq=seq, time=time, call=run.entry.seq, state=LOST) for run in runs]
        is_start = known.get("type") == "start" or (not known and seq in self._calls)
        return states + [Start(seq=seq, time=time, kind="run", name=name, args=LOST)] * is_start

    @functools.cached_property
    def _calls(self) -> set[int]:
        """The numbers that any line refers to as its call."""
        found: set[int] = set()
        earlier = b""
        with contextlib.suppress(OSError):
            for data, _ in self._files.joined():
                found.update(map(int, _CALL.findall(earlier[-32:] + data)))
                earlier = data
        return found
