"""Why an expression has no value."""

from collections.abc import Callable

from agent_hook.errors import Refused


class Undecidable(Refused):
    """The expression has no value here."""


class TooCostly(Undecidable):
    """It would take too much time or memory."""


class Unknown:
    """Stands in a scope for a value that is not known, and says why."""

    def __init__(self, reason: str, estimate: Callable[[], "float | Unknown"] | None = None) -> None:
        self.reason = reason
        self.estimate = estimate
