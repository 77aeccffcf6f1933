"""For batch workflows, whose steps each take many records from a store and put their outputs back."""

from collections.abc import Iterable, Mapping

import msgspec

from agent_hook.engine import recording
from agent_hook.kit.handles import Handle, RunHandle
from agent_hook.process import log_records
from agent_hook.protocol.records import RECORD_ID, REPORT
from agent_hook.storage.workflows.graph import Actions
from agent_hook.storage.workflows.ledger import STORE_VERSION, Disposition, Ledger, Row, version_problem

__all__ = ["RECORD_ID", "STORE_VERSION", "Actions", "Records", "limit_log", "version_problem"]

Stored = Iterable[Mapping[str, object]]
"""Rows as the workflow's store has them. `storage/workflows/ledger.py` names the fields that are read."""


class Records:
    """The records of one run. Their content is shown as the run's state."""

    def __init__(self, run: RunHandle, actions: Actions) -> None:
        self._run = run
        self._ledger = Ledger(run._call.session.journal, actions)

    def stage(self, rows: Stored) -> None:
        """Notes the workflow's input, before a step that reads it is written."""
        self._ledger.staged = {row.source_guid: row for row in msgspec.convert(list(rows), list[Row])}

    def write(self, step: Handle, rows: Stored, dispositions: Stored) -> dict[str, int]:
        """Records what became of each record at the step, and returns how many had each outcome."""
        ledger, action, call = self._ledger, step.name, step._call.id
        outcomes = msgspec.convert(list(dispositions), list[Disposition])
        passages = ledger.passages(action, msgspec.convert(list(rows), list[Row]), outcomes)
        for passage in passages:
            begun = ledger.begin(action, call, passage)
            ledger.produce(action, begun, passage)
            ledger.end(action, begun, passage)
        self._run._call.captured_state = ledger.states.state
        return ledger.total(call, passages)

    def summarize(self, step: Handle, result: Mapping[str, object]) -> None:
        """Gives the step a result without a stop point, for one that failed or that an earlier run completed."""
        recording.set_result(step._call, result)

    def report(self, status: str) -> None:
        """Records the status that the workflow gave its own run, which findings compare with what happened."""
        self._run.emit(REPORT, {"status": status})


def limit_log(logger: str, least_level: int) -> None:
    """Leaves out of recordings what a framework logs below this level. `logger` is the name of its top logger."""
    log_records.least_levels[logger] = least_level
