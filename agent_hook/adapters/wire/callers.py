"""What an SDK's `request` may tell the layer below it, for what cannot be done at the HTTP client."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass
class Caller:
    """It unwraps a `Passing`."""

    parse: Callable[[bytes, Any], object] | None = None
    """From a whole reply's body and response, raises the error with which the SDK is about to turn it down."""
    sign: Callable[[Any], Any] | None = None
    """Signs an httpx request in place. It is a coroutine function for an async client."""


class Passing(BaseException):
    """Carries an error of the debugger past an SDK, which would retry it and report it as a failed connection."""

    def __init__(self, error: Exception) -> None:
        self.error = error


current_caller: ContextVar[Caller | None] = ContextVar("agdbg_caller", default=None)
