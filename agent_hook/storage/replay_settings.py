"""How to replay, and how it went: two small files in a launch's folder."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from agent_hook.errors import Refused
from agent_hook.storage.home import REPLAY_FILE, read_private, write_private


class Settings(msgspec.Struct, kw_only=True):
    file: str
    run: str | None = None
    live_tools: list[str] = []
    live_model: bool = False
    live_from: int | None = None
    verify: bool = False
    ignore: list[str] = []
    mask: list[str] = []
    allow: list[str] = []

    def is_live(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.live_tools)

    def options(self) -> list[str]:
        """As `agdbg run --replay` takes them."""
        lists = {"--live": self.live_tools, "--allow": self.allow, "--ignore": self.ignore, "--mask": self.mask}
        return [word for option, values in lists.items() for value in values for word in (option, value)]


class Outcome(msgspec.Struct):
    """Of one process."""

    answered: int = 0
    problem: str | None = None
    """Its divergence, or else what it left over."""
    diverged: bool = False
    was_stopped: bool = False
    """The hook could not replay it at all, and has said why."""
    is_worker: bool = False
    """It is a child of the process that the recording is of, or one of several that share the work."""


def check_ignored(paths: Iterable[str]) -> None:
    """Raises `Refused` for a path that could never match."""
    for path in paths:
        if not re.match(r"(args|state|graph|result)\b", path):
            raise Refused(f"{path}: a path starts with args, result, state or graph")


def check_masks(patterns: Iterable[str]) -> None:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise Refused(f"{pattern}: it is not a regular expression ({error})") from None


def check_addresses(addresses: Iterable[str]) -> None:
    for address in addresses:
        split_address(address)


def split_address(address: str) -> tuple[str, int | None]:
    """The host and the port, or the path of a Unix socket or a named pipe. Raises `Refused`."""
    if address.startswith(("/", "\\\\")) or (address.count(":") > 1 and not re.search(r"[\[/]", address)):
        return address, None
    parts = re.fullmatch(r"(?:\[([^\]]+)\]|([\w.-]+))(?::(\d{1,5}))?", address)
    if parts is None:
        raise Refused(f"{address}: give a host, such as db.internal or localhost:5432, or the path of a Unix socket")
    return parts[1] or parts[2].lower(), int(parts[3]) if parts[3] else None


def split_run(name: str) -> tuple[str, str | None]:
    """`FILE#RUN`, unless a file has that very name."""
    file, _, run = (name, "", "") if os.path.exists(name) or "#" not in name else name.rpartition("#")
    return file, run or None


def read_settings(launch: Path) -> Settings | None:
    path = launch / REPLAY_FILE
    return msgspec.json.decode(read_private(path), type=Settings) if path.exists() else None


def write_settings(launch: Path, settings: Settings | None) -> None:
    if settings is None:
        (launch / REPLAY_FILE).unlink(missing_ok=True)
    else:
        write_private(launch / REPLAY_FILE, msgspec.json.encode(settings))


def write_outcome(launch: Path, outcome: Outcome) -> None:
    write_private(launch / f"outcome-{os.getpid()}.json", msgspec.json.encode(outcome))


def read_outcomes(launch: Path) -> list[Outcome]:
    return [msgspec.json.decode(read_private(path), type=Outcome) for path in sorted(launch.glob("outcome-*.json"))]
