"""`invalid-output`, `parse-error` and `stall`.

`invalid-output`: a reply is empty, cut off, the schema itself, or misses the requested format; the attempts to repair
it are one finding. Or a tool's result misses its annotation. A stream that ends with no finish reason is a note.

`stall`: three replies in a row with no tool call, new input or change of state. The same nudge sent again is not new
input; the output of a new command is. Four, if the request is the very same.
"""

import re

from agent_hook.capture.schemas import schema_complaint
from agent_hook.findings.observed import (
    CallView,
    Detector,
    Finding,
    Recent,
    RunView,
    brief,
    fingerprint,
    parsed,
    without_messages,
)
from agent_hook.findings.text_calls import acts_in_text
from agent_hook.protocol.conversation import finish_reason, read_message
from agent_hook.protocol.events import Failure, Log
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import ABSENT, REDACTED, Json, Path, is_object, same

_CUT_OFF = ("length", "max_tokens", "max_output_tokens")
_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_FORMAT_PATHS: tuple[Path, ...] = (
    ("response_format",),
    ("text", "format"),
    ("output_config", "format"),
    ("output_format",),
)
_PARSE_ERRORS = re.compile(
    r"(?:JSON)?DecodeError|ValidationError|Pars(?:e|er|ing)\w*(?:Error|Exception)|ScannerError|ModelBehaviorError"
)
_STALLED_REPLIES = 3


def _ends(prompt: list[Json]) -> list[Json]:
    return [*prompt[:1], *prompt[-1:]]


def _was_cut_off(call: CallView) -> bool:
    return (finish_reason(call.result) or "").lower() in _CUT_OFF


def _fault_of(call: CallView) -> str | None:
    reply = call.reply
    if _was_cut_off(call):
        return f"was cut off at the token limit: …{brief(reply.text[-60:])}"
    if reply.of_kind("call") or reply.of_kind("other") or call.result is ABSENT or call.result is None:
        return None
    if not reply.text.strip():
        return "is empty" if isinstance(call.result, str | dict) else None
    wanted: Json = next(
        (found for path in _FORMAT_PATHS if is_object(found := lookup(call.request.parameters, path))), {}
    )
    wants_json = str(wanted.get("type")).startswith("json")
    schema = wanted.get("schema") or lookup(wanted, ("json_schema", "schema"))
    # A framework that parses the reply itself names its `mode`, and accepts JSON in a Markdown fence.
    fenced = _FENCE.search(reply.text) if "mode" in wanted else None
    text = fenced[1] if fenced and not reply.text.lstrip().startswith(("{", "[")) else reply.text
    value: Json = parsed(text) if wants_json or text.lstrip().startswith("{") else ABSENT
    echoes = is_object(value) and is_object(value.get("properties")) and value.get("type") == "object"
    was_given = wants_json or any('"properties"' in read_message(each).text for each in _ends(call.request.prompt))
    if echoes and was_given and lookup(schema, ("properties", "properties")) is ABSENT:
        return "is the schema itself, not a value that fits it"
    if not wants_json or REDACTED in reply.text:
        return None
    if value is ABSENT:
        return f"is not JSON: {brief(reply.text)}"
    complaint = schema_complaint(value, schema, ("reply",))
    return complaint and f"misses its schema: {complaint}"


