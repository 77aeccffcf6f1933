"""What counts as a difference between two runs."""

import functools
import itertools
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping

from agent_hook.capture.labels import differs_only_by_redaction
from agent_hook.errors import Refused
from agent_hook.protocol.changes import Change, changes
from agent_hook.protocol.paths import format_path, lookup
from agent_hook.protocol.values import ABSENT, Json, Path, is_object, is_placeholder, leaves, same, tag_of
from agent_hook.replay.series import Series

_GENERATED_KEYS = frozenset({
    "id", "call_id", "tool_call_id", "tool_use_id", "run_id", "conversation_id", "response_id", "request_id",
    "provider_response_id", "system_fingerprint", "timestamp", "created", "created_at", "completed_at",
    "duration", "history_digest",
})  # fmt: skip
_ROLES = ("system", "developer", "user", "assistant", "tool", "function", "model")
# A message, or a part of one, has all these keys, and where values are listed, one of those.
_MESSAGE_SHAPES: list[Mapping[str, tuple[str, ...]]] = [
    *({"role": _ROLES, key: ()} for key in ("content", "tool_calls", "parts")),
    {"kind": ("request", "response"), "parts": ()},
    {"part_kind": ()},
    {"model_name": (), "provider_name": (), "timestamp": ()},
    {"tool_call_id": (), "content": ()},
    {"tool_use_id": (), "type": ()},
    *(dict.fromkeys(("call_id", "type", key), ()) for key in ("arguments", "output", "input", "action", "operation")),
    {"choices": (), "model": ()},
    {"object": ("response",), "output": ()},
    {"type": ("function",), "function": ()},
    {"response_metadata": (), "content": ()},
    {"type": ("tool_call",), "args": ()},
    {"type": ("tool_use",), "input": ()},
    {"type": ("message",), "role": _ROLES},
    {"type": ("reasoning",), "summary": ()},
]
_MOST_UNCOMPARED = 200
_MOST_SERIES = 256
_MASK_SECONDS = 5.0
# For a model without function calling, dreadnode makes up an id for each tool call and writes it into the prompt.
_ID_IN_TEXT = re.compile(r"\brg-[0-9a-f]{8}\b")


class Comparison:
    def __init__(self, ignore: Iterable[str] = (), mask: Iterable[str] = ()) -> None:
        """An ignored path covers what is below it, and `*` stands for any key or index."""
        spelled = (re.escape(path).replace(r"\[\*\]", r"\[\d+\]").replace(r"\*", r"[^.\[]*") for path in ignore)
        self._ignored = re.compile("|".join(rf"(?:{pattern})(?:$|[.\[])" for pattern in spelled) or "(?!)")
        self._masks = list(mask)
        self._series = functools.lru_cache(_MOST_SERIES)(lambda _: Series())

    def ignores(self, path: Path) -> bool:
        return self._ignored.match(format_path(path)) is not None

    def differences(self, recorded: Json, live: Json, *root: str | int, of: Hashable = None) -> Iterator[Change]:
        """`of` names a series of values that grow from one another, such as one run's states."""
        series, is_same = self.series(of), True
        for change in changes(series.settled(recorded, live), live, root):
            path = change.path[len(root) :]
            if not (
                self.ignores(change.path)
                or _is_generated(change, path, recorded, live)
                or _was_not_recorded(change, path, recorded)
                or (self._masks and same(self._masked(change.old), self._masked(change.new)))
            ):
                is_same = False
                yield change
        if is_same:
            series.agree(recorded, live)

    def uncompared(self, value: Json, *root: str | int, of: Hashable = None) -> Iterator[str]:
        """The parts of a recorded value that could differ unseen, each as its path and the reason.

        Those that an earlier value of the series `of` had are not given again.
        """
        found = (leaf for path, part in self.series(of).unseen(value, root) for leaf in leaves(part, path))
        hidden = ((path, leaf) for path, leaf in found if is_placeholder(leaf) and "digest" not in _keys(leaf))
        listed = ((path, leaf) for path, leaf in hidden if not self.ignores(path) and tag_of(leaf) != "cycle")
        for path, leaf in itertools.islice(listed, _MOST_UNCOMPARED):
            place = re.sub(r"\[\d+\]", "[*]", format_path(path))
            yield f"{place} ({_why_hidden(leaf)})"

    def series(self, name: Hashable) -> Series:
        return Series() if name is None else self._series(name)

    def _masked(self, value: Json) -> Json:
        if tag_of(value) == "typed":  # Such as a date.
            return value | {"value": self._masked(value["value"])}
        if not isinstance(value, str):
            return value
        import regex

        for pattern in self._masks:
            try:
                value = regex.sub(pattern, "\0", value, timeout=_MASK_SECONDS)
            except TimeoutError:
                raise Refused(f"the mask {pattern} takes more than {_MASK_SECONDS:g} s on one text") from None
        return value


def never_recorded(attribute: str) -> str:
    return f"{attribute} (private, so never recorded)"


def _keys(leaf: Json) -> Iterable[str]:
    return leaf if isinstance(leaf, dict) else ()


def _why_hidden(leaf: Json) -> str:
    if isinstance(leaf, str):
        return "redacted"
    return f"{leaf['type']}, whose contents are not recorded" if tag_of(leaf) == "opaque" else "cut"


def _was_not_recorded(change: Change, path: Path, recorded: Json) -> bool:
    """The recording has a placeholder for what is captured today, so the value is listed as not compared."""
    old, new = change.old, change.new
    if tag_of(old) == "opaque":
        is_same_array = tag_of(new) == "opaque" and "digest" not in old and new == old | {"digest": new.get("digest")}
        return is_same_array or (is_object(new) and "text" not in old)
    if tag_of(old) == "cut":
        return tag_of(new) != "cut" and new is not ABSENT
    if old is ABSENT and path and isinstance(holder := lookup(recorded, path[:-1]), list):
        return bool(holder) and tag_of(holder[-1]) == "cut"
    return differs_only_by_redaction(change.path[-1] if change.path else 0, old, new)


def is_in_a_message(value: Json, path: Path) -> bool:
    return any(_is_message(lookup(value, path[:length])) for length in range(len(path)))


def _is_message(holder: Json) -> bool:
    return is_object(holder) and any(
        all(key in holder and (not values or holder[key] in values) for key, values in shape.items())
        for shape in _MESSAGE_SHAPES
    )


def _is_generated(change: Change, path: Path, recorded: Json, live: Json) -> bool:
    """An id or a time that a provider or a framework stamps on a message. One of the user's own is data."""
    if len(path) > 1 and path[-1] == "instructions" and lookup(live, (*path[:-1], "kind")) == "request":
        return True  # Pydantic AI notes `args.instructions`, which is compared, on each message too.
    is_message_text = path[:1] == ("messages",) and isinstance(change.old, str) and isinstance(change.new, str)
    if is_message_text and _ID_IN_TEXT.sub("rg-", change.old) == _ID_IN_TEXT.sub("rg-", change.new):
        return True
    if not path or path[-1] not in _GENERATED_KEYS or change.path[:-1] == ("args",):
        return False
    holder = path[:-3] if path[-3:-2] == ("tool_calls",) else path[:-1]  # Ollama's calls have no `type` to tell by.
    side = recorded if change.new is ABSENT else live
    return _is_message(lookup(side, path[:-1])) or _is_message(lookup(side, holder))
