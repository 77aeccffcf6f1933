"""The breakpoints that all processes of one `agdbg run` share, as a file in that launch's folder.

Each change also leaves an empty file with the next number. Every stop point asks whether that file exists, which is
quicker than asking for the plan's time, and cannot miss two changes in one tick of the clock.
"""

import contextlib
import itertools
import os
from pathlib import Path

import msgspec

from agent_hook import unguarded
from agent_hook.control.machine import Control
from agent_hook.shield import fails_open
from agent_hook.storage.home import PLAN_FILE, is_locked, read_private, write_private


class Plan(msgspec.Struct):
    breakpoints: dict[int, str] = {}
    next_id: int = 1
    paused: bool = False
    """New processes start paused, until the first `continue`."""
    is_armed: bool = False
    """Whether the user has asked for any of this. A process that cannot load the hook still reads that."""


class SharedPlan:
    def __init__(self, folder: Path) -> None:
        self._path = str(folder / PLAN_FILE)
        self.screen_lock = folder / "screen.lock"
        self._plan = Plan()
        self._changes_seen = 0
        self._next_mark = self._mark(1)

    def _mark(self, change: int) -> str:
        return f"{self._path}.{change}"

    def has_changed(self) -> bool:
        return unguarded.access(self._next_mark, os.F_OK)

    @unguarded.off_the_loop()
    def has_screen(self) -> bool:
        return is_locked(self.screen_lock)

    @unguarded.off_the_loop()
    def read(self) -> Plan:
        changes = self._changes_seen
        while os.path.exists(self._mark(changes + 1)):
            changes += 1
        self._plan = msgspec.json.decode(read_private(Path(self._path)), type=Plan)
        self._changes_seen, self._next_mark = changes, self._mark(changes + 1)
        return self._plan

    @unguarded.off_the_loop()
    def write(self, plan: Plan) -> None:
        self._plan = plan
        write_private(Path(self._path), msgspec.json.encode(plan))
        for change in itertools.count(self._changes_seen + 1):
            with contextlib.suppress(FileExistsError):
                Path(self._mark(change)).touch(0o600, exist_ok=False)
                break

    @fails_open
    def publish(self, control: Control, *, ends_pause: bool = False) -> None:
        specs = {key: armed.spec for key, armed in control.breakpoints.items() if armed.run is None}
        paused = self._plan.paused and not ends_pause
        is_armed = paused or any(each.id in specs for each in control.user_breakpoints)
        plan = Plan(specs, control.next_breakpoint_id, paused, is_armed)
        if plan != self._plan:
            self.write(plan)
