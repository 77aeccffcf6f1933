"""Turns a TARGET from the command line into a source."""

import os
from dataclasses import dataclass
from pathlib import Path

from agdbg.errors import HOW_TO_START, BadInput
from agdbg.launch.environment import JAVASCRIPT_SUFFIXES
from agdbg.progress import show_progress
from agdbg.sources.live import LiveProcess
from agdbg.sources.recording import FileSource
from agdbg.sources.source import Source
from agent_hook.protocol.paths import suggest
from agent_hook.storage.discovery import Announcement, live_processes
from agent_hook.storage.replay_settings import split_run

_FILE_ENDINGS = (".jsonl", ".json")


class NoProcess(BadInput):
    pass


class SeveralProcesses(BadInput):
    pass


@dataclass
class Target:
    source: Source
    run: str | None = None
    """The RUN of `FILE#RUN`."""


def resolve_target(target: str | None, *, as_screen: bool = False) -> Target:
    if target is not None and target.startswith("ws://"):
        token = os.environ.get("AGDBG_TOKEN")
        known = next((each for each in live_processes() if each.url == target.rstrip("/")), None)
        if token is None and known is None:
            raise BadInput("a ws:// address needs its token in AGDBG_TOKEN")
        process = known if known and token is None else Announcement(pid=0, name=target, url=target, token=token or "")
        return Target(LiveProcess(process, as_screen=as_screen))
    try:
        return Target(LiveProcess(find_process(target), as_screen=as_screen))
    except NoProcess:
        if target and names_a_file(split_run(target)[0]):
            return open_file(target)
        raise


def names_a_file(name: str) -> bool:
    """Rather than a program, whose script is often right here under the same name."""
    return not is_program(name) and (os.path.exists(name) or os.sep in name or name.endswith(_FILE_ENDINGS))


def is_program(name: str) -> bool:
    return name.endswith((".py", *JAVASCRIPT_SUFFIXES)) or os.path.exists(os.path.join(name, "__main__.py"))


def find_process(target: str | None) -> Announcement:
    """By its pid or name, or the only one."""
    processes = live_processes()
    matching = [each for each in processes if target in (None, str(each.pid), each.name, Path(each.name).stem)]
    if target is not None and not matching:
        hint = suggest(target, [each.name for each in processes])
        raise NoProcess(f"no live process or file is called {target}{hint}\n{_listing(processes) or HOW_TO_START}")
    if not matching:
        raise NoProcess(f"no agent is listening. {HOW_TO_START}")
    if len(matching) > 1 and len({each.launch or each.pid for each in matching}) > 1:
        raise SeveralProcesses(f"several processes are listening; name one by its pid:\n{_listing(matching)}")
    # The processes of one launch are followed together, starting from its newest worker.
    return matching[-1]


def open_file(target: str) -> Target:
    name, run = split_run(target)
    return Target(FileSource(Path(name), show_progress), run)


def _listing(processes: list[Announcement]) -> str:
    return "\n".join(f"  {each.pid}  {each.name}" for each in processes)
