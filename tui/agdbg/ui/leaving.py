"""Quitting: what is still held, armed or running, and the ways to leave it."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from agdbg.console.debugger import Debugger
from agdbg.console.registry import execute
from agdbg.console.replay import shell_command
from agdbg.launch.environment import runs_javascript
from agdbg.launch.system import system
from agdbg.text import units
from agent_hook.errors import Refused
from agent_hook.storage.replay_settings import Settings

_LAST_LINES = 10


@dataclass(frozen=True)
class Way:
    key: str
    label: str
    detail: str
    take: Callable[[], Awaitable[str | None]]
    """Returns what to print once the screen has closed."""


def last_words(debugger: Debugger, output: Sequence[str]) -> str | None:
    """What to leave in the terminal after a program has ended: its last lines, and how to get back to its run."""
    source = debugger.current
    if (
        source is None
        or source.condition not in ("exited", "reloaded", "died")
        or source.file is None
        or not source.history.runs
    ):
        return None
    header, name = source.history.header, str(source.pid)
    lines = [*output[-_LAST_LINES:], f"The recording is {source.file}"]
    if header is not None and header.replay_of is not None:  # A pid finds no replay.
        name = system.command_line([str(source.file)])
    lines.append(f"To look again: agdbg open {name}")
    if header is not None and header.replay_of is None and not (header.argv and runs_javascript(header.argv)):
        is_worker = len(header.lineage) > 1  # Its own command line does not start the program.
        if not is_worker:
            lines.append(f"To replay it: {shell_command(header, Settings(file=name))}")
        if source.history.exited:  # A program that was killed makes no test.
            lines.append(f"To keep it as a test: agdbg export {name} --pytest{' -- COMMAND' * is_worker}")
    return "\n".join(lines)


def _how_to_come_back(debugger: Debugger) -> str:
    live = debugger.live_sources
    return f"Attach again with: agdbg attach {live[-1].reached_by}{live[-1].pid}" if live else ""


def left_as_it_is(debugger: Debugger) -> str | None:
    return f"Left as it is. {_how_to_come_back(debugger)}" if debugger.live_sources else None


def ways_to_leave(debugger: Debugger, *, started_it: bool) -> tuple[str, list[Way]]:
    """The question and its answers. No answers means that there is nothing to ask."""
    live, launch = debugger.live_sources, debugger.launch
    holds = sum(hold.kind == "hold" or "continue" in hold.allows for source in live for hold in source.status.holds)
    armed = list(dict.fromkeys(each.spec for source in live for each in source.status.breakpoints))
    paused = any(source.status.paused for source in live)
    runs_program = started_it and launch is not None and launch.is_running(debugger.progress)
    come_back = _how_to_come_back(debugger)

    async def detach() -> str:
        with contextlib.suppress(Refused):  # It ended meanwhile.
            await execute(debugger, "detach")
        return f"Detached; the program goes on. {come_back}"

    async def leave() -> str:
        return f"Left as it is. {come_back}"

    async def stop() -> str | None:
        with contextlib.suppress(Refused):
            await execute(debugger, "kill")
        return last_words(debugger, ["The program has been stopped."])

    ways = []
    if holds or armed or paused or runs_program:
        ways.append(Way("l", "Leave it as it is", "holds and breakpoints stay for the next attach", leave))
        ways.append(Way("d", "Detach", "clear them and let the agent go on", detach))
    ways += [Way("s", "Stop the program", "", stop)] if runs_program else []
    facts = [
        units.plural(holds, "hold") if holds else "",
        f"breaks on {', '.join(armed)[:200]}" if armed else "",
        "a pause" * paused,
    ]
    has = " and ".join(filter(None, facts))
    return f"The agent has {has}." if has else "The program is still running.", ways
