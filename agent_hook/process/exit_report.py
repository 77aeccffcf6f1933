"""Says, when a program ends, which breakpoints never fired, which paths never existed, and whether nothing was seen.

A launch gets one report, from the facts of all its processes. Under the screen the keeper gives it. With `--no-ui`
the process that `agdbg run` became gives it, or else a process beside that one. The launcher only names the speaker,
so what it takes to make a report is imported late.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from agent_hook.control import catalog, tally
from agent_hook.protocol.paths import suggest
from agent_hook.protocol.printable import printable
from agent_hook.shield import say
from agent_hook.storage.home import write_private

if TYPE_CHECKING:
    from agent_hook.control.breakpoints import Breakpoint
    from agent_hook.control.machine import Control
    from agent_hook.storage.journal import Journal

_SPEAKER = "speaker"
_REPORT = "exit-report.txt"
_NOTHING_SEEN = (
    "no model call, tool call or step was seen. agdbg sees supported frameworks and clients, and functions that are "
    "marked with @agent_hook.tool, @agent_hook.model or @agent_hook.step, in processes that inherit its environment"
)


def tell(control: Control, journal: Journal, launch: str | None) -> None:
    """Called by each process as it ends."""
    from agent_hook.capture.scalars import safe_text
    from agent_hook.protocol.events import Fault

    kinds = {armed.kind for armed in control.user_breakpoints if armed.glob != "*" and not armed.hits}
    tally.note(*(("knows", kind, name) for kind in kinds for name in catalog.names(kind)))
    if launch is None:
        armed = control.user_breakpoints
        lines = list(_report(armed, tally.of_this_process())) if armed else []
    else:
        lines = conclude(Path(launch), tally.of_this_process()) if _is_speaker(Path(launch)) else []
    for line in lines:
        say(line)
        journal.write(Fault(message=safe_text(line)))


def name_speaker(launch: Path, pid: int) -> None:
    with contextlib.suppress(OSError):
        write_private(launch / _SPEAKER, str(pid).encode())


def _is_speaker(launch: Path) -> bool:
    try:
        return (launch / _SPEAKER).read_text() == str(os.getpid())
    except OSError:
        return False


def conclude(launch: Path, own_facts: Iterable[tally.Fact] = ()) -> list[str]:
    """The report of a launch whose program has ended. It is empty if the launch's folder has gone."""
    from agent_hook.control.machine import Control
    from agent_hook.control.plan import SharedPlan
    from agent_hook.storage.discovery import live_processes

    lines: list[str] = []
    with contextlib.suppress(OSError):
        plan, control = SharedPlan(launch).read(), Control()
        control.adopt_breakpoints(plan.breakpoints, plan.next_id)
        facts = [*tally.take(launch), *own_facts]
        if tally.REPORTS_ITSELF not in facts:
            lines = [printable(line) for line in _report(control.user_breakpoints, facts)]
        running = [str(each.pid) for each in live_processes() if each.launch == str(launch) and each.pid != os.getpid()]
        if lines and running:
            lines.append(f"that may still change, since the program left processes running: {', '.join(running)}")
        write_private(launch / _REPORT, "\n".join(lines).encode())
    return lines


def leave_to_program(launch: Path) -> None:
    tally.add(launch, tally.REPORTS_ITSELF)


def has_concluded(launch: Path) -> bool:
    return (launch / _REPORT).exists()


def concluded(launch: Path) -> list[str]:
    """The launch's latest report."""
    try:
        return (launch / _REPORT).read_text("utf-8").splitlines()
    except OSError:
        return []


def _report(breakpoints: list[Breakpoint], facts: list[tally.Fact]) -> Iterator[str]:
    known = set(facts)
    for armed in breakpoints:
        hints = {fact[2]: "" for fact in facts if fact[:2] == ("missing", armed.id)}
        hints |= {fact[2]: str(fact[3]) for fact in facts if fact[:2] == ("missing", armed.id) and fact[3]}
        missing = [
            f"{path} never existed{hint}" for path, hint in hints.items() if ("found", armed.id, path) not in known
        ]
        lapses = dict.fromkeys(fact[2] for fact in facts if fact[:2] == ("lapse", armed.id))
        yield from (f"breakpoint {armed.id} ({armed.spec}): {each}" for each in lapses)
        if armed.hits or ("fired", armed.id) in known:
            yield from (f"breakpoint {armed.id} ({armed.spec}): {each}" for each in missing)
        else:
            reasons = missing or ([] if lapses else [_why_never_fired(armed, known)])
            yield from (f"breakpoint {armed.id} never fired: {each} ({armed.spec})" for each in reasons)
    if tally.SAW_A_CALL not in known:
        yield _NOTHING_SEEN


def _why_never_fired(armed: Breakpoint, known: set[tally.Fact]) -> str:
    if ("tested", armed.id) in known:
        return "the value never changed" if armed.kind == "watch" else "its condition was never true"
    if (place := armed.place) is not None:
        loaded = [str(fact[2]) for fact in known if fact[:2] == ("loaded", armed.id)]
        if not loaded:
            return f"no file {place.file} was loaded"
        return next(filter(None, map(place.problem_in, loaded)), "that line did not run while it was set")
    names = sorted(str(fact[2]) for fact in known if fact[:2] == ("knows", armed.kind))
    if names and armed.glob != "*" and not any(map(armed.matches_name, names)):
        return f"no known {armed.kind} matches {armed.glob}{suggest(armed.glob, names)}"
    if armed.kind in ("if", "watch"):
        return "no stop point was reached"
    return f"no such {'call' if armed.kind in ('tool', 'model') else armed.kind} was seen while it was set"
