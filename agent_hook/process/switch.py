"""Turns the hook on. While it is off, nothing beyond the standard library is imported."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from agent_hook import shield, unguarded
from agent_hook.engine import hosting
from agent_hook.process import exit_code
from agent_hook.shield import fails_open, say, say_once
from agent_hook.storage import process_lineage

if TYPE_CHECKING:
    from agent_hook.engine.calls import Host

is_on = False
_name: str | None = None
_wants_pause = False
_allows_python = False
_lock = threading.RLock()


def listen(
    name: str | None = None, *, pause: bool = False, redact: tuple[str, ...] | list[str] = (), python: bool = False
) -> None:
    """Starts recording and lets a debugger attach. Safe to call any number of times.

    `pause` holds the agent at its next stop point. `redact` adds key names whose values are never recorded.
    `python` lets a debugger run code that the program did not contain, with `py` and `reload`.
    """
    global _name, _wants_pause, _allows_python
    _name, _wants_pause, _allows_python = name or _name, pause, python or _allows_python
    process_lineage.lineage()
    arm()
    if redact:
        from agent_hook.capture.redact import add_names

        add_names([redact] if isinstance(redact, str) else redact)
    started = session()
    if started is not None and name:
        started.rename(name)
    if started is not None and python:
        started.allows_python = True
    if started is not None and pause:
        with started.gate.changing() as control:
            control.paused = True


def arm() -> None:
    """Turns the hook on, but leaves the server and the recording until the process first runs an agent."""
    global is_on
    from agent_hook.process import adapter_loading, warning_lines

    is_on = True
    warning_lines.install()
    adapter_loading.watch_imports(session)


def session() -> "Host | None":
    """None when the hook is off, or could not start."""
    if hosting.started is None and is_on:
        with _lock:
            if hosting.started is None and is_on:
                _start()
    return hosting.started


def _start() -> None:
    global is_on
    launch = os.environ.get("AGDBG_LAUNCH")
    try:
        with unguarded.off_the_loop():
            hosting.started = _new_session(launch, listens=True)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        if _wants_pause or (launch and _is_armed(launch)):  # It would run the calls that were to be held or answered.
            say(f"cannot listen ({cause}), so breakpoints and replays cannot be honoured. The program was stopped.")
            os._exit(2)
        is_on = False
        say_once(error, f"cannot listen ({cause}). The program runs without the debugger.")


def _read_plan(launch: str) -> dict[str, Any] | None:
    """With the standard library alone, since a missing dependency may be why the hook cannot start."""
    import json

    try:
        with unguarded.off_the_loop(), open(os.path.join(launch, "plan.json"), "rb") as file:
            return dict(json.load(file))
    except (OSError, ValueError):
        return None


def _is_armed(launch: str) -> bool:
    if (plan := _read_plan(launch)) is None:
        return "AGDBG_ARMED" in os.environ
    return bool(plan.get("is_armed")) or os.path.exists(os.path.join(launch, "replay.json"))


@fails_open
def _look_out_for_lines(launch: str) -> None:
    from pathlib import Path

    from agent_hook.storage.line_reach import mark_process

    if not "".join(sys.orig_argv[-1:]).startswith("from multiprocessing.resource_tracker"):
        mark_process(Path(launch), _program_name())  # Before the plan is read, so that no breakpoint falls between.
    specs = (_read_plan(launch) or {}).get("breakpoints", {})
    if at_lines := {key: spec for key, spec in specs.items() if spec.split()[0] == "line"}:
        from agent_hook.engine.line_holds import look_out

        look_out(at_lines, session)


def _seal_if_replaying(launch: str) -> None:
    if os.path.exists(os.path.join(launch, "replay.json")):
        from pathlib import Path

        from agent_hook.replay.launch_seal import seal_process
        from agent_hook.storage.replay_settings import read_settings

        if settings := read_settings(Path(launch)):
            seal_process(Path(launch), settings, session)


def _new_session(launch: str | None, *, listens: bool) -> "Host":
    from agent_hook.engine import position
    from agent_hook.process import fail_closed, log_records
    from agent_hook.process.session import Session

    made = Session(_name or _program_name(), launch, listens=listens)
    made.allows_python = _allows_python or bool(launch) or _is_set("AGDBG_PYTHON")
    position.follow_into_threads(_now)
    log_records.install()
    shield.fail_closed = fail_closed.after_fault
    if listens:
        exit_code.watch()
    return made


@contextlib.contextmanager
def borrowed() -> Iterator["Host"]:
    """The hook's session, or while it is off a silent one that ends with the block."""
    global is_on
    if started := session():
        yield started
        return
    arm()
    hosting.started = _new_session(None, listens=False)
    try:
        yield hosting.started
    finally:
        hosting.started, is_on = None, False


def _now() -> int:
    return hosting.started.journal.seq if hosting.started else 0


def _program_name() -> str:
    if "ipykernel" in sys.modules:
        return os.path.basename(os.environ.get("JPY_SESSION_NAME", "notebook"))
    if sys.orig_argv[1:3] == ["-m", "agent_hook.starter"]:
        return os.path.basename("".join(sys.orig_argv[3:4]).rpartition(":")[0])
    first = sys.argv[0] if sys.argv else ""
    if first == "-m" or first.endswith("__main__.py"):
        return sys.orig_argv[sys.orig_argv.index("-m") + 1] if "-m" in sys.orig_argv else first.split(os.sep)[-2]
    return "python" if first in ("", "-", "-c") else os.path.basename(first)


@fails_open
def _after_fork_in_child() -> None:
    global _lock
    inherited, hosting.started, _lock = hosting.started, None, threading.RLock()
    if is_on:
        process_lineage.lineage()
    if inherited is not None:
        inherited.disown()
    if is_on and (launch := os.environ.get("AGDBG_LAUNCH")):
        _look_out_for_lines(launch)


def start_from_environment() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork_in_child)
    if _is_the_debugger():  # What it starts is a program of its own.
        os.environ.pop(process_lineage.VARIABLE, None)
    if not _is_set("AGDBG") or _is_the_debugger():
        return
    if "AGDBG_LAUNCH" in os.environ:
        process_lineage.lineage()
        arm()
        _seal_if_replaying(os.environ["AGDBG_LAUNCH"])
        _look_out_for_lines(os.environ["AGDBG_LAUNCH"])
    else:
        listen()


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "no", "off")


def _is_the_debugger() -> bool:
    # It shares this package, and must not list itself when AGDBG=1 is exported in its shell.
    return "agdbg" in sys.modules
