"""The exceptions a program can meet."""


class Aborted(BaseException):
    """The user aborted this run. Not an `Exception`, so that a retry loop does not swallow it."""

    def __str__(self) -> str:
        return "the run was aborted from agdbg"


class InjectedError(RuntimeError):
    """What the console's `raise` raises when it is given no exception type."""


class Refused(ValueError):
    """A command or an event was not applied. The message says why."""


class EventRefused(Refused):
    """An event that a run does not take, for a `cause` of `unknown-event`, `invalid-payload` or `rejected-by-guard`."""

    def __init__(self, message: str, cause: str = "unknown-event") -> None:
        super().__init__(message)
        self.cause = cause
