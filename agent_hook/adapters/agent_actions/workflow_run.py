"""A workflow as a run, and each of its actions as a step."""

from typing import TYPE_CHECKING, Any

import msgspec

from agent_hook.adapters.agent_actions.abilities import ABILITIES
from agent_hook.adapters.agent_actions.graph import Actions
from agent_hook.adapters.agent_actions.ledger import STORE_VERSION, Disposition, Ledger, Row, version_problem
from agent_hook.adapters.agent_actions.record_calls import STATE_IS_STORED
from agent_hook.capture.scalars import safe_text
from agent_hook.engine.calls import Call
from agent_hook.engine.recorded_run import ActiveRun
from agent_hook.protocol.events import Emit, Fault
from agent_hook.protocol.records import REPORT
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.process.session import Session

_STORE_METHODS = (
    "list_source_files",
    "read_source",
    "list_target_files",
    "_read_target_raw",
    "get_disposition",
    "load_metadata",
)


class ActionFailed(Exception):
    """Never raised: agent-actions returns an action's failure, and goes on with the others."""


class WorkflowRun(ActiveRun):
    refusals = STATE_IS_STORED

    def __init__(self, session: "Session", workflow: Any) -> None:
        super().__init__(session, workflow.agent_name, parent=session.open_call())
        self._workflow = workflow
        self._statuses = workflow.services.core.state_manager
        self._shown: set[str] = set()
        self._failure: ActionFailed | None = None
        self.actions = _read_actions(workflow)
        self._ledger = Ledger(session.journal, self.actions)

    def begin(self) -> None:
        super().begin()
        self.declare(self.actions.graph())

    def step(self, action: str) -> "ActionStep":
        self._show_earlier_work(self.actions.ancestors(action))
        self._shown.add(action)
        return ActionStep(self, action)

    def _show_earlier_work(self, among: set[str]) -> None:
        """An action that an earlier run completed is not run again, but its records, failed ones too, still count."""
        for action in self.actions.needs:
            if action in among and action not in self._shown and self._statuses.is_completed(action):
                self._shown.add(action)
                with ActionStep(self, action) as step:
                    step.set_result({**self.settle(step), "from_earlier_run": True})

    def settle(self, step: "ActionStep") -> dict[str, Any]:
        """Records what the store now says of the action's records, and returns the step's result."""
        counts = self._write_records(step.name, step.id) or {}
        result = {"status": self._statuses.get_status(step.name).value, **counts}
        reason = self._statuses.get_status_details(step.name).get("skip_reason")
        return result | {"reason": reason} if reason and result["status"] == "skipped" else result

    @shielded
    def _write_records(self, action: str, step: int) -> dict[str, int]:
        # Through the workflow's own connection: closing a second one would drop this process's locks on the file.
        store, ledger = self._workflow.storage_backend, self._ledger
        if not ABILITIES.require(store, *_STORE_METHODS, without="show what became of each record"):
            return {}
        if not self.actions.needs[action]:
            if problem := version_problem(store.load_metadata(STORE_VERSION)):
                self.session.journal.write(Fault(call=step, message=safe_text(f"the store {problem}")))
            staged = [row for file in store.list_source_files() for row in store.read_source(file)]
            ledger.staged = {row.source_guid: row for row in msgspec.convert(staged, list[Row])}
        rows = [row for file in store.list_target_files(action) for row in store._read_target_raw(action, file)]
        dispositions = msgspec.convert(store.get_disposition(action), list[Disposition])
        passages = ledger.passages(action, msgspec.convert(rows, list[Row]), dispositions)
        for passage in passages:
            call = ledger.begin(action, step, passage)
            ledger.produce(action, call, passage)
            ledger.end(action, call, passage)
        self.captured_state = ledger.states.state
        return ledger.total(step, passages)

    @shielded
    def conclude(self, outcome: Any) -> str:
        """Names the stop point that follows."""
        self._show_earlier_work(set(self.actions.needs))
        failed = self._statuses.get_failed_actions(list(self.actions.needs))
        status = "paused" if outcome is None else "failed" if failed else "success"
        self.session.journal.write(Emit(call=self.id, name=REPORT, data={"status": status}))
        self._failure = ActionFailed(", ".join(failed)) if failed else None
        return "after"

    def end(self, error: BaseException | None = None) -> None:
        super().end(error or self._failure)


class ActionStep(Call):
    refusals = STATE_IS_STORED | dict.fromkeys(
        ("set args", "set result", "return", "retry"),
        "an action reads and writes the store itself; hold at one of its model or tool calls instead",
    )

    def __init__(self, run: WorkflowRun, action: str) -> None:
        super().__init__(run.session, "step", action, {}, parent=run)
        self.sources = run.actions.sources(action)
        self._run = run
        self._failure: ActionFailed | None = None

    @shielded
    def conclude(self, outcome: Any) -> str | None:
        """Names the stop point that follows."""
        phase = self.succeed(self._run.settle(self))
        if outcome.success:
            return phase
        self._failure = ActionFailed(safe_text(outcome.error or "no reason was given"))
        return self.fail(self._failure)

    def end(self, error: BaseException | None = None) -> None:
        super().end(error or self._failure)


def _read_actions(workflow: Any) -> Actions:
    levels, configs = workflow.services.core.action_level_orchestrator, workflow.action_configs
    if ABILITIES.require(levels, "_direct_dependencies", without="draw the edges between actions"):
        needs = levels._direct_dependencies()
    else:
        needs = {action: [] for action in workflow.execution_order}
    clauses = {action: (configs[action].get("guard") or {}).get("clause") for action in needs}
    return Actions(needs, {action: clause for action, clause in clauses.items() if clause})
