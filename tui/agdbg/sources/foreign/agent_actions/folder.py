"""Finds a workflow's folder, and reads its parts."""

import itertools
import json
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from agdbg.errors import BadInput
from agdbg.sources.foreign.agent_actions.log import LOG, ActionLog, RunLog
from agdbg.sources.foreign.agent_actions.problems import Problems
from agdbg.sources.foreign.agent_actions.store import Store
from agent_hook.storage.workflows.graph import Actions

T = TypeVar("T")
_MANIFEST = "logs/.manifest.json"
_STATUSES = ".agent_status.json"


class _Planned(Struct):
    dependencies: list[str] | None = None


class _Manifest(Struct):
    workflow_name: str = ""
    actions: dict[str, _Planned] = {}


class Status(Struct):
    status: str
    error_message: str | None = None
    skip_reason: str | None = None


def find_agent_io(path: Path) -> Path:
    """From the folder itself, its workflow's folder, or a project that has one workflow."""
    for folder in (path / "agent_io", path):
        if any(folder.glob("store/*.db")) or (folder / LOG).is_file():
            return folder
    workflows = sorted(
        each.parent for pattern in ("*", "agent_workflow/*") for each in path.glob(f"{pattern}/agent_io")
    )
    if len(workflows) == 1:
        return find_agent_io(workflows[0])
    if workflows:
        raise BadInput(f"{path} has several workflows; name one: {', '.join(map(str, workflows))}")
    raise BadInput(
        f"{path} is a folder, but not that of an agent-actions workflow that has run: it has no store/*.db or {LOG}"
    )


class Folder:
    def __init__(self, path: Path) -> None:
        self.problems = Problems()
        self._path = path
        manifest = self._read(_MANIFEST, _Manifest) or _Manifest()
        stores = sorted(each for each in path.glob("store/*.db") if each.is_file())
        self.name = manifest.workflow_name or (stores[0].stem if len(stores) == 1 else path.resolve().parent.name)
        # The store last: while a run is writing, an action that these call done then has its records.
        self.log = RunLog(path / LOG, self.problems)
        self.statuses = self._read(_STATUSES, dict[str, Status]) or {}
        store = next((each for each in stores if each.stem == self.name or len(stores) == 1), None)
        if store is None:
            self.problems.note(f"there is no store/{self.name}.db, so records and prompts are unknown")
        self.store = Store(store, self.problems)
        self.actions = self._actions(manifest)
        if not self.actions.needs:
            raise BadInput(f"{path}: {'; '.join(self.problems.take()) or 'no action of this workflow has run yet'}")
        self.action_logs = self._action_logs()

    def _action_logs(self) -> dict[str, ActionLog]:
        """A run does not repeat what an earlier one completed, so that is only in the earlier one's log."""
        found = dict(self.log.actions)
        completed = {action for action, each in self.statuses.items() if each.status.startswith("completed")}
        for path in itertools.takewhile(
            Path.is_file, (self._path / f"logs/events.{n}.json" for n in itertools.count(1))
        ):
            if not (missing := completed - found.keys()):
                break
            earlier = RunLog(path, Problems())
            found |= {action: log for action, log in earlier.actions.items() if action in missing}
            self.actions.guards |= {action: guard for action, guard in earlier.guards.items() if action in missing}
        return found

    def _read(self, name: str, shape: type[T]) -> T | None:
        """The log and the store say most of what these small files do, so only a damaged one is reported."""
        try:
            return msgspec.convert(json.loads((self._path / name).read_bytes()), shape)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
            self.problems.note(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}")
            return None

    def _actions(self, manifest: _Manifest) -> Actions:
        order = self.store.metadata("execution_order", list[str]) or list(manifest.actions)
        ancestors = self.store.metadata("dependency_graph", dict[str, list[str]]) or {}
        needs: dict[str, list[str]] = {name: [] for name in (*order, *self.store.actions, *self.log.actions)}
        for name in needs:
            # The manifest has only the base name of a versioned action, and the store all ancestors alike.
            declared = manifest.actions.get(name, _Planned()).dependencies or []
            remote = {each for ancestor in ancestors.get(name, ()) for each in ancestors.get(ancestor, ())}
            nearest = set(ancestors.get(name, ())) - remote
            needs[name] = [each for each in needs if each in declared or each in nearest]
        return Actions(needs, self.log.guards)
