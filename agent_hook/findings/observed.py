"""What detectors see of a run, and how they report."""

import functools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from agent_hook.capture.walk import capture
from agent_hook.protocol.conversation import Message, Request, read_reply, read_request
from agent_hook.protocol.events import Failure, Graph, Log, Refusal, Usage
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.replies import is_message_list, message_list_key
from agent_hook.protocol.values import ABSENT, PLACEHOLDER_TAGS, REDACTED, Json, is_object, is_placeholder, leaves

_MOST_EVIDENCE = 50
_encode = msgspec.json.Encoder(enc_hook=str, order="sorted").encode
_PLACEHOLDERS = [f'"$tag":"{tag}"'.encode() for tag in PLACEHOLDER_TAGS] + [REDACTED.encode()]
_CUT = b'"$tag":"cut"'


class Recent:
    """A dict that forgets its oldest keys."""

    def __init__(self, most: int = 256) -> None:
        self._most = most
        self._items: dict[object, Json] = {}

    def get(self, key: object) -> Json:
        return self._items.get(key)

    def put(self, key: object, value: Json = True) -> bool:
        """True if the key is new."""
        is_new = self._items.pop(key, ABSENT) is ABSENT
        self._items[key] = value
        if len(self._items) > self._most:
            del self._items[next(iter(self._items))]
        return is_new


@dataclass(eq=False)
class Finding:
    code: str
    severity: str
    """`note`, `warning` or `error`."""
    seq: int
    """The call at which it was first seen."""
    message: str
    evidence: list[int]
    run: int
    updated: int = 0
    """The event that last added to it."""


@dataclass
class Earlier:
    """The model call whose conversation another goes on with."""

    call: "CallView"
    shared: int
    """How many messages the two prompts have in common at their start."""
    same_until: int
    """After the one message that differs, they are the same again up to here. A system prompt may change each turn."""
    is_handoff: bool = False
    is_in_another_run: bool = False

    @property
    def is_kept_whole(self) -> bool:
        return self.shared == len(self.call.request.prompt)

    def differing(self, prompt: list[Json]) -> list[int]:
        """The places in either prompt whose messages the other does not have there."""
        return [self.shared, *range(self.same_until, len(prompt))] if self.shared < len(prompt) else []

    def growth(self, prompt: list[Json], size_of: Callable[[list[Json]], int]) -> int:
        old, new = ([each[at] for at in self.differing(each)] for each in (self.call.request.prompt, prompt))
        return size_of(new) - size_of(old)


@dataclass(eq=False)
class CallView:
    seq: int
    kind: str
    name: str
    time: float
    parent: "CallView | None" = None
    args: Json = None
    result: Json = ABSENT
    error: Failure | None = None
    usage: Usage | None = None
    status: str = "running"
    ended: float = 0.0
    last_sign_of_life: float = 0.0
    """Moved forward by chunks, and by time spent held or idle."""
    holds: int = 0
    held_since: float = 0.0
    last_failed_inside: "CallView | None" = None
    state_before: Callable[[], Json] = lambda: ABSENT
    returned: Callable[[], Json] = lambda: ABSENT
    """A step's result, which few detectors need."""
    earlier: Earlier | None = None
    is_implicit: bool = False
    subgraph: "CallView | None" = None
    """The one whose state it sees. That is a step, or has the kind `subgraph`."""
    lane: object = None
    """The same for calls that follow each other, and not for those of agents that work side by side."""
    own_state: Callable[[], Json] | None = None
    """Of a subgraph."""

    @functools.cached_property
    def notes(self) -> dict[str, Any]:
        """What detectors remember of a conversation. Each model call takes them over from its `earlier` one."""
        return {}

    @property
    def new_messages(self) -> Sequence[int]:
        """Their places in its prompt."""
        return self.earlier.differing(self.request.prompt) if self.earlier else range(len(self.request.prompt))

    @property
    def steps(self) -> tuple[str, ...]:
        """The names of the steps around it, which tell one agent from another."""
        return tuple(each.name for each in outwards(self) if each.kind == "step")

    @property
    def way_of_error(self) -> "list[CallView]":
        """From the call that raised its error, out to this one."""
        way = [self]
        while not way[-1].raised_it and (inner := way[-1].last_failed_inside) is not None:
            way.append(inner)
        return way[::-1]

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def raised_it(self) -> bool:
        """False for an exception that is only passing through, from a call inside."""
        inner = self.last_failed_inside and self.last_failed_inside.error
        return self.error is not None and not (
            inner and (inner.type, inner.message) == (self.error.type, self.error.message)
        )

    @functools.cached_property
    def request(self) -> Request:
        return read_request(self.args if isinstance(self.args, dict) else {})

    @functools.cached_property
    def reply(self) -> Message:
        """For a model call that has ended."""
        messages = [] if self.result is ABSENT or self.result is None else read_reply(self.result)
        return messages[0] if messages else Message("assistant", [])


