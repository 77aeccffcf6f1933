"""What a node of a state graph returns: an update of the state, or a `Command`. Edits of it are checked here."""

from typing import Any

from langgraph.constants import END
from langgraph.types import Command

from agent_hook import kit
from agent_hook.adapters.langgraph import channels
from agent_hook.adapters.langgraph.invocation import Invocation
from agent_hook.kit.values import Json, Path, edit, suggest


def own_keys(update: Any) -> list[Any]:
    """The keys that it means for its own graph, and not for one around it."""
    if isinstance(update, Command):
        return own_keys(update.update) if update.graph is None else []
    if isinstance(update, list | tuple):
        return [key for part in update for key in own_keys(part)]
    return list(update) if isinstance(update, dict) else []


class NodeUpdate:
    def __init__(self, graph: Invocation) -> None:
        self._graph = graph
        self.returned: Any = None
        """The node's own update, whose objects a made-up one keeps where it repeats them."""

    def codec(self) -> kit.Codec:
        return kit.Codec(from_json=self._made_up, edit=self._edited)

    def _edited(self, result: Any, path: Path, value: Json) -> Any:
        if isinstance(result, dict | None):
            return self._edited_update(result or {}, path, value)
        edited = edit(result, path, value, Any, in_place=False)
        if not isinstance(edited, type(result)):
            return self._made_up(value)
        for part in edited if isinstance(edited, list) else [edited]:
            if isinstance(part, Command):
                self._checked(part)
        return edited

    def _made_up(self, value: Json) -> Any:
        if isinstance(value, dict) and "goto" in value and "goto" not in self._graph.keys:
            if unknown := value.keys() - {"goto", "update"}:
                raise kit.Refused(f'beside goto, {min(unknown)} belongs inside "update"')
            update = self._edited_update({}, ("result",), value.get("update"))
            return self._checked(Command(goto=value["goto"], update=update))
        return self._edited_update(self.returned if isinstance(self.returned, dict) else {}, ("result",), value)

    def _edited_update(self, update: dict[str, Any], path: Path, value: Json) -> Any:
        if len(path) == 1 and not isinstance(value, dict):
            if value is None:
                return None
            raise kit.Refused('a node returns an update of the state, {"KEY": …}, or {"goto": NODE, "update": {…}}')
        self._check_keys(set(path[1:2] or value) - update.keys())
        types = channels.update_types(self._graph.loop, self._graph.keys) if self._graph.loop else Any
        return edit(update, path, value, types, in_place=False)

    def _check_keys(self, keys: set[Any]) -> None:
        """LangGraph would drop an unknown key without a word."""
        known = self._graph.keys
        for key in keys - set(known):
            raise kit.Refused(f"the state has no key {key}{suggest(str(key), known)} (it has: {', '.join(known)})")

    def _checked(self, command: Command[Any]) -> Command[Any]:
        if command.graph is None:
            self._check_keys(set(command.update) if isinstance(command.update, dict) else set())
            known = [*self._graph.graph.builder.nodes, END]
            for target in command.goto if isinstance(command.goto, list | tuple) else [command.goto]:
                if (name := getattr(target, "node", target)) not in known:
                    raise kit.Refused(f"there is no node {name}{suggest(str(name), known)}")
        return command
