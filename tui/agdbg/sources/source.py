"""What every source of events offers the debugger."""

import time
from collections.abc import Callable
from pathlib import Path

import anyio.lowlevel

from agdbg.model.entries import Entry
from agdbg.model.history import History
from agdbg.model.outline import Outline
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack, Command, Status, Tell
from agent_hook.protocol.events import Hold

_MOST_TURNS_GIVEN = 100
_EMPTY_TURN_SECONDS = 30e-6


async def let_the_screen_catch_up() -> None:
    """A key or a repaint takes many turns of the loop. With a batch indexed between each two, it would take seconds."""
    for _ in range(_MOST_TURNS_GIVEN):
        started = time.perf_counter()
        await anyio.lowlevel.checkpoint()
        if time.perf_counter() - started < _EMPTY_TURN_SECONDS:
            return


class Source:
    def __init__(self, name: str) -> None:
        self._name_until_loaded = name
        self.history = History()
        self.outline = Outline(self.history)
        self.status = Status()
        self.condition = "loading"
        """`loading`, `live`, `reconnecting`, `exited`, `reloaded`, `died`, `recording` or `failed`."""
        self.knows_status = False
        """Whether `status` is up to date. That is so long before a long history has been read."""
        self.was_live = False
        self.loaded: float | None = None
        """The fraction read so far, where that is known."""
        self.file: Path | None = None
        self.was_told_to_stop = False
        self.launch: str | None = None
        self.reached_by = ""
        """The options that `agdbg attach` needs for it."""
        self.problem: str | None = None
        self.told: list[str] = []
        """What clients without a screen have said that they do, until the screen has shown it."""
        self.on_change: Callable[[], None] = lambda: None

    @property
    def name(self) -> str:
        return self.history.header.name if self.history.header else self._name_until_loaded

    @property
    def pid(self) -> int | None:
        return self.history.header.pid if self.history.header else None

    @property
    def is_over(self) -> bool:
        return self.condition in ("exited", "reloaded", "died", "recording", "failed")

    @property
    def is_live(self) -> bool:
        """Whether the agent can be given commands."""
        return self.condition == "live" or (self.condition == "loading" and self.knows_status)

    @property
    def now(self) -> float:
        return self.history.last_time if self.is_over else time.time()

    def hold_at(self, entry: Entry) -> Hold | None:
        return next((hold for hold in self.status.holds if self.entry_of(hold) is entry), None)

    def entry_of(self, hold: Hold) -> Entry | None:
        return self.history.open_holds[hold.id][1] if hold.id in self.history.open_holds else None

    def status_of(self, entry: Entry) -> str:
        """An entry's status, as it is marked: also held, never to finish, or failed by what it returned."""
        if entry.kind != "idle" and entry.open_holds and self.hold_at(entry):
            return "held"
        if self.history.has_failed(entry):
            return "error"
        return "unfinished" if entry.status == "running" and self.is_over else entry.status

    def become(self, condition: str, problem: str | None = None) -> None:
        self.condition, self.problem = condition, problem
        if self.is_over:
            self.status = Status(lost_events=self.status.lost_events)
        self.on_change()

    def note_lost_events(self, count: int) -> None:
        self.status.lost_events = count
        if count:
            self.history.note_fault(f"{count} later events were not recorded, because the disk could not be written")

    async def detect(self) -> None:
        """Runs the detectors over what they have not seen, in turns."""
        while not self.history.has_all_findings:
            self.history.detect_some(self.now)
            await let_the_screen_catch_up()

    async def follow(self) -> None:
        """Feeds the history until nothing more can come."""
        raise NotImplementedError

    async def request(self, command: Command | Tell) -> Ack:
        raise Refused("this is a recording, so there is no agent to act on")
