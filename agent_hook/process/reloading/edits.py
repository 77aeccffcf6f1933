"""A changed file while it is being reloaded, and what has come of that so far."""

import os
from dataclasses import dataclass, field
from typing import Any

from agent_hook.control.loaded_sources import LoadedFile
from agent_hook.process.reloading.versions import Statement, Version


@dataclass
class Rebound:
    """A name whose value is not, or was for a while not, the one that it was loaded with."""

    owner: dict[str, Any] | type
    name: str
    before: Any
    is_as_loaded: bool


@dataclass
class Edit:
    file: LoadedFile
    earlier: list[Version]
    """The first is the one whose top level ran."""
    new: Version
    namespaces: list[dict[str, Any]]
    """There are two for a script that is also imported by its name."""
    missing: set[str]
    """Shared by the files of one reload: the names that could not be given their new form."""
    rebound: list[Rebound] = field(default_factory=list)
    replaced_constants: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Said only by this reload."""
    done: dict[str, None] = field(default_factory=dict)
    left_out: dict[str, None] = field(default_factory=dict)

    def note(self, what: str) -> None:
        self.done[f"{os.path.basename(self.file.path)}: {what}"] = None

    def leave_out(self, line: int | None, why: str, path: str | None = None) -> None:
        self.left_out[f"{os.path.basename(path or self.file.path)}{f':{line}' if line else ''}: {why}"] = None

    def owners(self, statement: Statement) -> list[Any]:
        """The live classes that it stands in, or else the module's namespaces."""
        found: list[Any] = self.namespaces
        for name in statement.owner:
            found = [inner for each in found if isinstance(inner := members_of(each).get(name), type)]
        return found


def members_of(owner: dict[str, Any] | type) -> Any:
    return owner if isinstance(owner, dict) else vars(owner)


def bind(owner: dict[str, Any] | type, name: str, value: Any) -> None:
    if isinstance(owner, dict):
        owner[name] = value
    else:
        setattr(owner, name, value)
