"""A workflow's folder as a run: its actions, the records at each, and the calls made for them."""

import json
from collections.abc import Iterator
from pathlib import Path

from agdbg.sources.foreign.agent_actions.folder import Folder, Status, find_agent_io
from agdbg.sources.foreign.agent_actions.log import LOG, ActionLog, Span
from agdbg.sources.foreign.agent_actions.store import Trace
from agdbg.sources.foreign.writer import Writer
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.walk import capture
from agent_hook.protocol.events import Emit, End, Failure, Fault, Log, Spent, Start, Usage
from agent_hook.protocol.records import FAILED_ACTION, FAILURES, RECORD_ID, REPORT
from agent_hook.protocol.values import Json, placeholder
from agent_hook.storage.workflows.ledger import WHOLE_ACTION, Ledger, Passage

_RECORDS_PER_TURN = 200
_DONE = ("completed", "completed_with_failures", "skipped")
_UNDER_WAY = ("running", "interrupted", "batch_submitted", "checking_batch")
_NOT_STORED = placeholder("opaque", "not in the store")


def read_workflow(path: Path) -> Iterator[tuple[bytes, float]]:
    """Raises `BadInput` at once if nothing can be shown. Any other problem is a line of the recording."""
    return _WorkflowWriter(Folder(find_agent_io(path))).batches()


