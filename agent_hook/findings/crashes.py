"""`failed-run`: the error that ended a run, where no other finding has told of it.

`failed-run`: a run, a thread, a task or the program ended in an error that no other finding explains, or the program
exited with a code other than 0. `check` also reports a run whose process died. For a nested run whose error was caught
it is a warning, and a note if a retry succeeds.
"""

from agent_hook.findings.observed import CallView, Detector, Finding, Recent, RunView, brief, fingerprint
from agent_hook.protocol.events import Exit, Failure, Log
from agent_hook.protocol.nesting import outwards

# Each of these, at the last reply, is reason enough for the program to raise.
_OF_A_REPLY = (
    "invalid-output", "parse-error", "invalid-arguments", "unknown-tool", "tool-call-in-text", "unpaired-tool-call",
    "context-overflow", "rate-limit",
)  # fmt: skip
_ASKED_FOR = ("KeyboardInterrupt", "Aborted")
_OF_A_WORKFLOW = ("failed-action", "failed-records")
_INTERRUPTED = 130
EXIT_CODE_IS_EXPLAINED = "a test, a failed run or the user explains the exit code"


def crash_in(ending: Exit) -> str | None:
    if ending.error:
        return None if ending.error in _ASKED_FOR else f"ended in {ending.error}"
    return f"exited with code {ending.code}" if ending.code not in (None, 0, _INTERRUPTED) else None


class FailedRuns(Detector):
    """It comes last, so that the others have had their say."""

    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._last_call: CallView | None = None
        self._told: Recent = run.memories.setdefault("errors of runs", Recent(16))

    def logged(self, record: Log) -> None:
        what = "task" if record.logger == "asyncio" and "never retrieved" in record.message else None
        what = "thread" if record.logger == "threading" else what
        if what and record.error and self._told.put((record.error.type, record.error.message)):
            text = f"a {what} ended in {record.error.type}, which nothing caught: {brief(record.error.message, 240)}"
            evidence = [record.seq] if record.call else [record.seq, self.run.seq]
            self.run.report("failed-run", "error", text.removesuffix(": "), *evidence)

    def ended(self, call: CallView) -> None:
        if call.kind in ("model", "tool") and call.status != "unfinished":
            self._last_call = call
        if call.seq != self.run.seq and call.kind != "subgraph":
            return
        was_stopped = call.status == "aborted" or (call.error is not None and call.error.type in _ASKED_FOR)
        if was_stopped or (call.status == "error" and not call.parent) or self.run.codes.intersection(_OF_A_WORKFLOW):
            self.run.memories[EXIT_CODE_IS_EXPLAINED] = True
        finding = self._report(call, call.error) if call.status == "error" and call.error else None
        if call.error is not None:
            self._told.put((call.error.type, call.error.message))
        if call.parent is not None:
            self._note_attempt(call, finding)

    def _report(self, run: CallView, error: Failure) -> Finding | None:
        # What called a nested run or a subgraph may yet deal with its error.
        severity = "warning" if run.parent else "error"
        told: list[Finding] = [each for call in run.way_of_error for each in self.run.findings_at.get(call.seq) or ()]
        if inner := next((each for each in told if each.code == "failed-run"), None):
            inner.severity = severity
            self.run.extend(inner, inner.message, inner.seq)
            return inner
        if self._is_explained(run):
            return None
        origin = run.way_of_error[0]
        source = f", raised by {origin.title}" if origin is not run else ""
        # A client raises its own kind of exception for the response that was recorded.
        if origin is run and self._last_call is not None and self._last_call.status == "error":
            origin, source = self._last_call, f", after {self._last_call.title} failed"
        text = f"the {run.title if run.parent else 'run'} ended in {error.type}{source}: {brief(error.message, 240)}"
        return self.run.report("failed-run", severity, text.removesuffix(": "), origin.seq)

    def _note_attempt(self, run: CallView, finding: Finding | None) -> None:
        """A nested run or a subgraph that is tried again with the same input, and then succeeds, did no harm."""
        *_, outermost = outwards(run)
        attempts: Recent = outermost.notes.setdefault("failed attempts", Recent())
        key = run.name, fingerprint(run.args)
        failed = attempts.get(key) or []
        if finding is not None:
            attempts.put(key, [*failed, (run.ended, finding)])
        elif run.status == "ok" and failed:
            attempts.put(key, None)
            for earlier in (each for ended, each in failed if ended <= run.time):
                earlier.severity = "note"
                self.run.extend(earlier, f"{earlier.message}; a later attempt succeeded", earlier.seq)

    def exited(self, run: CallView, ending: Exit) -> None:
        """For the last run of a program."""
        is_explained = not ending.error and EXIT_CODE_IS_EXPLAINED in self.run.memories
        if (crash := crash_in(ending)) and run.status not in ("error", "aborted") and not is_explained:
            outcome = "finished, but" if run.status == "ok" else f"was {run.status}, and"
            self.run.report("failed-run", "error", f"the run {outcome} the program then {crash}", run.seq)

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
