"""`failed-run`: the error that ended a run, where no other finding has told of it."""

from agent_hook.findings.observed import CallView, Detector, RunView, brief

# Each of these, at the last reply, is reason enough for the program to raise.
_OF_A_REPLY = (
    "invalid-output", "parse-error", "invalid-arguments", "unknown-tool", "tool-call-in-text", "unpaired-tool-call",
    "context-overflow", "rate-limit",
)  # fmt: skip
_ASKED_FOR = ("KeyboardInterrupt", "Aborted")
_OF_A_WORKFLOW = ("failed-action", "failed-records")


class FailedRuns(Detector):
    """It comes last, so that the others have had their say."""

    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._last_call: CallView | None = None

    def ended(self, call: CallView) -> None:
        if call.kind in ("model", "tool"):
            self._last_call = call
        # Whatever called a nested run may deal with its error, and is judged by what it does.
        if call.seq != self.run.seq or call.parent is not None or call.status != "error" or call.error is None:
            return
        if not self._is_explained(call):
            origin = call.way_of_error[0]
            source = f", raised by {origin.title}" if origin is not call else ""
            text = f"the run ended in {call.error.type}{source}: {brief(call.error.message, 240)}"
            self.run.report("failed-run", "error", text.removesuffix(": "), origin.seq)

    def exited(self, run: CallView, error: str) -> None:
        """For the last run of a program that has ended in an exception."""
        if run.status == "ok" and error not in _ASKED_FOR:
            self.run.report("failed-run", "error", f"the run finished, but the program then ended in {error}", run.seq)

    def died(self, calls: list[CallView]) -> None:
        """`calls` are those that are open, the run first. One that was waiting for a person has merely been stopped."""
        if not calls[0].holds and (len(calls) > 1 or not calls[0].is_implicit):
            text = f"the run never ended: its process is gone, and the recording stops inside {calls[-1].title}"
            self.run.report("failed-run", "error", text, calls[-1].seq)

    def _is_explained(self, run: CallView) -> bool:
        def warnings_at(call: CallView | None) -> set[str]:
            findings = self.run.findings_at.get(call.seq) or () if call else ()
            return {each.code for each in findings if each.severity != "note"}

        on_its_way = {code for call in run.way_of_error for code in warnings_at(call)}
        last = self._last_call
        is_last_reply = last is not None and last.kind == "model"
        return bool(
            on_its_way & {*_OF_A_REPLY, *_OF_A_WORKFLOW, "missing-field", "budget-exhausted", "tool-error"}
            or (is_last_reply and warnings_at(last).intersection(_OF_A_REPLY))
            or self.run.codes.intersection(_OF_A_WORKFLOW)
        )
