"""What a model or tool call did to the states around it that their captured values do not show.

A place is a path whose first part is `result`, `args`, or how many runs outward its state is. A description has:

- `replaced`: places that got another object, where the old one was not changed
- `shared`: pairs of a place and another one that holds the very same object
- `secrets`: places that read as redacted both before and after, but differ
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from agent_hook.capture.walk import Shadow, walk
from agent_hook.protocol.deltas import delta
from agent_hook.protocol.events import Snapshot
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import Json, Path, same, tag_of

if TYPE_CHECKING:
    from agent_hook.engine.calls import Call
    from agent_hook.engine.recorded_run import ActiveRun


class Footprint:
    def __init__(self, call: "Call") -> None:
        self.call = call
        self.runs = list(call.run_record.with_enclosing_runs())
        self.before: Shadow | None = None
        """None until the call has begun."""
        self.threads: set[Future[Any]] = set()
        """Its work in pools. Cancelling the call does not stop that."""
        self.has_used_threads = False
        self.is_wrapping_up = False
        """The call is open for a framework's callbacks, which a replay runs again, but its own work is done."""
        self._has_ended = False

    @property
    def is_finished(self) -> bool:
        return self._has_ended and not self.threads

    def begin(self) -> None:
        self.call.footprint = self
        for run in self.runs:
            run.footprints[self.call] = self
        self._snapshot(self.call.parent or self.runs[0], self.runs)
        self.before = self.now()

    def end(self, *, is_cancelled: bool) -> Json:
        """Its description. The call has taken its own run's last snapshot."""
        try:
            self._snapshot(self.call, self.runs[1:])
            return self._describe()
        finally:
            self._has_ended = True
            for run in self.runs:
                if not (is_cancelled and self.has_used_threads and run.shadow):
                    run.forget(self.call)

    def _snapshot(self, writer: "Call", runs: list["ActiveRun"]) -> None:
        for run in runs:
            if run.frame.ended is None or run is self.runs[0]:
                run.snapshot(writer)

    def note_thread(self, work: "Future[Any]") -> None:
        self.has_used_threads = True
        self.threads.add(work)
        work.add_done_callback(self.threads.discard)

    def now(self) -> Shadow:
        """The states at their last snapshots, as the members of one value."""
        states = Shadow({})
        states.nested = {depth: shadow for depth, run in enumerate(self.runs) if (shadow := run.shadow)}
        return states

    def swapped_secrets(self) -> list[Path]:
        return list(_swapped(self.before, self.now(), ())) if self.before else []

    def _describe(self) -> Json:
        before, after = self.before, self.now()
        if before is None:
            return None
        changed = [
            (depth, *operation[1])
            for depth, old in before.nested.items()
            if depth in after.nested
            for operation in delta(old.json, after.nested[depth].json)
        ]
        shared = self._shared(before, after, has_changed=bool(changed))
        touched = [*changed, *(place for pair in shared for place in pair)]
        around = dict.fromkeys(place[:length] for place in touched for length in range(2, len(place) + 1))
        parts = {
            "replaced": [place for place in around if _is_replaced(before, after, place)],
            "shared": shared,
            "secrets": self.swapped_secrets(),
        }
        return {name: part for name, part in parts.items() if part} or None

    def _shared(self, before: Shadow, after: Shadow, *, has_changed: bool) -> list[tuple[Path, Path]]:
        call = self.call
        has_result = isinstance(call.captured_result, dict | list) and (has_changed or call.kind == "tool")
        if not (has_changed or has_result) or not (call.kind == "tool" or after.nested):
            return []
        roots: dict[Any, Shadow] = {}
        if call.kind == "tool" and (args := walk(call.args)).nested:
            roots["args"] = args
        if has_result and (roots or after.nested):
            roots["result"] = walk(call.result)
        # Listing the places of a long state costs several times its snapshot.
        if has_changed or not _identities(roots.values()).isdisjoint(_identities(after.nested.values())):
            roots = after.nested | roots
        places: dict[int, list[Path]] = {}
        for root, shadow in roots.items():
            _note_places(shadow, (root,), places)

        def has_stayed(place: Path) -> bool:
            return place[0] == "args" or object_at(before, place) is object_at(after, place) is not None

        pairs = []
        for group in (each for each in places.values() if len(each) > 1):
            origin = next(filter(has_stayed, group), group[0])
            pairs += [(place, origin) for place in group if place != origin and not has_stayed(place)]
        return pairs


def credit(snapshot: Snapshot, run: "ActiveRun", writer: "Call", at_work: list[Footprint]) -> bool:
    """Says in a snapshot of `run` who made the change, and returns whether a replay may have to make it."""
    lineage = [writer]
    while lineage[-1] is not run and (parent := lineage[-1].parent) is not None:
        lineage.append(parent)
    own = next((each for each in lineage if each.run_record is run), writer)
    snapshot.call, snapshot.by = own.id, None if own is writer else writer.id
    calls = [each for each in lineage if each.kind in ("model", "tool")]
    if not any(map(_is_answerable, calls)):
        begun = (each.call for each in at_work if each.before is not None and not each.is_wrapping_up)
        snapshot.beside = [call.id for call in begun if call.kind == "tool" and call.id and _is_answerable(call)]
    return bool(calls or snapshot.beside)


def _is_answerable(call: "Call") -> bool:
    return not (call.is_entered or call.is_observed)


def object_at(shadow: Shadow, place: Path) -> Any:
    """None where there was none, or one that is not kept because it holds something opaque."""
    for part in place:
        if part not in shadow.nested:
            return None
        shadow = shadow.nested[part]
    return shadow.source


def _is_replaced(before: Shadow, after: Shadow, place: Path) -> bool:
    old, new = object_at(before, place), object_at(after, place)
    return old is not None and new is not None and old is not new


def _identities(shadows: Iterable[Shadow]) -> set[int]:
    level, found = list(shadows), set()
    while level:
        found.update([id(each.source) for each in level])
        level = [member for each in level if each.nested for member in each.nested.values()]
    return found - {id(None)}


def _note_places(shadow: Shadow, place: Path, places: dict[int, list[Path]]) -> None:
    if shadow.source is not None and not issubclass(type(shadow.source), tuple | frozenset):
        known = places.setdefault(id(shadow.source), [])
        known.append(place)
        if len(known) > 1:
            return
    if shadow.nested and not tag_of(shadow.json):  # The members of a set have no places.
        for slot, member in shadow.nested.items():
            _note_places(member, (*place, slot), places)


def _swapped(before: Shadow, after: Shadow, place: Path) -> Iterator[Path]:
    for slot, mark in (after.secrets or {}).items():
        is_alike = same(lookup(before.json, (slot,)), lookup(after.json, (slot,)))
        if is_alike and not tag_of(after.json) and (before.secrets or {}).get(slot, mark) != mark:
            yield (*place, slot)
    for slot, member in after.nested.items():
        if (old := before.nested.get(slot, member)) is not member:
            yield from _swapped(old, member, (*place, slot))
