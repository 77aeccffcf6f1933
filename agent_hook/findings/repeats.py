"""`loop` and `oscillation`.

Two calls are nearly the same when their arguments share 60% of their words. Calls that one reply asks for, or that a
workflow makes for its records, are not compared that way. A short result that only reports success, such as `sent`, is
a loop only when the identical call repeats with nothing new between. A person's new message starts the count again,
unless calls were failing. A redacted or opaque argument counts as unchanged beside a known one, unless the result only
reports success.

`oscillation`: two to eight tool calls, with their results, start a third round. Or states finish a third round with no
tool call, new reply, event or answer, and a state that only gained messages. Handoffs count as tool calls. A library's
state machine gets one such finding at most.
"""

import collections
import re
from dataclasses import dataclass

from agent_hook.findings.observed import (
    CallView,
    Detector,
    Finding,
    Recent,
    RunView,
    brief,
    fingerprint,
    fingerprint_of_known,
    without_messages,
)
from agent_hook.findings.tools import error_in
from agent_hook.protocol.conversation import read_message
from agent_hook.protocol.events import Graph
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.records import RECORD_ID
from agent_hook.protocol.replies import message_list_key
from agent_hook.protocol.values import ABSENT, Json, is_placeholder, leaves, same

# So many calls with one result, within so many tool calls, make a loop. Looser matching needs more of them.
_LOOP_RULES = ((3, 8, "same"), (4, 8, "alike"), (5, 20, "same"))
_WINDOW = 20
_ALIKE = 0.6
_LONGEST_ACKNOWLEDGEMENT = 120
_ACKNOWLEDGES = re.compile(r"(?i)^(?:|null|true)$|\b(?:success\w*|ok|done|passed|sent|saved|written|created|updated)\b")
_DENIES = re.compile(r"(?i)\b(?:not?|false|fail\w*|errors?)\b")
_WORDS_COMPARED = 2000
_PERIODS = range(2, 9)
_STATE_CYCLES = 3


@dataclass
class _Repeat:
    seq: int
    name: str
    args: object
    outcome: object
    words: frozenset[str]
    turn: int
    failed: bool
    episode: Finding | None = None
    count: int = 1

    def is_same(self, other: "_Repeat") -> bool:
        return (self.name, self.args, self.outcome) == (other.name, other.args, other.outcome)

    def is_alike(self, other: "_Repeat") -> bool:
        if self.is_same(other):
            return True
        # Calls asked for in one reply are a batch: the model had not seen their results.
        if (self.name, self.outcome) != (other.name, other.outcome) or (self.turn and self.turn == other.turn):
            return False
        return bool(self.words) and len(self.words & other.words) >= _ALIKE * len(self.words | other.words)


def _words(args: Json) -> frozenset[str]:
    """Empty where only the very same call is a repeat: a pipeline calls one tool for many records that are alike."""
    values = [leaf for _, leaf in leaves(args)]
    if any(map(is_placeholder, values)) or lookup(args, (RECORD_ID,)) is not ABSENT:
        return frozenset()
    return frozenset(re.findall(r"\w+", " ".join(map(str, values))[: 10 * _WORDS_COMPARED].lower())[:_WORDS_COMPARED])


