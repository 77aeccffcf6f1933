"""The seal of a process that `agdbg run --replay` started. It is in force before the process has run any agent."""

from collections.abc import Callable
from pathlib import Path

from agent_hook.engine import hosting
from agent_hook.replay import seal
from agent_hook.replay.seal import Address
from agent_hook.replay.verdict import LaunchNotes, Notes
from agent_hook.storage.process_lineage import lineage
from agent_hook.storage.replay_settings import Settings
from agent_hook.unguarded import off_the_loop


class _LaunchJudge:
    def __init__(self, launch: Path, start_session: Callable[[], object]) -> None:
        self._start_session = start_session
        self._launch = launch
        self.notes: Notes = LaunchNotes(launch)

    @off_the_loop()
    def runs_for_real(self) -> bool:
        if (replay := self._replay()) is not None and replay.runs_for_real():
            return True
        # A process above this one has gone live, or is in a live tool, for which this one may be working.
        return any(any(self._launch.glob(f"live-{name}*")) for name in lineage()[:-1])

    def outside(self, address: Address) -> None:
        self._start_session()
        replay = self._replay()
        assert replay is not None  # A process that cannot replay has been stopped.
        replay.outside(address)

    def _replay(self) -> seal.Judge | None:
        return getattr(hosting.started, "replay", None)


def seal_process(launch: Path, settings: Settings, start_session: Callable[[], object]) -> None:
    seal.seal(_LaunchJudge(launch, start_session), settings.allow)