class InvalidReplies(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._episode: Finding | None = None
        self._first_message = ""
        self._repairs = 0

    def ended(self, call: CallView) -> None:
        if call.kind == "model" and call.error and call.error.type == "IncompleteStream":
            # No SDK raises for this, so the program takes the part that came for the whole reply.
            message = f"the reply of {call.name} may be cut off: its stream ended with no finish reason"
            self.run.report("invalid-output", "note", message, call.seq)
        if call.kind != "model" or not (call.status == "ok" or _was_cut_off(call)):
            return
        fault = _fault_of(call)
        if self._episode is not None:
            self._repairs += 1
            outcome = f"{self._repairs} more failed" if fault else f"attempt {self._repairs + 1} succeeded"
            self.run.extend(self._episode, f"{self._first_message}; {outcome}", call.seq)
            self._episode = self._episode if fault else None
        elif fault is not None:
            self._first_message, self._repairs = f"the reply of {call.name} {fault}", 0
            self._episode = self.run.report("invalid-output", "warning", self._first_message, call.seq)


class ParseErrors(Detector):
    """A parser's exception, raised or logged, with no tool call since the last reply."""

    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._reply: CallView | None = None

    def ended(self, call: CallView) -> None:
        if call.status == "error" and call.raised_it and call.kind != "tool":
            if (
                call.kind == "model" and call.error and _PARSE_ERRORS.search(call.error.type)
            ):  # It parses its own reply.
                self.run.report(
                    "parse-error", "warning", f"{call.error.type}: {brief(call.error.message, 240)}", call.seq
                )
            else:
                self._check(call.error, call.seq)
        if call.kind in ("model", "tool"):
            self._reply = call if call.kind == "model" and call.status == "ok" else None

    def logged(self, record: Log) -> None:
        self._check(record.error, record.seq)

    def _check(self, error: Failure | None, seq: int) -> None:
        if error is None or self._reply is None:
            return
        start = self._reply.reply.text.strip()[:20]
        quotes_it = error.type == "ValueError" and len(start) > 1 and start in error.message
        if _PARSE_ERRORS.search(error.type) or "literal_eval" in error.traceback or quotes_it:
            raw = self._reply.reply.text or self._reply.result
            message = f"{error.type}: {brief(error.message)}; the reply was: {brief(raw, 160)}"
            self.run.report("parse-error", "warning", message, self._reply.seq, seq)
            self._reply = None


class Stalls(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._replies: list[int] = []
        self._count = 0
        self._episode: Finding | None = None
        self._last: CallView | None = None
        self._last_state: Json = None
        self._steps = Recent()

    def answered(self) -> None:
        self._replies, self._count, self._episode = [], 0, None

    def ended(self, call: CallView) -> None:
        if call.kind == "tool" or (call.kind == "model" and call.reply.of_kind("call")):
            self.answered()
        elif call.kind == "model" and call.status == "ok":
            self._reply(call)

    def emitted(self, name: str, data: Json) -> None:
        if name == "AgentStalled":  # dreadnode's own verdict. It raises nothing.
            message = "the model called no tool, and no stop condition was met"
            self.run.report("stall", "warning", message, self.run.now)

    def _reply(self, call: CallView) -> None:
        last, state = self._last, without_messages(self.run.state())
        is_resent = last is not None and len(call.request.prompt) == len(last.request.prompt)
        is_new_step = self._steps.put(call.steps)  # A pipeline asks once in each of its steps.
        if last is None or is_new_step or not same(state, self._last_state) or _has_new_input(call, last, is_resent):
            self.answered()
        self._last, self._last_state = call, state
        self._count += 1
        self._replies = [*self._replies[1 - _STALLED_REPLIES :], call.seq]
        message = f"the model answered {self._count} times in a row with no tool call, new input or change of state"
        if self._episode is not None:
            self.run.extend(self._episode, message, call.seq)
        elif self._count >= _STALLED_REPLIES + is_resent:  # Three identical requests may be a vote.
            self._episode = self.run.report("stall", "warning", message, *self._replies)


def _said(call: CallView) -> object:
    """The last thing said to the model."""
    said = next((m for m in map(read_message, reversed(call.request.prompt[-8:])) if m.role != "assistant"), None)
    return object() if said and not said.text else fingerprint([said and said.text, call.request.parameters])


def _has_new_input(call: CallView, last: CallView, is_resent: bool) -> bool:
    is_same_answer = fingerprint(call.reply.text or ABSENT) == fingerprint(last.reply.text or ABSENT)
    if is_resent:  # Different answers to one request are samples.
        return not (call.args and is_same_answer and same(call.args, last.args))
    if acts_in_text(last.reply.text) and not is_same_answer:  # What follows is the output of a new action.
        return True
    # The same nudge, sent again, is nothing new. The same "yes" to another question is.
    return _said(call) != _said(last) or (last.reply.text.rstrip().endswith("?") and not is_same_answer)