class RepeatedCalls(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._recent: collections.deque[_Repeat] = collections.deque(maxlen=_WINDOW)
        self._turn = 0
        self._has_answered = False
        self._questions = Recent()

    def started(self, call: CallView) -> None:
        prompt = call.request.prompt if call.kind == "model" and self._has_answered else []
        if prompt and (last := read_message(prompt[-1])).role == "user" and self._questions.put(hash(last.text)):
            self.answered()

    def answered(self) -> None:
        """A person asked something new, which may well need the same lookup. The same failure stays a repeat."""
        if not any(each.failed for each in self._recent):
            self._recent.clear()

    def ended(self, call: CallView) -> None:
        self._turn += call.kind == "model"
        if call.kind in ("model", "tool"):
            self._has_answered = call.kind == "model" and not call.reply.of_kind("call")
        if call.kind != "tool" or call.status not in ("ok", "error"):
            return
        outcome = f"{call.error.type}: {call.error.message}" if call.error else _without_history(call.result)
        shown = brief(outcome)
        # Every `send_email` answers "sent", and a check after each new edit "passed". Neither is being stuck.
        failed = call.error is not None or error_in(call.result) is not None
        is_acknowledgement = not failed and _acknowledges(brief(outcome, _LONGEST_ACKNOWLEDGEMENT + 1))
        words = frozenset() if is_acknowledgement else _words(call.args)
        # "ok" may well be the answer for another object each time.
        identity = fingerprint if is_acknowledgement else fingerprint_of_known
        latest = _Repeat(call.seq, call.name, identity(call.args), identity(outcome), words, self._turn, failed)
        earlier = list(self._recent)
        self._recent.append(latest)
        going_on = next((each for each in reversed(earlier) if each.episode and latest.is_alike(each)), None)
        if going_on is not None and going_on.episode is not None:
            latest.episode, latest.count = going_on.episode, going_on.count + 1
            message = _loop_message(latest, shown) if latest.episode.code == "loop" else latest.episode.message
            self.run.extend(latest.episode, message, call.seq)
        elif not self._find_cycle([*earlier, latest]):
            self._find_loop(_since_something_new(earlier, latest) if is_acknowledgement else earlier, latest, shown)

    def _find_cycle(self, calls: list[_Repeat]) -> bool:
        """Twice round, and starting a third time."""
        for period in _PERIODS:
            tail = calls[-2 * period - 1 :]
            is_periodic = len(tail) > 2 * period and all(map(_Repeat.is_same, tail, tail[period:]))
            if is_periodic and not all(each.is_same(tail[0]) for each in tail):
                cycle = " → ".join(each.name for each in tail[: period + 1])
                message = f"{cycle} keeps repeating, with the same arguments and results"
                episode = self.run.report("oscillation", "warning", message, *(each.seq for each in tail))
                for each in tail:
                    each.episode = episode
                return True
        return False

    def _find_loop(self, earlier: list[_Repeat], latest: _Repeat, shown: str) -> None:
        for needed, window, match in _LOOP_RULES:
            matches = latest.is_same if match == "same" else latest.is_alike
            repeats = [*filter(matches, earlier[1 - window :]), latest]
            if len(repeats) >= needed:
                latest.count = len(repeats)
                episode = self.run.report("loop", "warning", _loop_message(latest, shown), *(r.seq for r in repeats))
                for each in repeats:
                    each.episode, each.count = episode, latest.count
                return


def _without_history(result: Json) -> Json:
    """A LangGraph handoff returns a `Command` with the whole conversation. Only its last message is the tool's."""
    update = lookup(result, ("update",))
    if (key := message_list_key(update)) is None or not result.get("goto") or not update[key]:
        return result
    said = [part.value for part in read_message(update[key][-1]).parts]
    return {"goto": result["goto"], "update": {**update, key: said}}


def _acknowledges(text: str) -> bool:
    return len(text) <= _LONGEST_ACKNOWLEDGEMENT and bool(_ACKNOWLEDGES.search(text)) and not _DENIES.search(text)


def _since_something_new(earlier: list[_Repeat], latest: _Repeat) -> list[_Repeat]:
    for at in reversed(range(len(earlier))):
        if not earlier[at].is_same(latest) and not any(map(earlier[at].is_same, earlier[:at])):
            return earlier[at + 1 :]
    return earlier


def _loop_message(latest: _Repeat, shown: str) -> str:
    return f"{latest.name} got the same result {latest.count} times, from the same or nearly the same call: {shown}"


class RepeatedStates(Detector):
    """States that cycle while nothing new happens: no new reply, answer or result, and no new state."""

    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._visits: collections.deque[tuple[int, str, Json]] = collections.deque(maxlen=_STATE_CYCLES * max(_PERIODS))
        self._outcomes = Recent()
        self._replies_repeat = False
        self._cycles = Recent()
        self._is_statechart = False

    def declared(self, graph: Graph) -> None:
        self._is_statechart |= graph.kind == "statechart"

    def started(self, call: CallView) -> None:
        if call.kind == "step" and not self._is_statechart:  # There a step is the way into a state.
            given = {name: without_messages(value) for name, value in (call.args or {}).items() if name != "messages"}
            self._visit(call.seq, call.name, given)

    def entered(self, seq: int, state: str, event: str | None) -> None:
        self._visit(seq, state, None)

    def ended(self, call: CallView) -> None:
        # A cycle with tool calls in it is `RepeatedCalls`' to judge.
        if call.kind == "tool" or (call.kind == "model" and self._outcomes.put(_reply_identity(call))):
            self.answered()
        elif call.kind == "model":
            self._replies_repeat = True

    def emitted(self, name: str, data: Json) -> None:
        if self._outcomes.put(fingerprint([name, data])):
            self.answered()

    def answered(self) -> None:
        self._visits.clear()
        self._replies_repeat = False

    def _visit(self, seq: int, name: str, given: Json) -> None:
        if (
            self._visits
            and f".{self._visits[-1][1]}".endswith(f".{name}")
            and given is not None
            and self._visits[-1][2][1] is None
        ):
            return  # The step of the state that was just entered.
        self._visits.append((seq, name, [without_messages(self.run.state()), given]))
        for period in _PERIODS:
            tail = list(self._visits)[-_STATE_CYCLES * period :]
            pairs = list(zip(tail, tail[period:], strict=False))
            names = [name for _, name, _ in tail]
            if len(tail) < _STATE_CYCLES * period or len(set(names)) < 2 or any(a[1] != b[1] for a, b in pairs):
                continue
            # With no state, arguments or replies to go by, progress is unknown rather than absent.
            is_known = self._replies_repeat or any(state is not None or given for _, _, (state, given) in tail)
            if is_known and all(same(a[2], b[2]) for a, b in pairs):
                message = f"{' → '.join(names[: period + 1])} keeps repeating, and nothing changes"
                # One finding for each cycle, however often the run comes back to it, and one for a whole machine.
                cycle = None if self._is_statechart else frozenset(names)
                if finding := self._cycles.get(cycle):
                    self.run.extend(finding, finding.message, seq)
                else:
                    evidence = [seq for seq, _, _ in tail]
                    self._cycles.put(cycle, self.run.report("oscillation", "warning", message, *evidence))
                return


def _reply_identity(call: CallView) -> object:
    return fingerprint([(part.kind, part.name, part.value) for part in call.reply.parts])
