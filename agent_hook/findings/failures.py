"""`missing-field`, `dropped-key`, `pending`, `rate-limit`, `context-overflow` and `budget-exhausted`.

`pending`: a call has been silent for 60 s, and three times as long as any earlier one of its name. Time held or idle
does not count. A note if it then succeeds, or if a tool answers with an error of its own.
"""

import re

from agent_hook.findings.observed import CallView, Detector, Finding, Recent, RunView, brief
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.paths import format_path, lookup, suggest
from agent_hook.protocol.values import Json, is_object

_MISSING = {"KeyError": re.compile(r"^'(.+)'$"), "AttributeError": re.compile(r"has no attribute '(\w+)'")}
_ACCESS = re.compile(r"""\[["']([^"']+)["']\]|\.(\w+)""")
_RATE_LIMIT = re.compile(r"RateLimit|Overloaded|Throttl|\b(?:429|529)\b|(?i:rate.limit|too many requests)")
_OVERFLOW = re.compile(
    r"(?i)context.?(?:length|window|overflow)|(?:prompt|input) is too long|exceeds the maximum number of tokens"
)
_BUDGET = re.compile(r"GraphRecursionError|MaxTurnsExceeded|UsageLimitExceeded|CallLimitExceeded")
PENDING_SECONDS = 60
_TIMES_THE_USUAL = 3


class MissingFields(Detector):
    def ended(self, call: CallView) -> None:
        error = call.error
        has_state = call.kind in ("step", "subgraph", "run")
        if not has_state or error is None or error.type not in _MISSING or not call.raised_it:
            return
        missing = _MISSING[error.type].search(error.message)
        if missing is None:
            return
        key, roots = missing[1], {"state": self.run.state(), **(call.args if is_object(call.args) else {})}
        state = roots["state"]
        if is_object(state):  # Whatever the failing function calls it.
            roots |= {name: state for name, keys in error.local_keys.items() if keys and set(keys) <= state.keys()}
        if error.type == "AttributeError":  # Any other object that lacks an attribute is no matter of the state.
            roots = {
                name: root
                for name, root in roots.items()
                if is_object(root) and is_object(state) and root.keys() == state.keys()
            }
        # The failing line says whether it was the state that lacked the key, and which part of it.
        innermost = error.traceback.rpartition('  File "')[2] if error.type == "AttributeError" else error.traceback
        lines = [line for line in innermost.splitlines() if line.startswith("    ") and key in line]
        for name, root in roots.items():
            if lines and re.search(rf"\*\*{re.escape(name)}\b", lines[-1]) and self._report(call, root, [], key):
                return
            for found in re.finditer(rf"\b{re.escape(name)}((?:{_ACCESS.pattern})+)", lines[-1] if lines else ""):
                path = [item or attribute for item, attribute in _ACCESS.findall(found[1])]
                if key in path and self._report(call, root, path[: path.index(key)], key):
                    return
        if not lines and call.kind == "step" and error.type == "KeyError":
            self._report(call, roots["state"], [], key)

    def _report(self, call: CallView, root: Json, path: list[str], key: str) -> bool:
        holder = lookup(root, path)
        if not is_object(holder) or key in holder:
            return False
        has = brief(", ".join(holder), 160) or "nothing"
        message = (
            f"{call.title} needs {format_path(['state', *path, key])}, but there is only: {has}{suggest(key, holder)}"
        )
        self.run.report("missing-field", "error", message, call.seq)
        return True


class DroppedKeys(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._reported = Recent()

    def emitted(self, name: str, data: Json) -> None:
        match data:
            case {"step": str(step), "key": str(key), "known": list(known)} if name == "dropped key":
                if finding := self._reported.get((step, key)):
                    self.run.extend(finding, finding.message, self.run.now)
                else:
                    hint = suggest(key, known) or f" (it has: {brief(', '.join(known), 160)})"
                    text = f"step {step} returned {key}, which the state does not have{hint}"
                    self._reported.put((step, key), self.run.report("dropped-key", "warning", text, self.run.now))


class SlowCalls(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._open: dict[int, CallView] = {}
        self._findings: dict[int, Finding] = {}
        self._slowest = Recent()

    def started(self, call: CallView) -> None:
        if call.kind in ("model", "tool"):
            self._open[call.seq] = call
            # A tool that runs an agent is as slow as its calls, which speak for themselves.
            for outer in outwards(call.parent):
                self._open.pop(outer.seq, None)

    def ended(self, call: CallView) -> None:
        if self._open.pop(call.seq, None) is None or call.status == "unfinished":
            return
        self._check(call, call.ended)
        silent = call.ended - call.last_sign_of_life
        if finding := self._findings.pop(call.seq, None):
            # A tool that answers with an error, as failing tests do, has not hung.
            has_answered = call.status == "ok" or (call.error is not None and call.error.type == "ToolError")
            finding.severity = "note" if has_answered else finding.severity
            self.run.extend(finding, f"{call.title} was open for {silent:.0f} s", call.seq)
        self._slowest.put(call.title, max(silent, self._slowest.get(call.title) or 0))

    def tick(self, now: float) -> None:
        for call in self._open.values():
            self._check(call, now)

    def _check(self, call: CallView, now: float) -> None:
        limit = max(PENDING_SECONDS, _TIMES_THE_USUAL * (self._slowest.get(call.title) or 0))
        if not call.holds and now - call.last_sign_of_life > limit and call.seq not in self._findings:
            message = f"{call.title} has been open for over {limit:.0f} s"
            self._findings[call.seq] = self.run.report("pending", "warning", message, call.seq)


class Limits(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._episode: Finding | None = None
        self._refusals = 0
        self._refused_at = 0.0
        self._waited = 0.0

    def ended(self, call: CallView) -> None:
        error = f"{call.error.type}: {call.error.message[:2000]}" if call.error and call.status == "error" else ""
        if call.error and _BUDGET.search(call.error.type) and call.raised_it:
            self.run.report(
                "budget-exhausted", "error", f"the framework's limit ended {call.title}: {brief(error, 160)}", call.seq
            )
        if call.kind == "model":
            code = (
                "context-overflow" if _OVERFLOW.search(error) else "rate-limit" if _RATE_LIMIT.search(error) else None
            )
            self._model_ended(call, code, error)

    def emitted(self, name: str, data: Json) -> None:
        if name == "AgentEnd" and lookup(data, ("stop_reason",)) == "max_steps_reached":  # dreadnode raises nothing.
            self.run.report("budget-exhausted", "error", "the framework's limit ended the run: max_steps", self.run.now)

    def _model_ended(self, call: CallView, code: str | None, error: str) -> None:
        episode = self._episode
        if episode is not None and code in (None, episode.code):
            self._refusals += code is not None
            self._waited += max(0.0, call.time - self._refused_at)
            tries = f"{self._refusals} times" if self._refusals > 1 else "once"
            outcome = "then it went through" if call.status == "ok" else f"last: {brief(error, 120)}"
            message = f"the provider refused {call.name} {tries}, with {self._waited:.1f} s between retries; {outcome}"
            self.run.extend(episode, message, call.seq)
            self._episode = episode if code else None
        elif code is not None:
            severity = "warning" if code == "rate-limit" else "error"
            self._episode = self.run.report(
                code, severity, f"the provider refused {call.name}: {brief(error, 160)}", call.seq
            )
            self._refusals, self._waited = 1, 0.0
        self._refused_at = call.ended
