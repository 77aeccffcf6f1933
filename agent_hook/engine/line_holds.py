"""Holds at lines. Lines are traced only while a `break line` or a move by lines needs them."""

import atexit
import contextlib
import os
import sys
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from types import FrameType

from agent_hook import shield
from agent_hook.capture.locations import HOOK_FOLDER, is_comprehension
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.stubs import is_stub
from agent_hook.control import tally
from agent_hook.control.breakpoints import parse_breakpoint
from agent_hook.control.gate import LAPSE_REASON
from agent_hook.control.line_places import LinePlace
from agent_hook.control.line_stepping import LineStepper
from agent_hook.control.stops import Frame, Stop
from agent_hook.control.waiting import Verdict, Waiting
from agent_hook.engine import hosting, placing, states
from agent_hook.engine.calls import Call, Host
from agent_hook.engine.frames import capture_locals, own_frames
from agent_hook.engine.scopes import moment_in, stop_in
from agent_hook.engine.stop_points import arrive, obey, site_at
from agent_hook.errors import Refused
from agent_hook.protocol.nesting import past_functions
from agent_hook.storage import line_reach

if sys.version_info >= (3, 12):
    from agent_hook.engine.tracing import Tracer
else:
    from agent_hook.engine.tracing_3_11 import Tracer

_EVERY_LINE = range(sys.maxsize)
_ONLY_THREADING = "Python 3.11 traces only threads that `threading` starts, and 3.12 or later traces all"
_CALLS_THE_PROGRAM = tuple(
    HOOK_FOLDER + part.replace("/", os.sep)
    for part in ("capture/", "codec/", "control/", "engine/states.py", "process/dispatch.py")
)
"""Code that runs beneath these does so for the hook, such as a property that is being captured, and under its locks."""


@dataclass
class _Wanted:
    """Never changed but replaced, since traced threads read it without a lock."""

    places: dict[int, LinePlace] = field(default_factory=dict)
    steppers: list[LineStepper] = field(default_factory=list)
    _breaks: dict[str, set[int]] = field(default_factory=dict, compare=False)
    _lines: dict[str, Container[int]] = field(default_factory=dict, compare=False)

    def breaks_in(self, filename: str) -> set[int]:
        if filename not in self._breaks:
            named = {key: place for key, place in self.places.items() if place.names(filename)}
            tally.note(*(("loaded", key, filename) for key in named))
            self._breaks[filename] = {place.line for place in named.values()}
        return self._breaks[filename]

    def lines_in(self, filename: str) -> Container[int]:
        """Those of a file that must be traced."""
        if (lines := self._lines.get(filename)) is None:
            is_stepped = any(each.watches(filename) for each in self.steppers)
            self._lines[filename] = lines = _EVERY_LINE if is_stepped else self.breaks_in(filename)
        return lines


