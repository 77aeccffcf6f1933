"""The code that the program asked to exit with. Python does not tell it to `atexit` handlers."""

import functools
import sys
import threading
from typing import Any, NoReturn

from agent_hook.shield import fails_open

from_run: int | None = None
"""Of a `SystemExit` that left an outermost run."""
_from_sys_exit: int | None = None


def asked_for() -> int | None:
    """None when it cannot be known."""
    return _from_sys_exit if from_run is None else from_run


def watch_sys_exit() -> None:
    """Only before the program starts: `sys.exit(main())` looks the function up before `main` could turn us on."""
    global _from_sys_exit
    _from_sys_exit, original = 0, sys.exit

    @functools.wraps(original)
    def noting_exit(status: Any = None, /) -> NoReturn:
        _note_sys_exit(status)
        original(status)

    sys.exit = noting_exit


@fails_open
def _note_sys_exit(status: object) -> None:
    global _from_sys_exit
    position = sys.modules.get("agent_hook.position")
    call = position.current_call.get() if position else None
    while call is not None and call.kind not in ("model", "tool"):
        call = call.parent
    if call is None and _is_main_thread():  # A tool may catch its own exit, and would not make it in a replay.
        _from_sys_exit = _code(status)


def note_end_of_run(error: BaseException | None) -> None:
    global from_run
    if isinstance(error, SystemExit) and _is_main_thread():
        from_run = _code(error.code)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _code(status: object) -> int:
    return status & 0xFF if isinstance(status, int) else int(status is not None)
