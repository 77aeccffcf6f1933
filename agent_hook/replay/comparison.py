"""What counts as a difference between two runs."""

import re
from collections.abc import Iterable, Iterator

from agent_hook.protocol.changes import Change, changes
from agent_hook.protocol.paths import format_path, lookup
from agent_hook.protocol.values import ABSENT, Json, Path, is_object

_GENERATED_KEYS = frozenset({
    "id", "call_id", "tool_call_id", "tool_use_id", "run_id", "conversation_id", "response_id", "request_id",
    "provider_response_id", "system_fingerprint", "timestamp", "created", "created_at", "completed_at",
    "duration", "history_digest",
})  # fmt: skip
# A message, or a part of one, has all the keys of one of these. A lone `role` could be a user's.
_MESSAGE_SHAPES = [set(keys.split()) for keys in (
    "role content", "role tool_calls", "parts", "part_kind", "tool_call_id", "tool_use_id", "call_id type", "choices",
    "object output", "model_name timestamp", "function type", "response_metadata",
)]  # fmt: skip
_BLOCK_KEYS = {"tool_call": "args", "tool_use": "input", "message": "content", "reasoning": "summary"}
# For a model without function calling, dreadnode makes up an id for each tool call and writes it into the prompt.
_ID_IN_TEXT = re.compile(r"\brg-[0-9a-f]{8}\b")


class Comparison:
    def __init__(self, ignore: Iterable[str] = ()) -> None:
        """An ignored path covers what is below it, and `*` stands for any key or index."""
        spelled = (re.escape(path).replace(r"\[\*\]", r"\[\d+\]").replace(r"\*", r"[^.\[]*") for path in ignore)
        self._ignored = re.compile("|".join(rf"(?:{pattern})(?:$|[.\[])" for pattern in spelled) or "(?!)")

    def ignores(self, path: Path) -> bool:
        return self._ignored.match(format_path(path)) is not None

    def differences(self, recorded: Json, live: Json, *root: str | int) -> Iterator[Change]:
        for change in changes(recorded, live, root):
            if not self.ignores(change.path) and not _is_generated(change, change.path[len(root) :], recorded, live):
                yield change


def is_in_a_message(value: Json, path: Path) -> bool:
    return any(_is_message(lookup(value, path[:length])) for length in range(len(path)))


def _is_message(holder: Json) -> bool:
    return is_object(holder) and (
        any(shape <= holder.keys() for shape in _MESSAGE_SHAPES) or _BLOCK_KEYS.get(str(holder.get("type"))) in holder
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
    return _is_message(lookup(recorded if change.new is ABSENT else live, path[:-1]))