class LineWatch:
    def __init__(self, session: Host) -> None:
        self._session = session
        self._wanted = _Wanted()
        self._tracer = Tracer(self._lines_in, self.on_line)
        _end_lookout()
        self._lapses: dict[str, bool] = {}
        """Each says why lines can be missed, and whether a hold has told of it."""

    def require(self) -> None:
        self._tracer.require()

    def follow(self) -> None:
        control, wanted = self._session.gate.control, _Wanted()
        if not self._session.is_closed:
            wanted.places = {key: armed.place for key, armed in control.breakpoints.items() if armed.place}
            wanted.steppers = [each for each in control.steppers if isinstance(each, LineStepper) and each.needs_lines]
        if wanted == self._wanted:
            return
        self._look_for_lapse()
        added = dict(wanted.places.items() - self._wanted.places.items())
        for key, place in added.items():
            tally.note(*(("loaded", key, file) for file in place.loaded_files()))
        self._wanted = wanted
        try:
            self._tracer.start() if wanted.places or wanted.steppers else self._tracer.stop()
        except Refused as refusal:
            self._note_lapse(str(refusal))
        line_reach.mark_reached(added)

    def untraced_threads(self) -> str | None:
        return _note_untraced_threads(self._tracer, self._wanted.places)

    def take_lapse(self) -> str | None:
        self._look_for_lapse()
        untold = next((lapse for lapse, is_told in self._lapses.items() if not is_told), None)
        if untold is not None:
            self._lapses[untold] = True
        return untold

    def _look_for_lapse(self) -> None:
        if lapse := self._tracer.mend():
            self._note_lapse(lapse)

    def _note_lapse(self, cause: str) -> None:
        lapse = f"{LAPSE_REASON}: {cause}"
        self._lapses.setdefault(lapse, False)
        tally.note(*(("lapse", key, lapse) for key in self._wanted.places))

    def _lines_in(self, filename: str) -> Container[int]:
        lines = (wanted := self._wanted).lines_in(filename)
        return lines if wanted is self._wanted else self._lines_in(filename)

    def on_line(self, frame: FrameType) -> None:
        if reached := self._arrive(frame):
            call, arrival = reached
            obey(call, arrival.wait() if isinstance(arrival, Waiting) else arrival)

    @shield.shielded
    def _arrive(self, frame: FrameType) -> tuple[Call, Waiting | Verdict] | None:
        wanted, code, line, session = self._wanted, frame.f_code, frame.f_lineno, self._session
        if not all(each.needs_lines for each in wanted.steppers):
            with session.gate.lock:
                self.follow()
        # The function around a comprehension has already been held at its first line.
        is_repeat = is_comprehension(code) and line == code.co_firstlineno
        is_break = line in wanted.breaks_in(code.co_filename) and not is_repeat and not is_stub(code)
        if not (is_break or any(each.may_end_in(frame) for each in wanted.steppers)):
            return None
        if session is not hosting.started or _runs_for_the_hook(frame):
            return None
        call = past_functions(placing.enclosing_call(session))
        if call is None or ((aborted := call.frame.aborted_run) and aborted.ended is None):
            return None  # Its `finally` blocks must run to their end.
        states.snapshot(call.run_record, call)
        moment, where = moment_in(call), f"{code.co_filename}:{line}"
        arrival = arrive(
            call, moment, lambda: _stop_at(call, moment, frame), "blocking", lambda stop: site_at(call, stop, where)
        )
        return (call, arrival) if arrival else None


def _note_untraced_threads(tracer: Tracer, places: Mapping[int, LinePlace]) -> str | None:
    if not (threads := tracer.untraced_threads() if places else []):
        return None
    warning = safe_text(f"{LAPSE_REASON} in {', '.join(threads)}: {_ONLY_THREADING}")
    tally.note(*(("lapse", key, warning) for key in places))
    return warning


_lookouts: list[Tracer] = []


def look_out(specs: Mapping[str, str], start: Callable[[], Host | None]) -> None:
    """In a child process, which has no session until it runs an agent: a line breakpoint starts one too."""

    def on_line(frame: FrameType) -> None:
        session = start()
        _end_lookout()
        if session is not None and isinstance(session.gate.lines, LineWatch):
            session.gate.lines.on_line(frame)

    _end_lookout()
    places = {int(key): place for key, spec in specs.items() if (place := parse_breakpoint(spec).place)}
    _lookouts.append(tracer := Tracer(_Wanted(places).lines_in, on_line))
    atexit.register(_end_lookout)
    atexit.register(shield.fails_open(lambda: tracer in _lookouts and _note_untraced_threads(tracer, places)))
    try:
        tracer.start()
    except Refused as refusal:
        tally.note(*(("lapse", key, f"{LAPSE_REASON}: {refusal}") for key in places))
    line_reach.mark_reached(places)


def _end_lookout() -> None:
    with contextlib.suppress(IndexError):
        _lookouts.pop().stop()


def _stop_at(call: Call, moment: Frame, frame: FrameType) -> Stop:
    stop = stop_in(call, moment, "line", frame.f_code.co_name, "at")
    of_the_call = stop.scope
    stop.scope = lambda: {**of_the_call(), "args": call.captured_args or {}, "locals": capture_locals(frame)}
    stop.stack, stop.passive = own_frames(frame, is_held=True), True
    return stop


def _runs_for_the_hook(frame: FrameType | None) -> bool:
    while frame is not None and not frame.f_code.co_filename.startswith(_CALLS_THE_PROGRAM):
        frame = frame.f_back
    return frame is not None
