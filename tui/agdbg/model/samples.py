"""The samples that `retry N` took of a model call, sorted by what their replies do."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from agdbg.model.entries import Entry
from agdbg.model.history import History
from agdbg.model.payloads import Payload
from agent_hook.control.spending import Spending
from agent_hook.protocol.conversation import Part, read_reply
from agent_hook.protocol.values import ABSENT, Json, untyped

_LONGEST_LABEL = 40
"""A text that is no longer, such as a class's name, is an outcome of its own."""


@dataclass(frozen=True)
class Outcome:
    """Replies that do the same are one outcome, apart from prose, where each wording is."""

    kind: str
    """`calls`, `value`, `a question`, `an answer` or `failed`."""
    detail: str
    """JSON for the first two, and else text."""

    @property
    def group(self) -> "Outcome":
        return Outcome(self.kind, "") if self.kind in ("a question", "an answer") else self


@dataclass
class Tally:
    """One model's samples from one command."""

    run: int
    model: str
    args: Json
    counts: Counter[Outcome] = field(default_factory=Counter)
    spending: Spending = field(default_factory=Spending)
    unfinished: int = 0

    @property
    def groups(self) -> Counter[Outcome]:
        groups = Counter[Outcome]()
        for outcome, count in self.counts.items():
            groups[outcome.group] += count
        return groups


def attempts(entry: Entry) -> list[Entry]:
    """The call's earlier attempts, and then itself."""
    chain = [entry]
    while chain[0].retry_of is not None:
        chain.insert(0, chain[0].retry_of)
    return chain


class Samples:
    def __init__(self, history: History, call: Entry) -> None:
        self.tallies: list[Tally] = []
        self.numbers: dict[Outcome, int] = {}
        """What `pick` calls each. A later command changes none of them."""
        self.latest: dict[Outcome, Payload] = {}
        """Of each outcome, the last sample that ended with a reply, or else the last."""
        for attempt in attempts(call):
            for run in (each for each in attempt.children if each.has_samples):
                self._add(run.seq, [Payload(history, each) for each in run.children if each.kind == "model"])

    def _add(self, run: int, samples: list[Payload]) -> None:
        tallies: dict[str, Tally] = {}
        for sample in samples:
            name = sample.entry.name
            tally = tallies.get(name) or tallies.setdefault(name, Tally(run, name, sample.args))
            if sample.last is None:
                tally.unfinished += 1
                continue
            outcome = outcome_of(sample)
            tally.counts[outcome] += 1
            if sample.usage or not sample.error:
                tally.spending.add(name, sample.usage)
            if outcome not in self.latest or not sample.error:
                self.latest[outcome] = sample
        for tally in tallies.values():
            self.tallies.append(tally)
            for group, _ in tally.groups.most_common():
                for outcome, _ in tally.counts.most_common():
                    if outcome.group == group and outcome.kind != "failed":
                        self.numbers.setdefault(outcome, len(self.numbers) + 1)


def outcome_of(sample: Payload) -> Outcome:
    result, error = untyped(sample.result), sample.error
    # A sample that was stopped before a tool has failed, but has said what it wanted.
    if error is not None and (result is ABSENT or error.type != "Refused"):
        return Outcome("failed", error.message if error.type == "Refused" else f"{error.type}: {error.message}")
    if isinstance(result, dict) and result.keys() == {"text", "chunks"}:
        result = result["text"]
    parts = [part for message in read_reply(result)[:1] for part in message.parts]
    if calls := list(_calls(parts)):
        return Outcome("calls", _canonical(calls))
    text = "".join(part.value for part in parts if part.kind == "text").strip()
    if not text and (others := [part.value for part in parts if part.kind == "other"]):
        return Outcome("value", _canonical(others[0] if len(others) == 1 else others))
    if isinstance(structured := _parsed(text), dict | list):
        return Outcome("value", _canonical(structured))
    if text.rstrip("*\"') ").endswith(("?", "\N{FULLWIDTH QUESTION MARK}")):
        return Outcome("a question", text)
    is_label = len(text) <= _LONGEST_LABEL and len(text.split()) <= 2
    return Outcome("value", _canonical(text)) if is_label else Outcome("an answer", text)


def _calls(parts: list[Part]) -> Iterator[Json]:
    return ([part.name, _parsed(part.value)] for part in parts if part.kind == "call")


def _parsed(value: Json) -> Json:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _canonical(value: Json) -> str:
    return json.dumps(value, sort_keys=True)
