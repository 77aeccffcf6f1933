"""Stands in for a part of an exception that a recording cannot hold, such as an open response."""

from typing import Any, NoReturn


class NotRecorded(BaseException):
    """The program used such a part. Not an `Exception`, so that a retry loop does not swallow it."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"the replay cannot go on: {reason}")
        self.reason = reason


class Unrecorded:
    """Most handlers never look at these parts, so the replay stops only when one is used."""

    __slots__ = ("__reason",)

    def __init__(self, reason: str) -> None:
        self.__reason = reason

    def __stop(self, *_: object) -> NoReturn:
        raise NotRecorded(self.__reason)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Python's own probes, as when it prints a traceback.
            raise AttributeError(name)
        self.__stop()

    __bool__ = __str__ = __repr__ = __format__ = __bytes__ = __int__ = __float__ = __index__ = __hash__ = __stop
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __add__ = __radd__ = __stop
    __len__ = __iter__ = __contains__ = __getitem__ = __call__ = __enter__ = __exit__ = __stop
