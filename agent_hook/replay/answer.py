"""The outcome that stands in for a call."""

from dataclasses import dataclass
from typing import Any

from agent_hook.protocol.events import Usage


@dataclass
class Answer:
    result: Any = None
    error: Exception | None = None
    chunks: list[Any] | None = None
    """For a stream: what it yields before its result or its error."""
    usage: Usage | None = None
    was_left_early: bool = False
    """The recorded program stopped reading this stream, so its rest is unknown."""
