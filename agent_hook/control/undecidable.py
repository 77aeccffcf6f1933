"""Why an expression has no value."""

from agent_hook.errors import Refused


class Undecidable(Refused):
    """The expression has no value here."""


class TooCostly(Undecidable):
    """It would take too much time or memory."""
