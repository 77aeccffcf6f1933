"""One HTTP request to a model and its response, apart from the client library that carries them."""

import abc
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import urlsplit

_HEADERS_OF_THE_BODY = ("content-length", "content-encoding", "transfer-encoding")
_WINDOW_BITS = {"gzip": 31, "deflate": 15}

is_sending: ContextVar[bool] = ContextVar("agdbg_is_sending", default=False)
"""True while a model's request is on its way, since one client may send it through another."""


def _by_lower_name(headers: Mapping[Any, Any]) -> dict[str, str]:
    def text(part: Any) -> str:
        return part.decode("latin-1") if isinstance(part, bytes) else str(part)

    return {text(name).lower(): text(value) for name, value in headers.items()}


def decompressed(content: bytes, headers: dict[str, str]) -> bytes | None:
    """None if it is not compressed in a way that zlib reads."""
    try:
        return zlib.decompress(content, _WINDOW_BITS[headers["content-encoding"]])
    except (KeyError, zlib.error):
        return None


@dataclass
class Head:
    """A response without its body."""

    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, status: int, headers: Mapping[Any, Any]) -> "Head":
        return cls(status, _by_lower_name(headers))

    @property
    def is_ok(self) -> bool:
        return self.status < 300

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def is_compressed(self) -> bool:
        return self.headers.get("content-encoding", "identity") != "identity"

    @property
    def reason(self) -> str:
        from http.client import responses

        return responses.get(self.status, "")

    def without_body(self) -> "Head":
        return Head(self.status, {key: text for key, text in self.headers.items() if key not in _HEADERS_OF_THE_BODY})


class Pump(Protocol):
    """What a streamed body passes through on its way to the program."""

    def blocking(self, source: Iterator[bytes]) -> Iterator[bytes]: ...

    def awaiting(self, source: AsyncIterator[bytes]) -> AsyncIterator[bytes]: ...

    async def pull(self, read: Callable[[], Awaitable[bytes | None]]) -> bytes:
        """One step of `awaiting`, which may be cancelled and taken again. At the end, `read` gives None."""

    def closed(self) -> None:
        """The program has closed the response."""


class Exchange(abc.ABC):
    """For an async client, `send` and `read` are coroutines."""

    can_sign = False
    """Whether `send` signs an edited request again."""

    def __init__(self, url: str, headers: Mapping[Any, Any], body: object) -> None:
        """The body is bytes, text or None. Anything else stands for one that cannot be read without using it up."""
        self.address = urlsplit(url)
        self.headers = _by_lower_name(headers)
        body = b"" if body is None else bytes(body) if isinstance(body, bytearray | memoryview) else body
        if Head(headers=self.headers).is_compressed:
            body = decompressed(body, self.headers) if isinstance(body, bytes) else None
        self.content = body if isinstance(body, bytes | str) else b""
        self.is_readable = body is self.content

    def packed(self, content: bytes) -> bytes:
        """An edited body, compressed as the program's own was."""
        bits = _WINDOW_BITS.get(self.headers.get("content-encoding", ""))
        return content if bits is None else zlib.compress(content, wbits=bits)

    @property
    def may_be_json(self) -> bool:
        """False only where the request says that its body is something else, such as a form or an upload."""
        return "json" in self.headers.get("content-type", "json").partition(";")[0].lower()

    @property
    def url(self) -> str:
        """Without the parts that may hold credentials."""
        return f"{self.address.scheme}://{self.address.netloc.rpartition('@')[2]}{self.address.path}"

    @property
    def is_signed(self) -> bool:
        """Whether a signature covers the body, so that the provider would turn down an edited one."""
        return self.headers.get("authorization", "").startswith("AWS4-")

    @abc.abstractmethod
    def send(self, edited: bytes | None) -> Any:
        """Really sends the request, with this body if there is one. Returns the client's response, perhaps unread."""

    @abc.abstractmethod
    def head(self, response: Any) -> Head: ...

    @abc.abstractmethod
    def read(self, response: Any) -> Any:
        """Returns the response for the program, which can still read it in every way, and its body as it reads it."""

    @abc.abstractmethod
    def make(self, head: Head, content: bytes) -> Any:
        """An unread response that no server sent."""

    def for_a_replay(self, error: Exception) -> Exception:
        """The client's error, or one like it without the parts that no recording can hold."""
        return error

    def can_tap(self, head: Head) -> bool:
        """False where the client leaves a compressed stream to the program."""
        return True

    @abc.abstractmethod
    def tap(self, response: Any, pump: Pump) -> Any:
        """Returns the response for the program, whose body then passes through the pump as it is read."""
