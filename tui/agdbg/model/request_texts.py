"""A model's request as a list of texts to edit, add and drop, whichever provider's or framework's shapes it has."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from agent_hook.errors import Refused
from agent_hook.protocol.conversation import PROMPT_KEYS, SYSTEM_KEYS, read_message
from agent_hook.protocol.paths import format_path, lookup, replace_at
from agent_hook.protocol.replies import message_list_key
from agent_hook.protocol.values import Json, Path, children, is_object

ROLES = ("user", "assistant", "system")
_TEXT_KEYS = ("content", "text", "parts", "output")
_LONG_TEXT = 60
_HEADING = re.compile(r"^=== (.*) ===$\n?", re.M)
_HOW_TO_EDIT = (
    "Edit the text under a heading. Delete a heading with its text to drop that message.\n"
    f"To add one, write a heading of your own: {', '.join(f'=== {role} ===' for role in ROLES)}.\n\n"
)


def is_long_text(value: Json) -> bool:
    return isinstance(value, str) and ("\n" in value or len(value) > _LONG_TEXT)


@dataclass(frozen=True)
class Row:
    role: str
    path: Path
    """Of its text. For a message that has none, such as a tool call, of the message."""
    whole: Path
    """What goes when it is dropped: its message, or its part of a message that has several."""
    message: int | None = None

    @property
    def heading(self) -> str:
        return f"{self.role} {format_path(('args', *self.path))}"


class RequestTexts:
    """Each change returns the request's new arguments."""

    def __init__(self, args: dict[str, Json]) -> None:
        self.args = args
        self._list = message_list_key(args) or next((key for key in PROMPT_KEYS if type(args.get(key)) is list), None)
        self.rows = [*self._beside_the_messages(), *self._messages()]

    def _beside_the_messages(self) -> Iterator[Row]:
        for key in sorted(self.args, key=lambda key: key not in SYSTEM_KEYS):
            if key != self._list and (key in SYSTEM_KEYS or key in PROMPT_KEYS or is_long_text(self.args[key])):
                role = "system" if key in SYSTEM_KEYS else key
                yield from (Row(role, path, _last_item(path) or path) for path in _texts(self.args[key], (key,)))

    def _messages(self) -> Iterator[Row]:
        for index, message in enumerate(self.args[self._list] if self._list else ()):
            place, read = (str(self._list), index), read_message(message)
            is_pair = isinstance(message, list) and len(message) == 2 and isinstance(message[0], str)
            paths = list(_texts(message[1], (*place, 1)) if is_pair else _texts(message, place))
            paths = [path for path in paths if lookup(self.args, path) or not read.of_kind("call")]
            for path in paths or [place]:
                role = "system" if lookup(self.args, (*path[:-1], "part_kind")) == "system-prompt" else read.role
                yield Row(role, path, _last_item(path) if len(paths) > 1 else place, index)

    def value(self, row: Row) -> Json:
        return lookup(self.args, row.path)

    def edited(self, row: Row, value: Json) -> Json:
        return replace_at(self.args, row.path, value, ("args",))

    def dropped(self, row: Row) -> Json:
        *around, index = row.whole
        if not isinstance(index, int):
            return self.edited(row, "")
        items = lookup(self.args, around)
        return replace_at(self.args, tuple(around), [*items[:index], *items[index + 1 :]], ("args",))

    def added(self, after: Row | None, role: str, text: str) -> Json:
        if self._list is None:
            raise Refused("this request has no list of messages to add one to")
        messages = self.args[self._list]
        index = 0 if after is None or after.message is None else after.message + 1
        return self.args | {self._list: [*messages[:index], _message_like(messages, role, text), *messages[index:]]}

    # For an editor of the user's own, the list is one document.

    def _shown(self, row: Row) -> str:
        value = self.value(row)
        return value if isinstance(value, str) else "(no text; `edit PATH` opens it)"

    def document(self) -> str | None:
        """None if one of the texts has a line that would pass for a heading."""
        if any(_HEADING.search(self._shown(row)) or "\r" in self._shown(row) for row in self.rows):
            return None
        return _HOW_TO_EDIT + "".join(f"=== {row.heading} ===\n{self._shown(row)}\n" for row in self.rows)

    def read_document(self, document: str) -> Json:
        _, *pieces = _HEADING.split(document)
        rows, texts = {row.heading: row for row in self.rows}, dict[Row, str]()
        additions: list[tuple[Row | None, str, str]] = []
        for heading, text in zip(pieces[::2], (piece.removesuffix("\n") for piece in pieces[1::2]), strict=True):
            if heading in ROLES:
                additions.append((next(reversed(texts), None), heading, text))
            elif heading not in rows or rows[heading] in texts:
                raise Refused(f"=== {heading} === is not one of the request's headings, nor {' or '.join(ROLES)}")
            else:
                texts[rows[heading]] = text
        if not texts and not additions:
            raise Refused("the document has no heading left, so nothing was changed")
        if list(texts) != [row for row in self.rows if row in texts]:
            raise Refused("messages cannot be moved here: drop one, and add it in its new place")
        return self._with(texts, additions)

    def _with(self, texts: dict[Row, str], additions: list[tuple[Row | None, str, str]]) -> Json:
        """It goes from the end, so that the paths of the rows still to come stay true."""
        draft = RequestTexts(self.args)
        for row in [*reversed(self.rows), None]:
            for after, role, text in reversed(additions):
                draft.args = draft.added(after, role, text) if after == row else draft.args
            if row is not None and row not in texts:
                is_first = row == next(each for each in self.rows if each.message == row.message)
                is_all_gone = row.message is not None and all(each.message != row.message for each in texts)
                draft.args = draft.dropped(Row("", (), row.path[:2]) if is_first and is_all_gone else row)
            elif row is not None and texts[row] != self._shown(row):
                if not isinstance(self.value(row), str):
                    raise Refused(f"{row.heading} has no text; `edit {row.heading.split()[-1]}` opens it as JSON")
                draft.args = draft.edited(row, texts[row])
        return draft.args


def _texts(value: Json, path: Path) -> Iterator[Path]:
    if isinstance(value, str):
        yield path
    for key, child in children(value):
        if isinstance(key, int) or key in _TEXT_KEYS:
            yield from _texts(child, (*path, key))


def _last_item(path: Path) -> Path:
    return path[: max((at + 1 for at, part in enumerate(path) if isinstance(part, int)), default=0)]


def _message_like(messages: list[Json], role: str, text: str) -> Json:
    like = messages[-1] if messages else {}
    if not is_object(like):
        return text if isinstance(like, str) else [role, text]
    if like.get("kind") in ("request", "response"):
        part = {"part_kind": "text" if role == "assistant" else f"{role}-prompt", "content": text}
        return {"kind": "response" if role == "assistant" else "request", "parts": [part]}
    if "parts" in like:
        return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}
    has_keyed_blocks = is_object(block := lookup(like, ("content", 0))) and "type" not in block
    return {"role": role, "content": [{"text": text}] if has_keyed_blocks else text}
