"""Notices which of a breakpoint's paths exist, so that a misspelt one can be named at exit."""

from collections.abc import Iterable, Mapping

from agent_hook.control import cuts, tally
from agent_hook.protocol.paths import format_path, suggest
from agent_hook.protocol.values import ABSENT, Json, Path, is_object

_MOST_LOOKS_FOR_A_HINT = 50


class SoughtPaths:
    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._missing: dict[Path, set[tuple[int, int]]] = {path: set() for path in paths}
        """For each, the places that were searched for a similar name: their depth, and their number of keys."""

    def look_in(self, scope: Mapping[str, Json], breakpoint_id: int) -> None:
        for path, searched in list(self._missing.items()):
            root, *keys = path
            depth, value = cuts.follow(scope.get(str(root), ABSENT), tuple(keys))
            if depth == len(keys) or cuts.may_hold(value, keys[depth]):
                del self._missing[path]
                tally.note(("found", breakpoint_id, format_path(path)))
                continue
            names = value if is_object(value) else ()
            if (depth, len(names)) not in searched and len(searched) < _MOST_LOOKS_FOR_A_HINT:
                searched.add((depth, len(names)))
                tally.note(("missing", breakpoint_id, format_path(path), suggest(str(keys[depth]), names)))
