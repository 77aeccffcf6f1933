"""The code that the program exits with, which Python does not tell `atexit` handlers.

However a `SystemExit` was raised, the interpreter reads its `code` once it has left the last Python frame. Nothing
else can read it with no frame on the stack, so an exit that the program catches is never mistaken for its end.
"""

import functools
import gc
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from agent_hook.shield import fails_open

_KEPT_BITS = 0xFFFFFFFF if sys.platform == "win32" else 0xFF
_code: int | None = None


def asked_for() -> int | None:
    """None when it cannot be known."""
    return _code


@functools.cache
@fails_open
def watch() -> None:
    import ctypes

    global _code
    stored = vars(SystemExit)["code"]

    def read(error: SystemExit) -> Any:
        global _code
        status = stored.__get__(error)
        if sys._getframe().f_back is None:
            _code = status & _KEPT_BITS if isinstance(status, int) else int(status is not None)
        return status

    # A built-in type takes no `setattr`, so this changes the dict behind its read-only view.
    (members,) = gc.get_referents(vars(SystemExit))
    members["code"] = property(read, stored.__set__, stored.__delete__, stored.__doc__)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(SystemExit))
    _code = 0
    if sys.version_info < (3, 12):
        sys.exit = _raising_an_instance(sys.exit)


def _raising_an_instance(original: Callable[..., NoReturn]) -> Callable[..., NoReturn]:
    """Before Python 3.12, `sys.exit(3)` raises the bare number, and only a handler makes a `SystemExit` of it."""

    @functools.wraps(original)
    def exit(*status: Any) -> NoReturn:
        try:
            original(*status)
        except SystemExit:
            raise

    return exit
