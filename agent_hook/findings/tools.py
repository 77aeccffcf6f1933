"""`tool-error`, `invalid-arguments` and `unknown-tool`, and `invalid-output` for a tool's result.

`tool-error`: a tool raised, or returned an exit code other than 0, text that starts like an error, or an object that
flags one. A warning when that error recurs within 10 tool calls; for an exit code, from the same command.
"""

import re

from agent_hook.capture.schemas import schema_complaint
from agent_hook.findings.observed import CallView, Detector, Recent, RunView, brief, encoded, parsed
from agent_hook.protocol.conversation import Part, read_tool
from agent_hook.protocol.paths import lookup, suggest
from agent_hook.protocol.values import ABSENT, REDACTED, Json, is_object

_ERROR_TEXT = re.compile(
    r"\s*(?:(?i:(?:error|exception|fatal|failed)"
    r"(?:\s*[:!(\[-]|\s*$| (?:while|executing|occurred|invoking|code|to)\b| \d))"
    r"|(?i:an error occurred)|<\w*error>|[\w.]+(?:Error|Exception)[:(]|Traceback \()"
)
_WRONG_CALL = re.compile(
    r"unexpected keyword argument|missing \d+ required|multiple values for argument|positional arguments? but"
)
_EXIT_CODE = re.compile(
    r"(?im)(?:<returncode>|\ACompletedProcess\(.*?returncode=|\A(?:exit|exit_code|returncode)="
    r"|^\W*(?:(?:the )?(?:command|process) (?:\w+ ){0,2})?"
    r"(?:(?:exit|return)[ _]?(?:code|status)|exited with (?:code|status))\W{1,3}?)(-?\d{1,3})\W*?(?:</|$|std\w+=)"
)
_EXIT_KEYS = ("exit_code", "exitCode", "returncode", "return_code", "exit_status")
_EDGE_OF_OUTPUT = 200
_FAILED = ("error", "failed", "failure")
_SAME_EPISODE_CALLS = 10
_LONGEST_PARSED = 100_000


def error_in(result: Json) -> str | None:
    """The error that a tool returned instead of raising it."""
    result = _unwrapped(result)
    return _failed_command(result) or _reported_error(result)


def _unwrapped(result: Json) -> Json:
    if isinstance(result, list) and len(result) == 1:
        result = lookup(result, (0, "text"))
    if isinstance(result, str) and result.startswith("{") and len(result) < _LONGEST_PARSED:
        result = parsed(result)
    return result


def _failed_command(result: Json) -> str | None:
    """Tools state the code before the output or after it. One in the middle is only something that was printed."""
    if isinstance(result, str):
        found = _EXIT_CODE.search(result, 0, _EDGE_OF_OUTPUT) or _EXIT_CODE.search(
            result, len(result) - _EDGE_OF_OUTPUT
        )
        return result if found and int(found[1]) else None
    holders = [each for each in (result, lookup(result, ("metadata",))) if is_object(each)]
    code = next((each[key] for each in holders for key in _EXIT_KEYS if type(each.get(key)) is int), 0)
    said = code and (result.get("stderr") or result.get("output") or result.get("stdout") or "")
    return f"exit code {code}: {brief(said, 400)}".removesuffix(": ") if code else None


def _reported_error(result: Json) -> str | None:
    if isinstance(result, str):
        return result if _ERROR_TEXT.match(result) else None
    if not is_object(result):
        return None
    flagged = result.get("is_error") is True or result.get("isError") is True or result.get("status") in _FAILED
    errors = result.get("errors") if isinstance(result.get("errors"), list) else None
    if result.get("error") or errors or flagged or result.get("success") is False or result.get("ok") is False:
        return brief(result.get("error") or result.get("message") or result.get("content") or result, 400)
    return None


