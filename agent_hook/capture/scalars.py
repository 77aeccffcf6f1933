"""Captures the values that have no members."""

import array
import base64
import datetime
import enum
import functools
import math
import threading
import types
from collections.abc import Callable
from typing import Any

from agent_hook.capture.redact import redact
from agent_hook.capture.shapes import TEXTUAL_TYPES, is_pydantic_url, type_name
from agent_hook.protocol.values import ABSENT, TAG, Json, placeholder, typed

LONG_TEXT = 256
"""For a shorter one, the line of its own and the references to it cost more than its copies."""
MAX_TEXT = 32 * 2**20
MAX_BYTES = 16 * 2**20
_CUT_TEXT_KEPT = 4096
_REMEMBERED_CHARACTERS = 48 * 2**20
_COST_OF_AN_ENTRY = 2000
"""Far more than it takes, so that at most 25,000 are kept."""
_LONGEST_INT_BITS = 8192
_DEEPEST_KEY = 3


class LongText(str):
    """A redacted string that the journal writes once and refers to after that."""

    written: tuple[object, int] | None = None
    """The journal that holds it, and its id there."""


class _LongTexts:
    """The long strings seen lately, so that a prompt sent on every turn is searched and written once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[str, LongText]] = {}
        """By its hash, a text and its captured form. They are one object unless it held a credential."""
        self._characters = 0
        self.lock = threading.RLock()

    def get(self, text: str) -> LongText:
        known = self._known.get(hash(text))
        if known is not None and known[0] == text:
            return known[1]
        captured = LongText(clean := redact(text))
        with self.lock:
            self._characters += len(text) + _COST_OF_AN_ENTRY
            if self._characters > _REMEMBERED_CHARACTERS:
                self._known.clear()
                self._characters = len(text)
            self._known[hash(text)] = captured if clean is text else text, captured
        return captured


long_texts = _LongTexts()


def encodable(text: str) -> str:
    """`text` with lone surrogates escaped, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def safe_text(text: object) -> str:
    """A name or message that is fit to record."""
    return redact(encodable(str.__str__(str(text))[:MAX_TEXT]))


def capture_text(text: str) -> Json:
    if len(text) < LONG_TEXT and text.isascii():
        return redact(text)
    if len(text) > MAX_TEXT:
        return placeholder("cut", "str", size=len(text), text=safe_text(text[: 2 * _CUT_TEXT_KEPT])[:_CUT_TEXT_KEPT])
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError:
        return typed("str", safe_text(text))
    return long_texts.get(text) if len(text) >= LONG_TEXT else redact(text)


def capture_scalar(value: Any) -> Json:
    """The captured form of an immutable value, or `ABSENT` if it is not one."""
    cls = type(value)
    if cls is str:
        return capture_text(value)
    if value is None or cls is bool or (cls is int and value.bit_length() < 64):
        return value
    capture_as = scalar_capturer(cls)  # type: ignore[arg-type]
    return ABSENT if capture_as is None else capture_as(value)


@functools.lru_cache(maxsize=2048)
def scalar_capturer(cls: type) -> Callable[[Any], Json] | None:
    """None for a class whose instances can change."""
    if cls is bool:
        return bool
    if issubclass(cls, enum.Enum):
        return _capture_enum
    if issubclass(cls, int):
        return _capture_int
    if issubclass(cls, float):
        return lambda value: float.__float__(value) if math.isfinite(value) else typed("float", float.__repr__(value))
    if issubclass(cls, str):
        return lambda value: capture_text(str.__str__(value))
    if issubclass(cls, bytes):
        return capture_bytes
    if issubclass(cls, datetime.date | datetime.time):
        return lambda value: typed(cls.__name__, value.isoformat())
    if issubclass(cls, TEXTUAL_TYPES) or is_pydantic_url(cls):
        return lambda value: typed(cls.__name__, safe_text(value))
    return None


def _capture_enum(value: enum.Enum) -> Json:
    inner = capture_scalar(value._value_)
    return typed(type(value).__name__, value._name_ if inner is ABSENT else inner)


def _capture_int(value: int) -> Json:
    bits = int.bit_length(value)
    if bits > _LONGEST_INT_BITS:
        return placeholder("cut", "int", size=bits // 8)
    return int.__int__(value) if bits < 64 else typed("int", int.__repr__(value))


def capture_set(members: list[Json]) -> Json:
    """From its captured members, in an order that is the same in every process."""
    return typed("set", sorted(members, key=str))


def capture_bytes(data: bytes | bytearray) -> Json:
    if len(data) > MAX_BYTES:
        return placeholder("cut", "bytes", size=len(data))
    try:
        return typed("bytes", capture_text(data.decode()))
    except UnicodeDecodeError:
        cleaned = redact(data.decode("latin-1")).encode("latin-1", "replace")
        return typed("base64", capture_text(base64.b64encode(cleaned).decode()))


def capture_opaque(value: Any) -> Json:
    cls = type(value)
    if issubclass(cls, type | types.FunctionType):
        return placeholder("opaque", cls.__name__, text=safe_text(value.__qualname__))
    if issubclass(cls, BaseException):
        return placeholder("opaque", type_name(cls), text=safe_text(value))
    if cls.__module__ == "numpy":
        if value.shape == () and (number := capture_scalar(value.item())) is not ABSENT:
            return number
        digest = _digest(value.tobytes()) if value.nbytes <= MAX_BYTES and not value.dtype.hasobject else {}
        return placeholder("opaque", type_name(cls), text=f"{value.dtype}{list(value.shape)}", **digest)
    if cls is array.array and len(value) * value.itemsize <= MAX_BYTES:
        return placeholder("opaque", type_name(cls), **_digest(value.typecode.encode() + value.tobytes()))
    return placeholder("opaque", type_name(cls))


def _digest(data: bytes) -> dict[str, str]:
    """An array's contents are not recorded, but a replay can still tell whether they are the same."""
    import hashlib

    return {"digest": hashlib.sha256(data).hexdigest()[:16]}


def key_text(key: Any, depth: int = 0) -> str:
    """A dict key as JSON can hold it. Other keys than strings are spelled as Python would."""
    if issubclass(type(key), str):
        return repr(TAG) if key == TAG else redact(encodable(str.__str__(key)))
    if type(key) is tuple:
        if depth == _DEEPEST_KEY:
            return "(…)"
        parts = (repr(safe_text(part)) if type(part) is str else key_text(part, depth + 1) for part in key[:16])
        return f"({', '.join(parts)})"
    captured = capture_scalar(key)
    if isinstance(captured, dict):
        captured = captured.get("value", ABSENT)
    return f"<{type_name(type(key))}>" if captured is ABSENT else str(captured)
