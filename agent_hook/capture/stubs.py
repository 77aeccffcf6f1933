"""Recognises the two halves of a bound function: the stub that has taken its place, and the copy that has its code.

A bound function's `__code__` is swapped for the stub only while the model's request for it is open. Every reference
that a framework already has then follows. `sys.monitoring` would not do, since it cannot return a result.
"""

from types import CodeType, FunctionType

COPY_MARK = "__agent_hook_copy__"


class StubTarget:
    """What a stub calls. It is among the stub's constants."""


def is_stub(code: CodeType) -> bool:
    return any(isinstance(each, StubTarget) for each in code.co_consts)


def is_copy(function: FunctionType) -> bool:
    return hasattr(function, COPY_MARK)
