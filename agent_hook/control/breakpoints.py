"""Breakpoints: their grammar, and whether one fires at a stop point."""

import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from agent_hook.control import cuts, tally
from agent_hook.control.sought_paths import SoughtPaths
from agent_hook.control.stops import Frame, Stop
from agent_hook.control.then import Then, refuse_credentials, split_then
from agent_hook.control.undecidable import Undecidable, Unknown
from agent_hook.errors import Refused
from agent_hook.findings.codes import ADVICE
from agent_hook.protocol.paths import format_path, parse_path, suggest
from agent_hook.protocol.values import ABSENT, REDACTED, Json, Path, is_placeholder, same

if TYPE_CHECKING:
    from agent_hook.control.expressions import Expression
    from agent_hook.control.line_places import LinePlace

KINDS = ("tool", "model", "state", "line", "error", "interrupt", "finding", "if", "watch")
DEFAULT_SPEC = "interrupt (default)"
"""The breakpoint that `agdbg run` arms for its screen, without being asked."""
_SUBJECTS = {"tool": ("tool",), "model": ("model",), "state": ("state", "step")}
_UNSEEN = object()
_USAGE = (
    "tool|model|state [GLOB] [after] [if EXPR], line FILE:LINE, error [TYPE], interrupt, finding [CODE], or if EXPR"
)


@functools.lru_cache(maxsize=4096)
def _matches(name: str, glob: str) -> bool:
    # A nested state is `parent.child`, and answers to `child` as well.
    return any(spelling == glob or fnmatchcase(spelling, glob) for spelling in (name, name.rpartition(".")[2]))


@dataclass
class Breakpoint:
    kind: str
    spec: str
    glob: str = "*"
    after: bool = False
    condition: "Expression | None" = None
    path: Path = ()
    place: "LinePlace | None" = None
    commands: tuple[Then, ...] = ()
    id: int = 0
    hits: int = 0
    run: Frame | None = None
    """The only run that it applies in. Other processes do not share such a breakpoint."""
    fired_runs: set[int] = field(default_factory=set)

    fired_findings: dict[int, set[object]] = field(default_factory=dict)
    """By run."""
    detail: str = ""
    """What to say about its last firing."""
    sought: SoughtPaths = field(default_factory=SoughtPaths)
    was_tested: bool = False
    _last_uncut: Json = ABSENT

    @property
    def is_default(self) -> bool:
        return self.spec == DEFAULT_SPEC

    @property
    def aborts(self) -> bool:
        """Whether it ends in just `then abort`, and so never holds."""
        return bool(self.commands) and self.commands[0].word == "abort"

    def forget_run(self, run: int) -> None:
        self.fired_runs.discard(run)
        self.fired_findings.pop(run, None)

    def matches_name(self, name: str) -> bool:
        return _matches(name, self.glob)

    def fires(self, stop: Stop) -> bool:
        """Raises `Undecidable` when that cannot be told."""
        if self.run is not None and self.run is not stop.frame.root:
            return False
        if self.kind == "watch":
            return self._watched_changed(stop)
        if self.kind == "finding":
            return self._finding_appeared(stop)
        if not self._applies(stop):
            return False
        fired = True
        try:
            fired = self._condition_is_true(stop)
        finally:
            if fired and self.kind == "if":
                self.fired_runs.add(stop.run)
        return fired

    def _condition_is_true(self, stop: Stop) -> bool:
        if self.condition is None:
            return True
        scope = stop.scope()
        self._note_test(scope)
        # An unattended job must not wait for a figure that will never come.
        estimates = {
            name: value.estimate()
            for name in sorted(self.condition.names)
            if self.aborts and isinstance(value := scope.get(name), Unknown) and value.estimate
        }
        is_true = self.condition.test({**scope, **estimates} if estimates else scope)
        self.detail = _describe_estimates(estimates)
        return is_true

    def _note_test(self, scope: Mapping[str, Json]) -> None:
        if not self.was_tested:
            self.was_tested = True
            tally.note(("tested", self.id))
        self.sought.look_in(scope, self.id)

    def may_fire_at(self, subject: str, names: Iterable[str]) -> bool:
        """As far as a stop point's subject and names can tell."""
        if self.kind == "interrupt":
            return subject == "event"
        return self.kind not in _SUBJECTS or (subject in _SUBJECTS[self.kind] and any(map(self.matches_name, names)))

    def _applies(self, stop: Stop) -> bool:
        if self.kind == "if":
            return stop.run not in self.fired_runs
        if self.place is not None:
            return stop.subject == "line" and self.place.is_at(stop.stack[0])
        if self.kind == "error":
            return any(map(self.matches_name, stop.error_types))
        if not self.may_fire_at(stop.subject, (stop.name, *stop.other_names)):
            return False
        if self.kind == "interrupt":
            return True
        if stop.phase == "error":  # A failure is also "after", unless the condition is about the result it lacks.
            return self.after and not (self.condition and self.condition.names & {"result", "error"} == {"result"})
        return self.after == (stop.phase == "after")

    def _finding_appeared(self, stop: Stop) -> bool:
        if stop.findings is None and stop.run not in self.fired_runs:
            self.fired_runs.add(stop.run)
            raise Undecidable("findings are read from the recording, which cannot be written or read")
        fired = self.fired_findings.setdefault(stop.run, set())
        wanted = (each for each in stop.findings or () if self.matches_name(each.code) and each not in fired)
        fresh = [each for each in wanted if self.glob != "*" or each.severity != "note"]
        if not fresh or not self._condition_is_true(stop):
            return False
        fired.update(fresh)
        self.detail = "; ".join(f"{each.code}: {each.message}" for each in fresh)
        return True

    def _watched_changed(self, stop: Stop) -> bool:
        self._note_test({"state": stop.state})
        keys, problem = self.path[1:], self._why_unwatchable(stop.state)
        before, now = (_watched_value(state, keys) for state in (stop.previous_state, stop.state))
        has_changed = stop.previous_state is not ABSENT and _UNSEEN not in (before, now) and not same(before, now)
        # A value that was cut can also differ because the cut has moved.
        if problem and (stop.run not in self.fired_runs or (has_changed and cuts.has_cut(now))):
            self.fired_runs.add(stop.run)
            raise Undecidable(f"{problem}, so changes of {format_path(self.path)} cannot all be seen")
        return has_changed

    def _why_unwatchable(self, state: Json) -> str | None:
        depth, value = cuts.follow(state, self.path[1:])
        place, is_found = self.path[: depth + 1], depth + 1 == len(self.path)
        if cuts.has_cut(value, self._last_uncut) if is_found else cuts.hides(value, self.path[depth + 1]):
            return f"{format_path(place)} was cut when it was captured"
        if is_placeholder(value):
            return f"{format_path(place)} is a placeholder"
        self._last_uncut = value if is_found else self._last_uncut
        return None


