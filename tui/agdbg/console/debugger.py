"""What one client knows and has chosen: its sources, the selected hold, and the cursor."""

import contextlib
import enum
from collections import ChainMap
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

import anyio
from anyio.abc import TaskGroup

from agdbg.console.selection import Selection
from agdbg.launch.folder import Launch, Progress
from agdbg.model.alignment import Pair, Side
from agdbg.model.branches import shown_change
from agdbg.model.entries import NOW, Entry, Run
from agdbg.model.history import History
from agdbg.model.payloads import Scope
from agdbg.progress import clear_progress, show_progress
from agdbg.sources.live import LiveProcess
from agdbg.sources.source import Source, let_the_screen_catch_up
from agent_hook.errors import Refused
from agent_hook.protocol.events import Hold
from agent_hook.protocol.values import Json
from agent_hook.storage.discovery import Announcement, live_processes

_SCAN_SECONDS = 0.1
_RESTING_SECONDS = 0.2


class Need(enum.IntEnum):
    """How much of a process must be known before a command can answer. Each takes in those before it."""

    STATUS = 1
    """Its holds and breakpoints."""
    HISTORY = 2
    FINDINGS = 3


class Frontend(Protocol):
    """What commands need from the screen, or from `exec` in its place."""

    is_screen: bool

    async def edit_json(self, title: str, text: str, apply: Callable[[str], Awaitable[object]]) -> bool:
        """Lets the user edit until `apply` stops refusing. False if they gave up."""

    async def edit_text(self, title: str, text: str, apply: Callable[[str], Awaitable[object]]) -> bool: ...

    async def choose_message(
        self, title: str, rows: list[tuple[str, str]], start: int, problem: str
    ) -> tuple[str, int] | None:
        """Of these (role, text), what to do to which: `edit`, `add`, `drop`, `undo` or `json`. None closes the list."""

    async def choose(self, title: str, question: str, options: list[tuple[str, str]]) -> int | None:
        """The index of the chosen (label, detail), or None."""

    async def confirm(self, question: str) -> bool: ...

    def copy(self, text: str) -> None: ...

    def show_side_by_side(self, left: Side, right: Side, pairs: list[Pair]) -> None: ...


