"""The breakpoints that all processes of one `agdbg run` share, as a file in that launch's folder."""

from pathlib import Path

import msgspec

from agent_hook import unguarded
from agent_hook.control.machine import Control
from agent_hook.shield import fails_open
from agent_hook.storage.home import is_locked, read_private, write_private


class Plan(msgspec.Struct):
    breakpoints: dict[int, str] = {}
    next_id: int = 1
    paused: bool = False
    """New processes start paused, until the first `continue`."""
    is_armed: bool = False
    """Whether the user has asked for any of this. A process that cannot load the hook still reads that."""


class SharedPlan:
    def __init__(self, folder: Path) -> None:
        self._path = str(folder / "plan.json")
        self.screen_lock = folder / "screen.lock"
        self._plan = Plan()
        self._seen: tuple[int, int] | None = None

    def _stamp(self) -> tuple[int, int] | None:
        try:
            stat = unguarded.stat(self._path)
        except OSError:
            return self._seen
        return stat.st_ino, stat.st_mtime_ns

    def has_changed(self) -> bool:
        return self._stamp() != self._seen

    @unguarded.off_the_loop()
    def has_screen(self) -> bool:
        return is_locked(self.screen_lock)

    @unguarded.off_the_loop()
    def read(self) -> Plan:
        stamp = self._stamp()
        self._plan = msgspec.json.decode(read_private(Path(self._path)), type=Plan)
        self._seen = stamp
        return self._plan

    @unguarded.off_the_loop()
    def write(self, plan: Plan) -> None:
        self._plan = plan
        write_private(Path(self._path), msgspec.json.encode(plan))

    @fails_open
    def publish(self, control: Control, *, ends_pause: bool = False) -> None:
        specs = {key: armed.spec for key, armed in control.breakpoints.items() if armed.run is None}
        paused = self._plan.paused and not ends_pause
        is_armed = paused or any(each.id in specs for each in control.user_breakpoints)
        plan = Plan(specs, control.next_breakpoint_id, paused, is_armed)
        if plan != self._plan:
            self.write(plan)
