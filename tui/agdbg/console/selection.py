"""Which hold commands act on. A command meant for one hold must never reach another."""

import time

from agdbg.model.entries import Entry, Run
from agdbg.sources.source import Source
from agent_hook.errors import Refused
from agent_hook.protocol.events import Hold


def by_urgency(holds: list[Hold]) -> list[Hold]:
    """Holds, then idle runs, oldest first. Machines at rest keep nobody waiting, and come last."""
    return sorted(holds, key=lambda hold: (hold.kind != "hold", hold.subject == "machine"))


class Selection:
    def __init__(self) -> None:
        self.chosen: int | None = None
        self.decided_at = 0.0
        """When the user made up their mind about the command now running: as they began to type it, say."""
        self._stepping_from: int | None = None
        self._shown: tuple[Source, int] | None = None
        self._shows_machine = False
        self._surprise: tuple[float, str] | None = None

    def resolve(self, source: Source, cursor: Entry | None, pinned: Run | None) -> Hold | None:
        """The hold under the cursor, the chosen one, where the stepped branch arrived, or the oldest."""
        holds = source.status.holds
        meant = [
            *(hold for hold in holds if cursor is not None and source.entry_of(hold) is cursor),
            *(hold for hold in holds if hold.id == self.chosen),
            *(hold for hold in holds if self._stepping_from and hold.stepped_from == self._stepping_from),
        ]
        if (followed := source.outline.followed) is not None:
            meant += [hold for hold in holds if (entry := source.entry_of(hold)) and followed in entry.lineage()]
        if pinned is not None and pinned.entry.status == "running":
            holds = [hold for hold in holds if (entry := source.entry_of(hold)) and pinned.entry in entry.lineage()]
        return next(iter([*meant, *by_urgency(holds)]), None)

    def choose(self, hold: Hold | None) -> None:
        self.chosen, self._stepping_from, self._surprise = hold.id if hold else None, None, None

    def follow_branch_of(self, hold: Hold | None) -> None:
        """This client released the hold itself."""
        self.choose(None)
        self._stepping_from = hold.id if hold else None

    def show(self, source: Source | None, hold: Hold | None) -> None:
        """The user moved the selection, so there is no surprise in it."""
        self._shown = (source, hold.id) if source and hold else None
        self._shows_machine = hold is not None and hold.subject == "machine"

    def notice(self, source: Source | None, hold: Hold | None) -> None:
        """The agent or another client changed something."""
        # A machine leaves its rest for the very transition that is then held.
        earlier = None if self._shows_machine and not (hold and hold.kind == "idle") else self._shown
        self.show(source, hold)
        if earlier is None or earlier == self._shown or (hold and hold.stepped_from == (self._stepping_from or -1)):
            return
        if all(each.id != earlier[1] for each in earlier[0].status.holds):
            with_process = f" with process {earlier[0].pid}" if earlier[0].is_over else ""
            self._surprise = time.monotonic(), f"hold {earlier[1]} has gone{with_process}"

    def check(self, hold: Hold | None) -> None:
        """Refuses, once, a command that was meant for a hold that is no longer the selected one."""
        surprise, self._surprise = self._surprise, None
        if self.chosen is not None and (hold is None or hold.id != self.chosen):
            gone, self.chosen = self.chosen, None
            raise Refused(f"hold {gone} has gone; `holds` lists what is left")
        if surprise is not None and surprise[0] >= self.decided_at:
            raise Refused(f"{surprise[1]}; `holds` lists what is left")
