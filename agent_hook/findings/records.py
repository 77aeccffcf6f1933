"""`failed-records`, `failed-action` and `false-success`."""

from dataclasses import dataclass

from agent_hook.findings.observed import CallView, Detector, Finding, RunView, brief
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.records import FAILED_ACTION, FAILURES, RECORD_CALL, REPORT
from agent_hook.protocol.values import Json


@dataclass
class _Losses:
    finding: Finding
    first: str
    count: int = 1


class FailedRecords(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._by_action: dict[str, _Losses] = {}

    def ended(self, call: CallView) -> None:
        if (error := call.error) is None:
            return
        if call.kind == "step" and error.type == FAILED_ACTION and call.name not in self._by_action:
            self.run.report("failed-action", "error", f"{call.name} failed: {brief(error.message, 240)}", call.seq)
        elif call.name.startswith(RECORD_CALL) and call.parent and error.type in FAILURES:
            self._lose(call.parent.name, f"{call.name} {error.type}: {brief(error.message, 240)}", call.seq)

    def _lose(self, action: str, why: str, seq: int) -> None:
        if losses := self._by_action.get(action):
            losses.count += 1
            self.run.extend(losses.finding, f"{action} lost {losses.count} records; first, {losses.first}", seq)
        else:
            finding = self.run.report("failed-records", "warning", f"{action}: {why}", seq)
            self._by_action[action] = _Losses(finding, why)

    def emitted(self, name: str, data: Json) -> None:
        if name == REPORT and self._by_action and lookup(data, ("status",)) == "success":
            lost = ", ".join(f"{losses.count} in {action}" for action, losses in self._by_action.items())
            evidence = [losses.finding.seq for losses in self._by_action.values()]
            message = f"the workflow reports success, but records failed: {brief(lost, 240)}"
            self.run.report("false-success", "error", message, *evidence, self.run.now)
