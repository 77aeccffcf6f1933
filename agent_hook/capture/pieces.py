"""Redacts a credential that is spread over the fields of a stream's chunks, such as a tool call's arguments."""

from agent_hook.capture.redact import StreamRedactor, may_end_in_a_secret
from agent_hook.protocol.deltas import Operation, apply
from agent_hook.protocol.values import REDACTED, TAG, Json, Path

_MOST_HELD = 256
_MOST_FIELDS = 256
_LONGEST_PIECE = 4096
_TAIL = 512
# Capture has already replaced the start of a key. This takes its place, so that the rest of the word goes too.
_SOME_KEY = "sk-" + "0" * 16


class _Field:
    """The strings that chunk after chunk has at one path."""

    def __init__(self, first: str) -> None:
        self.redactor = StreamRedactor()
        self.first = first
        self.varies = False
        self.held: list[tuple[int, str]] = []
        self.tail = ""
        self.is_in_doubt = False


class PieceRedactor:
    """Holds whole chunks back while a field may be in the middle of a credential, and changes no others."""

    def __init__(self) -> None:
        self.has_redacted = False
        self._fields: dict[Path, _Field] = {}
        self._held: list[Json] = []

    def feed(self, chunk: Json) -> list[Json]:
        """The chunks that can now be recorded."""
        for path, piece in _strings(chunk, ()):
            if path not in self._fields and len(self._fields) < _MOST_FIELDS:
                self._fields[path] = _Field(piece)
            elif (known := self._fields.get(path)) is not None and not known.varies:
                known.varies = piece != known.first
                if not known.varies and len(piece) > 2:  # An id or a type, which is not a piece of anything.
                    known.is_in_doubt = False
                    continue
            if (field := self._fields.get(path)) is not None:
                field.held.append((len(self._held), piece))
                field.tail = (field.tail + piece[-_TAIL:])[-_TAIL:]
                field.is_in_doubt = may_end_in_a_secret(field.tail)
        self._held.append(chunk)
        in_doubt = any(field.is_in_doubt for field in self._fields.values())
        return [] if in_doubt and len(self._held) < _MOST_HELD else self.flush()

    def flush(self) -> list[Json]:
        changes: list[Operation] = []
        for path, field in self._fields.items():
            held, field.held, field.is_in_doubt = field.held, [], False
            text = "".join(piece for _, piece in held)
            if len(held) == 1 and len(text) > _LONGEST_PIECE:  # Capture has searched all but its edges.
                clean = self._clean(field, text[:_TAIL]) + text[_TAIL:]
                field.redactor = StreamRedactor()
                self._clean(field, text[-_TAIL:])
            else:
                clean = self._clean(field, text)
            if clean != text:
                self.has_redacted = True
                changes += [["set", [chunk, *path], "" if n else clean] for n, (chunk, _) in enumerate(held)]
        chunks, self._held = self._held, []
        return apply(chunks, changes) if changes else chunks

    def _clean(self, field: _Field, text: str) -> str:
        clean = field.redactor.feed(text.replace(REDACTED, _SOME_KEY)) + field.redactor.flush()
        return clean.replace(_SOME_KEY, REDACTED)


def _strings(value: Json, path: Path) -> list[tuple[Path, str]]:
    if isinstance(value, str):
        return [(path, value)] if value else []
    if type(value) is list:
        return [found for index, item in enumerate(value[:_MOST_FIELDS]) for found in _strings(item, (*path, index))]
    if type(value) is dict:
        keys = value if TAG not in value else ["value"] * (value.get("type") == "bytes" and "value" in value)
        return [found for key in keys for found in _strings(value[key], (*path, key))]
    return []