class Debugger:
    def __init__(self, frontend: Frontend, launch: Launch | None = None) -> None:
        self.frontend = frontend
        self.launch = launch
        self.progress = Progress()
        self.sources: list[Source] = []
        self.current: Source | None = None
        self.cursor: Entry | None = None
        """None follows the agent."""
        self.cursor_seq = NOW
        self.pinned_run: Run | None = None
        self.filter: str | None = None
        self.coming_filter: str | None = None
        """One that is still being tried on the history."""
        self.matches: list[tuple[Entry, int]] = []
        """Where the last `find`, `lineage` or `blame` points."""
        self.comparison: tuple[tuple[Run, int], tuple[Run, int]] | None = None
        self.revision = 0
        self.selection = Selection()
        self._pinned_among = 0
        self._holds_seen: set[tuple[Source, int]] = set()
        self._changed: anyio.Event | None = None
        self._tasks: TaskGroup | None = None

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        failure = None
        async with anyio.create_task_group() as self._tasks:
            for source in self.sources:
                self._tasks.start_soon(source.follow)
            self._tasks.start_soon(self._scan_forever)
            if self.frontend.is_screen:
                self._tasks.start_soon(self._work_ahead_forever)
            try:
                yield
            except Exception as error:  # Raised outside the group, so that callers need not unwrap it.
                failure = error
            self._tasks.cancel_scope.cancel()
        if failure is not None:
            raise failure

    # Sources.

    def add(self, source: Source, *, detects_at_once: bool = False) -> Source:
        source.on_change = self.notify
        source.history.may_put_off_findings = not detects_at_once
        source.history.prices.come_in_turns = self.frontend.is_screen
        self.sources.append(source)
        self.current = self.current or source
        if self.launch is None and source.launch:
            self.launch = Launch(Path(source.launch))
        if self._tasks is not None:
            self._tasks.start_soon(source.follow)
        self.notify()
        return source

    def attach(self, process: Announcement) -> Source:
        known = (each for each in self.sources if isinstance(each, LiveProcess) and each.process.token == process.token)
        return next(known, None) or self.add(LiveProcess(process, as_screen=self.frontend.is_screen))

    def switch_to(self, source: Source) -> None:
        if source is not self.current:
            if self.current is not None:
                self.current.outline.set_filter(None)
            self.current, self.pinned_run, self.filter, self.matches = source, None, None, []
            self.selection.chosen = self.coming_filter = None
            self.look_at(None)

    def pin(self, source: Source, run: Run | None) -> None:
        """The user's own choice, which newer processes and runs do not take away."""
        self.switch_to(source)
        self.pinned_run, self._pinned_among = run, len(self.sources)
        source.outline.follow(None)
        self.selection.choose(None)
        self.look_at(None)

    @property
    def source(self) -> Source:
        if self.current is None:
            raise Refused("no process is attached yet")
        return self.current

    @property
    def live_sources(self) -> list[Source]:
        return [source for source in self.sources if not source.is_over]

    async def _scan_forever(self) -> None:
        while True:
            self.scan()
            for source in self.sources:
                if source.condition == "live" and source.history.open_runs:
                    source.history.tick(source.now)
            await anyio.sleep(_SCAN_SECONDS)

    def has(self, need: Need) -> bool:
        is_read = all(each.condition != "loading" for each in self.sources)
        if need is Need.STATUS:
            # Among several processes that hold nothing, only their histories tell which one is at work.
            is_settled = len(self.sources) == 1 or (self.current is not None and bool(self.current.status.holds))
            return is_read or (is_settled and all(each.condition != "loading" or each.is_live for each in self.sources))
        return is_read and (need is Need.HISTORY or self.current is None or self.current.history.has_all_findings)

    async def wait_for(self, need: Need) -> None:
        """No command answers from a part of what it needs."""

        def is_read() -> bool:
            if not self.frontend.is_screen and self.current is not None:
                show_progress(self.current.loaded or 0.0)
            return self.has(min(need, Need.HISTORY))

        while not self.has(need):
            await self.until(is_read)
            if need is Need.FINDINGS and self.current is not None:
                await self.current.detect()
                self.notify()
        clear_progress()

    async def wait_for_prices(self, history: History, run: Run) -> None:
        while not history.prices.are_ready(run):
            history.prices.work_on(run)
            await let_the_screen_catch_up()

    async def _work_ahead_forever(self) -> None:
        """A screen shows the diagram, the cost and the findings unasked. They come in turns, once all is read."""
        while True:
            cursor = self.cursor
            await anyio.sleep(_RESTING_SECONDS)
            # The work waits while the user moves about, so that it slows no key.
            while self.cursor is cursor and (source := self.current) is not None and source.condition != "loading":
                prices, priced = source.history.prices, source.history.prices.version
                if behind := self.runs_far_behind:
                    behind[0].trails.follow_some()
                elif prices.wanted:
                    prices.work_on(prices.wanted[-1])
                elif not source.history.has_all_findings:
                    source.history.detect_some(source.now)
                else:
                    break
                if source.history.has_all_findings or (behind and not self.runs_far_behind) or prices.version > priced:
                    self.notify()
                await let_the_screen_catch_up()

    @property
    def runs_far_behind(self) -> list[Run]:
        """Of the run in view and those around it, the ones whose trails the screen must not ask for yet."""
        return [run for run in self.run.lineage() if run.trails.is_far_behind] if self.run else []

    def scan(self) -> None:
        """Attaches to the processes that belong with those already attached."""
        if self.launch is not None:
            progress = self.launch.progress()
            wants_ended = self.frontend.is_screen or self.launch.was_started_here
            for process in self.launch.processes() if wants_ended else live_processes():
                if process.launch == str(self.launch.folder):
                    self.attach(process)
            if progress != self.progress:
                self.progress = progress
                self.notify()
        elif self.frontend.is_screen:
            for process in filter(self._is_related, live_processes()):
                self.attach(process)

    def _is_related(self, process: Announcement) -> bool:
        """A child of an attached process, or the same program started again, by hand or by a reloader."""
        attached = [source for source in self.sources if isinstance(source, LiveProcess)]
        return any(
            (process.parent_pid == source.pid and not source.is_over)
            or (source.is_over and process.name == source.name and process.started > source.history.last_time)
            for source in attached
        )

    def notify(self) -> None:
        self.selection.notice(self.current, self.hold)
        self._follow_the_work()
        self.revision += 1
        if self._changed is not None:
            self._changed.set()
            self._changed = None

    def _follow_the_work(self) -> None:
        current, ready = self.current, [each for each in self.sources if each.is_live]
        waiting = {(source, hold.id) for source in ready for hold in source.status.holds}
        if current is None or (current.condition == "loading" and not current.is_live):
            return
        fresh, self._holds_seen = waiting - self._holds_seen, waiting
        if current.status.holds or self.cursor is not None or (current.condition == "loading" and not fresh):
            return
        newest = self.sources[-1]
        if fresh:
            self.switch_to(next(iter(fresh))[0])
        elif len(self.sources) > self._pinned_among and (current.is_over or not current.history.runs):
            busy = [each for each in self.sources[self.sources.index(current) + 1 :] if each.history.runs]
            if busy or (current.is_over and newest.condition == "live"):
                self.switch_to(busy[-1] if busy else newest)

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._changed = self._changed or anyio.Event()
            await self._changed.wait()

    # Holds.

    @property
    def hold(self) -> Hold | None:
        return self.selection.resolve(self.current, self.cursor, self.pinned_run) if self.current else None

    def choose_hold(self, hold: Hold) -> None:
        self.selection.choose(hold)
        self.look_at(None)

    def require_hold(self) -> Hold:
        source, hold = self.source, self.hold
        if source.is_over:
            raise Refused("this is a recording" if source.condition == "recording" else "the process has ended")
        if hold is None and source.status.cannot_hold:
            raise Refused(source.status.cannot_hold)
        if self.cursor is None or source.hold_at(self.cursor) is None:
            self.selection.check(hold)
        if hold is None:
            raise Refused("nothing is held or idle; `pause` holds the agent at its next stop point")
        if hold.kind == "hold":  # What follows a `set` must reach the same hold, or none.
            self.selection.choose(hold)
        return hold

    def released(self, hold: Hold | None) -> None:
        self.selection.follow_branch_of(hold)
        self.look_at(None)

    # The cursor.

    def look_at(self, entry: Entry | None, seq: int | None = None) -> None:
        self.cursor, self.cursor_seq = entry, NOW if entry is None else seq or entry.seq
        self.comparison = None
        self.selection.show(self.current, self.hold)
        self.revision += 1

    def return_to_now(self) -> None:
        self.pinned_run = None
        self.look_at(None)

    @property
    def entry(self) -> Entry | None:
        """What the panes describe: the cursor's entry, else the selected hold's, else the latest call."""
        if self.cursor is not None or self.current is None:
            return self.cursor
        held = self.current.entry_of(self.hold) if self.hold else None
        if held is None and self.hold is not None and self.current.condition == "loading":
            return None  # Beside the hold, an older call would be taken for the held one.
        if held is not None and self.pinned_run is not None and self.selection.chosen is None:
            held = held if self.pinned_run.entry in held.lineage() else None
        if held is None and (latest := self.current.outline.followed) is not None:
            while inner := next((each for each in reversed(latest.children) if each.status), None):
                latest = inner
            return latest
        run = self.pinned_run or self.current.history.latest_run
        return held or (run.latest_call if run else None)

    @property
    def run(self) -> Run | None:
        entry = self.entry
        return entry.run if entry and entry.run else self.current.history.latest_run if self.current else None

    def require_run(self) -> Run:
        if self.source and self.run is None:
            raise Refused("no run has begun yet")
        assert self.run is not None
        return self.run

    def change_in(self, run: Run) -> tuple[int, int]:
        """The two moments between which its state is compared. They lie in the branch that is held or followed."""
        is_chosen = self.cursor or self.hold or self.source.outline.followed
        return shown_change(self.source.history, run, self.entry if is_chosen else None, self.cursor_seq)

    def scope(self) -> Mapping[str, Json]:
        recorded: Any = Scope(self.source.history, self.run, self.entry, self.cursor_seq, self.source.now)
        hold = self.hold if self.cursor is None else self.source.hold_at(self.cursor)
        return ChainMap(hold.values, recorded) if hold else recorded
