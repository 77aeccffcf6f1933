"""Tells the console what happened without being asked: a new hold, a new process, an ending."""

from collections.abc import Iterator

from rich.text import Text

from agdbg.console.breaks import parsed_breakpoint
from agdbg.console.debugger import Debugger
from agdbg.sources.source import Source
from agdbg.text.safe import styled
from agdbg.text.schemas import signature
from agdbg.text.summaries import hold_lines
from agdbg.ui.keys import Keymap
from agent_hook.protocol.paths import suggest

_FAULTS_ANNOUNCED = 5
_ENDINGS = {
    "exited": ("has ended", ""),
    "reloaded": ("was stopped for a reload. The breakpoints stay for the next process", ""),
    "died": ("was killed or crashed. Its history stays open", "red"),
    "reconnecting": ("cannot be reached; trying again. Its holds stay as they are", "yellow"),
}


_NOT_BY_HAND = {
    "withdrawn": "its task was cancelled",
    "timeout": "its wait timed out",
    "program": "the program answered",
}


class Announcer:
    def __init__(self, debugger: Debugger, keymap: Keymap) -> None:
        self._keymap = keymap
        self._debugger = debugger
        self._holds: set[tuple[Source, int]] = set()
        self._resting: list[tuple[Source, int]] = []
        self._faults: set[tuple[Source, str]] = set()
        self._conditions: dict[Source, str] = {}
        self._runs_ended: dict[Source, int] = {}
        self._limits: dict[Source, str] = {}
        self._current: Source | None = None
        self._exit_code: int | None = None
        self._failed = False

    def news(self) -> Iterator[Text]:
        debugger = self._debugger
        for source in debugger.sources:
            while source.told:
                yield styled((source.told.pop(0), "bold magenta"))
            if self._conditions.get(source) != source.condition:
                self._conditions[source] = source.condition
                text, style = (source.problem, "red") if source.problem else _ENDINGS.get(source.condition, ("", ""))
                yield from [styled((f"{source.name} (pid {source.pid}) {text}.", style))] if text else ()
            if source.status.cannot_hold and self._limits.get(source) != source.status.cannot_hold:
                self._limits[source] = source.status.cannot_hold
                yield styled((f"{source.status.cannot_hold}.", "yellow"))
        if debugger.current is not self._current:
            if self._current is not None and debugger.current is not None:
                now, runs = f"{debugger.current.name} (pid {debugger.current.pid})", self._keymap.label("runs")
                yield styled((f"following {now}; {runs} lists earlier runs", "dim"))
            self._current = debugger.current
        if debugger.progress.exit_code != self._exit_code:
            self._exit_code = code = debugger.progress.exit_code
            if code is not None:
                self._failed = code > 0
                ending = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
                ways = f"{self._keymap.label('output')} shows its output, `restart` runs it again"
                yield styled((f"the program {ending}; {ways}", "red" if code else "dim"))
                for line in debugger.launch.exit_report() if debugger.launch else ():
                    yield styled((f"! {line}", "yellow"))
        yield from self._new_faults()
        yield from self._new_outcomes()
        yield from self._new_holds()

    def _new_outcomes(self) -> Iterator[Text]:
        for source in self._debugger.live_sources:
            imported = source.status.imported
            if imported and imported.is_ready and self._runs_ended.get(source) != imported.ended:
                self._runs_ended[source] = imported.ended
                saved = f", {self._keymap.label('load')} loads a saved thread" * imported.has_threads
                news = imported.outcome or f"is imported: {self._keymap.label('start')} starts it{saved}"
                yield styled((f"{imported.name} {news}", "red" if news.startswith(("raised", "could not")) else ""))

    def _new_faults(self) -> Iterator[Text]:
        """What the hook failed at, and a breakpoint whose name is close to one that the program has."""
        for source in self._debugger.sources:
            said = [entry.name for entry in source.history.top_level[-_FAULTS_ANNOUNCED:] if entry.kind == "fault"]
            for each in source.status.breakpoints:
                wanted = parsed_breakpoint(each.id, each.spec)
                names = source.status.names.get(wanted.kind, [])
                if not each.hits and not any(map(wanted.matches_name, names)) and (hint := suggest(wanted.glob, names)):
                    said.append(f"breakpoint {each.id}: no known {wanted.kind} matches {wanted.glob}{hint}")
            for message in said:
                if (source, message) not in self._faults:
                    self._faults.add((source, message))
                    yield styled((f"! {message}", "yellow"))

    def take_failure(self) -> bool:
        """True once after the program has failed, when its output is what the user needs to see."""
        failed, self._failed = self._failed, False
        return failed

    def _new_holds(self) -> Iterator[Text]:
        waiting = {(source, hold.id): hold for source in self._debugger.live_sources for hold in source.status.holds}
        # Machines come to rest after every event, and a program may have many.
        resting = [key for key, hold in waiting.items() if hold.subject == "machine"]
        for (source, hold_id), hold in waiting.items():
            is_noise = hold.subject == "machine" and (len(resting) > 1 or hold is not self._debugger.hold)
            if (source, hold_id) not in self._holds and not is_noise:
                first, *rest = hold_lines(hold)
                yield first if source is self._debugger.current else styled(f"pid {source.pid} ", first)
                yield from rest
                if hold.accepts and "send" in hold.allows:
                    ways = (
                        f"send {name} {'' if s is None else signature(s)}".strip() for name, s in hold.accepts.items()
                    )
                    yield styled(("  " + "   ".join(ways), "bold"))
        for source, hold_id in self._holds - waiting.keys():
            how = source.history.how_holds_ended.get(hold_id)
            if how in _NOT_BY_HAND and not source.is_over and (source, hold_id) not in self._resting:
                yield styled((f"hold {hold_id} has gone: {_NOT_BY_HAND[how]}", "dim"))
        self._holds, self._resting = set(waiting), resting