@dataclass
class RunView:
    seq: int
    on_finding: Callable[[Finding, bool], None]
    """Hears of each finding with True, and of each addition to it with False."""
    state: Callable[[], Json] = lambda: ABSENT
    """As the call at hand sees it, which is that of `subgraph` if it is in one."""
    subgraph: CallView | None = None
    tool_schemas: dict[str, tuple[Json, Json]] = field(default_factory=dict)
    """For the tools that the program declared: the schemas of their arguments and result."""
    findings_at: Recent = field(default_factory=Recent)
    """The findings that name each recent call as evidence. All runs share it, since an error passes through them."""
    memories: dict[str, Any] = field(default_factory=dict)
    """What detectors keep from one run to the next, since each turn of a chat may be a run."""
    codes: set[str] = field(default_factory=set)
    now: int = 0

    def report(self, code: str, severity: str, message: str, *evidence: int) -> Finding:
        """The last piece of evidence is the call at which it was seen."""
        finding = Finding(code, severity, evidence[-1], message, list(evidence), self.seq, self.now)
        self.codes.add(code)
        for seq in evidence:
            self._index(finding, seq)
        self.on_finding(finding, True)
        return finding

    def extend(self, finding: Finding, message: str, evidence: int) -> None:
        """The same episode goes on."""
        finding.message, finding.updated = message, self.now
        if evidence not in finding.evidence:
            finding.evidence[_MOST_EVIDENCE - 1 :] = [evidence]
            self._index(finding, evidence)
        self.on_finding(finding, False)

    def _index(self, finding: Finding, seq: int) -> None:
        self.findings_at.put(seq, [*(self.findings_at.get(seq) or ()), finding])


class Detector:
    """One for each run. It keeps a bounded memory, so its work for an event does not grow with the run."""

    def __init__(self, run: RunView) -> None:
        self.run = run

    def started(self, call: CallView) -> None: ...

    def ended(self, call: CallView) -> None: ...

    def changed_state(self, writer: CallView) -> None:
        """`run.state` is the new one. A framework may write a step's update after that step has ended."""

    def declared(self, graph: Graph) -> None: ...

    def entered(self, seq: int, state: str, event: str | None) -> None: ...

    def refused(self, refusal: Refusal) -> None: ...

    def logged(self, record: Log) -> None: ...

    def emitted(self, name: str, data: Json) -> None: ...

    def answered(self) -> None:
        """An idle run got its event."""

    def heard(self, event: str) -> None:
        """Which event that was."""

    def tick(self, now: float) -> None:
        """Time has passed without an event."""


def encoded(value: Json) -> bytes:
    return _encode(None if value is ABSENT else value)


def fingerprint(value: Json) -> object:
    """Equal for equal values. What was not captured is unknown, and so equal to nothing."""
    data = encoded(value)
    return object() if value is ABSENT or any(tag in data for tag in _PLACEHOLDERS) else hash(data)


def fingerprint_of_known(value: Json) -> object:
    """The same, but a redacted or opaque part counts as unchanged where another part is known."""
    data = encoded(value)
    if value is ABSENT or any(tag in data for tag in _PLACEHOLDERS):
        known = (leaf for _, leaf in leaves(value) if not is_placeholder(leaf) and leaf not in (REDACTED, ABSENT))
        if _CUT in data or not any(True for _ in known):
            return object()
    return hash(data)


def brief(value: Json, width: int = 80) -> str:
    text = (
        " ".join(value[: 4 * width].split())
        if isinstance(value, str)
        else encoded(value)[: 4 * width].decode(errors="ignore")
    )
    return text if len(text) <= width else text[: width - 1] + "…"


def parsed(text: str) -> Json:
    """The JSON that a string holds, or `ABSENT`."""
    try:
        return capture(json.loads(text))
    except (ValueError, RecursionError):
        return ABSENT


def message_lists(state: Json) -> dict[str, list[Json]]:
    found = state.items() if is_object(state) else ()
    return {key: value for key, value in found if is_message_list(value) or (key == "messages" and type(value) is list)}


def without_messages(state: Json) -> Json:
    """A message list grows even when nothing new is said."""
    key = message_list_key(state)
    return None if state is ABSENT else state if key is None else {**state, key: None}