def _watched_value(state: Json, keys: Path) -> Json:
    depth, value = cuts.follow(state, keys)
    if depth == len(keys):
        return value
    return _UNSEEN if cuts.may_hold(value, keys[depth]) else ABSENT


def _describe_estimates(estimates: Mapping[str, Json]) -> str:
    forms = {"tokens": "{:,} tokens", "cost": "a cost of ${:,.4f}"}
    known = [forms[name].format(value) for name, value in estimates.items() if not isinstance(value, Unknown)]
    return f"{' and '.join(known)}, estimated because a model call reported no usage" if known else ""


def parse_breakpoint(spec: str) -> Breakpoint:
    spec = spec.strip()
    if spec == DEFAULT_SPEC:
        return Breakpoint("interrupt", spec)
    body, commands = split_then(spec)
    if body.split()[:1] == ["watch"]:
        path = parse_path(body.removeprefix("watch").strip() or "?")
        if path[0] != "state":
            raise Refused(f"watch takes a path into the state, such as state.{format_path(path)}")
        detail = f"{format_path(path)} changed"
        return Breakpoint("watch", spec, path=path, commands=commands, detail=detail, sought=SoughtPaths([path]))

    head, *condition = re.split(r"(?:^|\s)if(?:\s+|$|(?=\())", body, maxsplit=1)
    kind, *words = head.split() or ["if" if condition else ""]
    kind = "state" if kind == "step" else kind
    if kind not in KINDS:
        hint = suggest(kind, KINDS) or (f"; for a tool of that name: break tool {kind}" if kind else "")
        raise Refused(f"break takes {_USAGE}{hint}")
    parsed = Breakpoint(kind, spec, commands=commands, condition=_expression(condition[0]) if condition else None)
    if kind in _SUBJECTS and words and words[-1] in ("before", "after"):
        parsed.after = words.pop() == "after"
    if kind == "line":
        parsed.place, words = _line_place(head.strip().removeprefix("line")), []
    quoted = re.fullmatch(r"""(["'])(.+)\1""", " ".join(words))
    if words and kind != "interrupt":
        parsed.glob, words = (quoted[2], []) if quoted else (words[0], words[1:])
    if words:
        raise Refused(f"unexpected {words[0]!r}: break takes {_USAGE}")
    if kind == "finding" and not any(map(parsed.matches_name, ADVICE)):
        raise Refused(f"there is no finding {parsed.glob}{suggest(parsed.glob, ADVICE)} (codes: {', '.join(ADVICE)})")
    _refuse_names_never_set(parsed)
    parsed.sought = SoughtPaths(parsed.condition.paths if parsed.condition else ())
    return parsed


def parse_new_breakpoint(spec: str) -> Breakpoint:
    """A spec is stored and sent as it was typed, so it may hold no credential."""
    parsed = parse_breakpoint(spec)
    if parsed.condition is not None and parsed.condition.quotes_a_credential:
        raise Refused(f"a condition sees credentials only as {REDACTED}, so it cannot test for one")
    refuse_credentials(parsed.commands)
    return parsed


def _refuse_names_never_set(parsed: Breakpoint) -> None:
    names = parsed.condition.names if parsed.condition else set()
    if parsed.kind != "line" and "locals" in names:
        raise Refused("only a line has locals: use break line FILE:LINE if …")
    if parsed.kind == "line" and (of_an_outcome := sorted(names & {"result", "error"})):
        raise Refused(f"a call has no {of_an_outcome[0]} while its lines run; a variable is locals.{of_an_outcome[0]}")
    if parsed.kind == "if" and (of_a_call := sorted(names & {"args", "result", "error"})):
        raise Refused(f"{of_a_call[0]} belongs to a call: use break tool|model|state [GLOB] [after] if …")
    if parsed.kind in _SUBJECTS and not parsed.after and (of_an_outcome := sorted(names & {"result", "error"})):
        raise Refused(f"there is no {of_an_outcome[0]} before a call: break {parsed.kind} {parsed.glob} after if …")


def _line_place(text: str) -> "LinePlace":
    from agent_hook.control.line_places import LinePlace

    return LinePlace.parse(text)


def _expression(source: str) -> "Expression":
    """The evaluator loads with the first condition, since most processes never get one."""
    from agent_hook.control.expressions import Expression

    return Expression(source)
