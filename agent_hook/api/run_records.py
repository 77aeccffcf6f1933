"""The record of one `agent_hook.run(...)`, apart from it so that a program whose hook is off loads no engine."""

from collections.abc import Mapping
from typing import Any

from agent_hook.engine import placing, recording, specs
from agent_hook.engine.calls import ActiveRun, Host
from agent_hook.engine.flow import follow, follow_async
from agent_hook.engine.moments import Moment
from agent_hook.engine.position import current_call
from agent_hook.engine.stop_points import last_phase, stop_point
from agent_hook.shield import fails_open


@fails_open
def _declare_machine(run: ActiveRun, machine: Mapping[str, Any]) -> None:
    from agent_hook.statechart.reading import read_machine

    recording.declare(run, read_machine(machine))


class RunRecord:
    def __init__(
        self, session: Host, name: str, state: Any, machine: Mapping[str, Any] | None, thread_id: str | None
    ) -> None:
        spec = specs.Run(name, state=state, thread_id=thread_id)
        self.run = placing.new_run(session, spec, placing.open_call(session))
        recording.begin(self.run)
        if machine is not None:
            _declare_machine(self.run, machine)
        self._outer = current_call.get()
        current_call.set(self.run)

    def note_refusal(self, name: str, cause: str, message: str, data: Any) -> None:
        Moment(self.run).refuse(name, cause, message, data)

    def hold_at_end(self, error: BaseException | None) -> None:
        follow(stop_point(self.run, last_phase(self.run, error), "blocking"))

    async def hold_at_end_async(self, error: BaseException | None) -> None:
        await follow_async(stop_point(self.run, last_phase(self.run, error), "awaiting"))

    def end(self, error: BaseException | None) -> None:
        current_call.set(self._outer)  # Not `reset`: a generator or a fixture may leave in another context.
        recording.end(self.run, error)