class _WorkflowWriter:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._span = folder.log.span or Span(0.0, 0.0)
        self._writer = Writer(safe_text(folder.name), timed=folder.log.span is not None)
        self._ledger = Ledger(self._writer, folder.actions)
        self._statuses: dict[str, str] = {}

    def batches(self) -> Iterator[tuple[bytes, float]]:
        folder, writer, start = self._folder, self._writer, self._span.start
        self._ledger.staged = {row.source_guid: row for row in folder.store.staged()}
        self._write_problems(start)
        run = writer.write(Start(kind="run", name=safe_text(folder.name)), start)
        graph = folder.actions.graph()
        graph.call = run
        writer.write(graph, start)
        for name, count in folder.log.unknown.items():
            self._remark(run, "WARNING", f"{LOG} has the unknown message {name} ×{count}, which is left out", start)
        for number, action in enumerate(folder.actions.needs):
            for fraction in self._write_action(run, action):
                yield writer.take(), (number + fraction) / len(folder.actions.needs)
        self._end_run(run)
        self._write_problems(self._span.end)
        yield writer.take(), 1.0

    def _write_problems(self, when: float) -> None:
        for problem in self._folder.problems.take():
            self._writer.write(Fault(message=safe_text(problem)), when)

    def _remark(self, call: int, level: str, text: str, when: float) -> None:
        self._writer.write(Log(call=call, level=level, logger="agent_actions", message=safe_text(text)), when)

    def _end_run(self, run: int) -> None:
        log, end = self._folder.log, End(call=run)
        failed = [action for action, status in self._statuses.items() if status == "failed"]
        unfinished = {self._statuses.get(action) for action in self._folder.actions.needs} - {*_DONE, "failed"}
        status = log.status or (None if unfinished else "failed" if failed else "success")
        for level, text in log.remarks:
            self._remark(run, level, text, self._span.end)
        if status is None:
            end.status = "unfinished"
        else:
            self._writer.write(Emit(call=run, name=REPORT, data={"status": status}), self._span.end)
        if status == "failed":
            kind, message = log.error or (FAILED_ACTION, ", ".join(failed))
            end.status, end.error = "error", Failure(type=safe_text(kind), message=safe_text(message))
        self._writer.write(end, self._span.end)

    def _write_action(self, run: int, action: str) -> Iterator[float]:
        """Yields how much of it is done, now and then."""
        folder, writer, ledger = self._folder, self._writer, self._ledger
        log = folder.action_logs.get(action) or ActionLog(self._span.start, self._span.start)
        dispositions, traces = folder.store.dispositions(action), folder.store.traces(action)
        passages = ledger.passages(action, folder.store.rows(action), dispositions, begun=traces)
        status = folder.statuses.get(action) or Status(log.status or ("unknown" if passages else "pending"))
        if status.status == "pending" and not passages and action not in folder.log.actions:
            return
        self._statuses[action] = status.status
        start = Start(call=run, kind="step", name=safe_text(action), sources=folder.actions.sources(action))
        step = writer.write(start, log.start)
        for number, passage in enumerate(passages):
            span = log.records.pop(passage.record, None) or Span(log.end, log.end)
            call = ledger.begin(action, step, passage, span.start)
            self._write_calls(action, call, passage, traces.get(passage.record, []), span)
            ledger.end(action, call, passage, span.end)
            if number % _RECORDS_PER_TURN == 0:
                yield number / len(passages)
        for usage in (usage for span in (log, *log.records.values()) for usage in span.usages):
            writer.write(Spent(call=step, usage=usage), log.end)
        for level, text in log.remarks:
            self._remark(step, level, text, log.end)
        counts = ledger.total(step, passages, log.end) if folder.store.is_readable else {}
        stored = next((each.explanation for each in dispositions if each.record_id == WHOLE_ACTION), None)
        end = _end_of_action(status.status, status.error_message or status.skip_reason or log.reason or stored, counts)
        if folder.log.span is not None and action not in folder.log.actions and status.status in _DONE:
            end.result["from_earlier_run"] = True
        end.call = step
        writer.write(end, log.end)

    def _write_calls(self, action: str, record: int, passage: Passage, traces: list[Trace], span: Span) -> None:
        """The last call, or without any the record itself, is what changes the state."""
        if not traces:
            self._ledger.produce(action, record, passage, span.end)
        for trace in traces:
            is_tool, is_last = trace.model_vendor == "tool", trace is traces[-1]
            name, place = safe_text(trace.model_name or action), f"prompt_trace of {action}"
            prompt, data, response = (
                self._folder.store.text(stored, place)
                for stored in (None if is_tool else trace.compiled_prompt, trace.llm_context, trace.response_text)
            )
            args = {} if is_tool else {"prompt": _NOT_STORED if prompt is None else capture(prompt)}
            args |= {"data": _value(data), RECORD_ID: safe_text(passage.record)}
            start = Start(call=record, kind="tool" if is_tool else "model", name=name, args=args)
            call = self._writer.write(start, span.start)
            if is_last:
                self._ledger.produce(action, call, passage, span.end)
            end = End(call=call, result=_value(response))
            if trace.response_text is None and passage.outcome in FAILURES:
                end.status, end.result = "error", None
                end.error = Failure(type=passage.outcome, message=safe_text(passage.reason))
            elif trace.response_text is None and passage.outcome != "success":
                end.status, end.result = "unfinished", None
            if is_last and span.usages:  # The store keeps one trace for all the attempts that the log counts.
                end.usage = Usage(
                    input_tokens=sum(usage.input_tokens or 0 for usage in span.usages),
                    output_tokens=sum(usage.output_tokens or 0 for usage in span.usages),
                    model=name,
                )
            self._writer.write(end, span.end if is_last else span.start)


def _end_of_action(status: str, reason: str | None, counts: dict[str, int]) -> End:
    end = End(result={"status": safe_text(status), **counts})
    if status == "failed":
        end.status, end.error = "error", Failure(type=FAILED_ACTION, message=safe_text(reason or "no reason was given"))
    elif status in (*_UNDER_WAY, "pending"):
        end.status = "unfinished"
    elif status == "skipped" and reason:
        end.result["reason"] = safe_text(reason)
    return end


def _value(text: str | None) -> Json:
    if text is None:
        return _NOT_STORED
    try:
        return capture(json.loads(text))
    except (ValueError, RecursionError):
        return capture(text)
