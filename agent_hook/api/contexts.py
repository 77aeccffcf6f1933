"""What a bound function writes to the objects that its framework gives it, kept so that a replay can write it again."""

from typing import Any

from agent_hook.capture.walk import capture
from agent_hook.codec.describing import describe_types
from agent_hook.engine.specs import Kept
from agent_hook.protocol.deltas import Operation, apply, delta
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import ABSENT, Json, is_whole


class Contexts:
    """Those of one call, by parameter. Only what the call changed in them is recorded."""

    def __init__(self, tool: str, live: dict[str, Any]) -> None:
        self._tool = tool
        self._live = live
        self._before: Json = ABSENT
        self._restored: Kept = {}

    def look_before(self) -> None:
        """A retry's changes count from before the first attempt, since a replay makes only the last."""
        if self._before is ABSENT:
            self._before = capture(self._live)

    def save(self, _: BaseException | None) -> Kept:
        if self._before is ABSENT:
            return self._restored
        after, kept = capture(self._live), Kept()
        if changes := [each for each in _final_values(self._before, after) if is_whole(each[-1])]:
            # Types are left out for whatever is still the same, which the older items of a list are.
            others = apply(self._before, [["set", each[1], None] for each in changes])
            kept["contexts"] = {"changes": changes, "types": describe_types(self._live, after, others)}
        unseen = [name for name, value in self._live.items() if type(value) is not dict or not is_whole(after[name])]
        if unseen:
            what = "whatever else" if changes else "whatever"
            kept["lost"] = f"{what} it wrote to {', '.join(unseen)} is not written again (--live {self._tool} runs it)"
        return kept

    def restore(self, kept: Kept) -> None:
        from agent_hook.replay.state_changes import redo_in_arguments

        self._restored = {key: kept[key] for key in ("contexts", "lost") if key in kept}
        if described := kept.get("contexts"):
            now = capture(self._live)
            due = [each for each in described["changes"] if each[0] == "set" or lookup(now, each[1]) is not ABSENT]
            redo_in_arguments(self._live, due, described["types"])


def _final_values(before: Json, after: Json) -> list[Operation]:
    """Calls that run side by side each see the other's changes, so making one twice must do no harm."""
    paths = dict.fromkeys(_up_to_a_list(path) for _, path, *_ in delta(before, after))
    values = {path: lookup(after, path) for path in paths}
    return [["delete", list(path)] if new is ABSENT else ["set", list(path), new] for path, new in values.items()]


def _up_to_a_list(path: list[str | int]) -> tuple[str | int, ...]:
    return tuple(path[: next((at for at, part in enumerate(path) if isinstance(part, int)), len(path))])
