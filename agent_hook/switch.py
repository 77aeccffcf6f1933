"""Turns the hook on. While it is off, nothing beyond the standard library is imported."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from agent_hook import exit_code, process_lineage
from agent_hook.shield import fails_open, say, say_once

if TYPE_CHECKING:
    from agent_hook.session import Session

is_on = False
_session: "Session | None" = None
_name: str | None = None
_lock = threading.RLock()


def listen(name: str | None = None, *, pause: bool = False, redact: tuple[str, ...] | list[str] = ()) -> None:
    """Starts recording and lets a debugger attach. Safe to call any number of times.

    `pause` holds the agent at its next stop point. `redact` adds key names whose values are never recorded.
    """
    global _name
    _name = name or _name
    process_lineage.lineage()
    arm()
    if redact:
        from agent_hook.capture.redact import add_names

        add_names([redact] if isinstance(redact, str) else redact)
    started = session()
    if started is not None and name:
        started.rename(name)
    if started is not None and pause:
        with started.gate.changing() as control:
            control.paused = True


def arm() -> None:
    """Turns the hook on, but leaves the server and the recording until the process first runs an agent."""
    global is_on
    from agent_hook import adapters

    is_on = True
    adapters.watch_imports()


def session() -> "Session | None":
    """None when the hook is off, or could not start."""
    if _session is None and is_on:
        with _lock:
            if _session is None and is_on:
                _start()
    return _session


def started_session() -> "Session | None":
    return _session


def _start() -> None:
    global _session, is_on
    launch = os.environ.get("AGDBG_LAUNCH")
    try:
        _session = _new_session(launch, listens=True)
    except Exception as error:
        if launch and os.path.exists(os.path.join(launch, "replay.json")):  # It would run every call for real.
            say(f"cannot replay ({error}), so the program was stopped.")
            os._exit(2)
        is_on = False
        say_once(error, f"cannot listen ({type(error).__name__}: {error}). The program runs without the debugger.")


def _new_session(launch: str | None, *, listens: bool) -> "Session":
    from agent_hook import log_records, position
    from agent_hook.session import Session

    made = Session(_name or _program_name(), launch, listens=listens)
    position.follow_into_threads(_now)
    log_records.install()
    return made


@contextlib.contextmanager
def borrowed() -> Iterator["Session"]:
    """The hook's session, or while it is off a silent one that ends with the block."""
    global _session, is_on
    if started := session():
        yield started
        return
    arm()
    _session = _new_session(None, listens=False)
    try:
        yield _session
    finally:
        _session, is_on = None, False


def _now() -> int:
    return _session.journal.seq if _session else 0


def _program_name() -> str:
    if "ipykernel" in sys.modules:
        return os.path.basename(os.environ.get("JPY_SESSION_NAME", "notebook"))
    first = sys.argv[0] if sys.argv else ""
    if first == "-m" or first.endswith("__main__.py"):
        return sys.orig_argv[sys.orig_argv.index("-m") + 1] if "-m" in sys.orig_argv else first.split(os.sep)[-2]
    return "python" if first in ("", "-", "-c") else os.path.basename(first)


@fails_open
def _after_fork_in_child() -> None:
    global _session, _lock
    inherited, _session, _lock = _session, None, threading.RLock()
    if is_on:
        process_lineage.lineage()
    if inherited is not None:
        inherited.disown()


def start_from_environment() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork_in_child)
    if _is_the_debugger():  # What it starts is a program of its own.
        os.environ.pop(process_lineage.VARIABLE, None)
    if os.environ.get("AGDBG", "").lower() in ("", "0", "false", "no", "off") or _is_the_debugger():
        return
    if "AGDBG_LAUNCH" in os.environ:
        exit_code.watch_sys_exit()
        process_lineage.lineage()
        arm()
    else:
        listen()


def _is_the_debugger() -> bool:
    # It shares this package, and must not list itself when AGDBG=1 is exported in its shell.
    return "agdbg" in sys.modules