class ToolErrors(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._calls = 0
        self._errors = Recent()

    def ended(self, call: CallView) -> None:
        if call.kind != "tool":
            return
        self._calls += 1
        raised = call.error and f"{call.error.type}: {call.error.message}"
        error = raised if call.status == "error" else error_in(call.result)
        if error is None:
            return
        # Many commands fail without a word, as `grep` does when it finds nothing, so the command must recur too.
        said = call.error.message if call.error else call.result
        key = call.name, hash(error), _failed_command(_unwrapped(said)) and encoded(call.args)
        finding, count, last = self._errors.get(key) or (None, 0, 0)
        if finding is None or self._calls - last > _SAME_EPISODE_CALLS:
            verb = "raised" if call.status == "error" else "returned"
            finding, count = (
                self.run.report("tool-error", "note", f"{call.name} {verb} {brief(error, 160)}", call.seq),
                0,
            )
        else:
            finding.severity = "warning"
            self.run.extend(finding, f"{call.name} failed {count + 1} times with {brief(error, 160)}", call.seq)
        self._errors.put(key, (finding, count + 1, self._calls))


class ToolRequests(Detector):
    """Checks what a model asks for against the tools it was offered, and a declared tool against its own types."""

    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._reported = Recent()
        self._already_blamed: set[str] = set()

    def started(self, call: CallView) -> None:
        schema = self.run.tool_schemas.get(call.name, (None, None))[0] if call.kind == "tool" else None
        if schema is not None and is_object(call.args) and call.name not in self._already_blamed:
            properties = schema.get("properties", {})
            # `limit: int = None` is common, and its default is not the caller's mistake.
            given = {k: v for k, v in call.args.items() if v != properties.get(k, {}).get("default", ABSENT)}
            if complaint := schema_complaint(given, schema, ("args",)):
                self._already_blamed.add(call.name)
                self._report("invalid-arguments", f"{call.name}: {complaint}", call)

    def ended(self, call: CallView) -> None:
        if call.kind == "model":
            self._already_blamed.clear()
            offered = {name: schema for name, _, schema in map(read_tool, call.request.tools)}
            for part in call.reply.of_kind("call"):
                self._check_request(part, offered, call)
        elif call.kind == "tool":
            self._check_outcome(call)
            self._already_blamed.discard(call.name)

    def _check_request(self, part: Part, offered: dict[str, Json], call: CallView) -> None:
        if offered and part.name not in offered:
            hint = suggest(part.name, offered) or f" (offered: {brief(', '.join(offered))})"
            self._report("unknown-tool", f"the model asked for {part.name}, which it was not offered{hint}", call)
            return
        is_text = isinstance(part.value, str) and not (part.name in offered and offered[part.name] is None)
        args = parsed(part.value.strip() or "{}") if is_text else part.value
        if args is ABSENT:
            complaint = None if REDACTED in part.value else f"the arguments are not JSON: {brief(part.value)}"
        else:
            complaint = schema_complaint({} if args is None else args, offered.get(part.name), ("args",))
        if complaint is not None:
            self._already_blamed.add(part.name)
            self._report("invalid-arguments", f"{part.name}: {complaint}", call)
        else:
            self._reported.put(("invalid-arguments", part.name), None)

    def _check_outcome(self, call: CallView) -> None:
        error = call.error
        if error and error.type == "TypeError" and _WRONG_CALL.search(error.message) and "File " not in error.traceback:
            if call.name not in self._already_blamed:
                self._report("invalid-arguments", f"{call.name}: {error.message}", call)
        elif call.status == "ok" and call.name in self.run.tool_schemas:
            complaint = schema_complaint(call.result, self.run.tool_schemas[call.name][1], ("result",))
            if complaint and error_in(call.result) is None:
                self._report("invalid-output", f"{call.name}: {complaint}", call)

    def _report(self, code: str, message: str, call: CallView) -> None:
        # The model's attempts to mend one tool's arguments are one episode, whatever is wrong with each.
        key = (code, message.partition(":")[0]) if call.kind == "model" else message
        finding, count = self._reported.get(key) or (None, 0)
        if finding is None:
            finding = self.run.report(code, "warning", message, call.seq)
        else:
            self.run.extend(finding, f"{message} (attempt {count + 1})", call.seq)
        self._reported.put(key, (finding, count + 1))
