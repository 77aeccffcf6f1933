"""What a model or tool call did to the states around it that their captured values do not show.

A place is a path whose first part is `result`, `args`, or how many runs outward its state is. A description has:

- `replaced`: places that got another object, where the old one was not changed
- `shared`: pairs of a place and another one that holds the very same object
- `secrets`: places that read as redacted both before and after, but differ
"""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Raw

from agent_hook.capture.shadows import Shadow
from agent_hook.capture.shapes import IMMUTABLE_TYPES
from agent_hook.capture.single_pass import SinglePass
from agent_hook.capture.walk import walk
from agent_hook.engine import states
from agent_hook.engine.calls import ActiveRun, Call, Captures, SideEffects
from agent_hook.protocol.deltas import delta
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import Json, Path, same, tag_of
from agent_hook.shield import fails_open

_NO_STATES = Shadow({})


def are_possible(call: Call) -> bool:
    """Whether there is a state, or an argument, that the call could change or hand back."""
    run = call.run_record
    if run.state is not None or not IMMUTABLE_TYPES.issuperset(map(type, call.args.values())):
        return True
    return bool(run.outer_runs) and any(outer.state is not None for outer in run.outer_runs)


def watch(call: Call) -> None:
    effects = call.side_effects = SideEffects(call)
    for run in effects.runs:
        run.at_work[call] = effects
    _snapshot(effects, call.parent or call.run_record, effects.runs)
    effects.before = _now(effects)


@fails_open
def describe(effects: SideEffects, args: Captures, *, is_cancelled: bool) -> Json:
    """As the call ends, after it has taken its own run's last snapshot."""
    call, effects.call.side_effects = effects.call, None
    try:
        _snapshot(effects, call, effects.runs[1:])
        return _describe(effects, args)
    finally:
        effects.has_ended = True
        for run in effects.runs:
            if not (is_cancelled and effects.has_used_threads and run.shadow):
                states.forget(run, call)


def _snapshot(effects: SideEffects, writer: Call, runs: Iterable[ActiveRun]) -> None:
    for run in runs:
        if run.frame.ended is None or run is effects.runs[0]:
            states.snapshot(run, writer)


def _now(effects: SideEffects) -> Shadow:
    """The states at their last snapshots, as the members of one value."""
    if not effects.runs[0].outer_runs and effects.runs[0].shadow is None:
        return _NO_STATES
    now = Shadow({})
    now.nested = {depth: shadow for depth, run in enumerate(effects.runs) if (shadow := run.shadow)}
    return now


def swapped_secrets(effects: SideEffects) -> list[Path]:
    return list(_swapped(effects.before, _now(effects), ())) if effects.before else []


def _describe(effects: SideEffects, args: Captures) -> Json:
    before, after = effects.before, _now(effects)
    if before is None or (after is _NO_STATES and effects.call.result_seen is None and effects.call.stream is None):
        return None
    changed = [
        (depth, *operation[1])
        for depth, old in before.nested.items()
        if depth in after.nested
        for operation in delta(old.json, after.nested[depth].json)
    ]
    shared = _shared(effects.call, args, before, after, has_changed=bool(changed))
    if not (changed or shared):
        return {"secrets": swapped} if after.nested and (swapped := swapped_secrets(effects)) else None
    touched = [*changed, *(place for pair in shared for place in pair)]
    around = dict.fromkeys(place[:length] for place in touched for length in range(2, len(place) + 1))
    parts = {
        "replaced": [place for place in around if _is_replaced(before, after, place)],
        "shared": shared,
        "secrets": swapped_secrets(effects),
    }
    return {name: part for name, part in parts.items() if part} or None


def _shared(
    call: Call, given: Captures, before: Shadow, after: Shadow, *, has_changed: bool
) -> list[tuple[Path, Path]]:
    has_result = type(call.result_as_captured) in (dict, list, Raw) and (has_changed or call.kind == "tool")
    if not (has_changed or has_result) or not (call.kind == "tool" or after.nested):
        return []
    is_untouched = not has_changed and (not given or _has_same_objects(before, after))
    if is_untouched and _is_all_new(call.result_seen, [*given.values(), *after.nested.values()]):
        return []
    roots: dict[Any, Shadow] = {}
    if call.kind == "tool" and (args := walk(call.args)).nested:
        roots["args"] = args
    if has_result and (roots or after.nested):
        roots["result"] = walk(call.result)
    # Listing the places of a long state costs several times its snapshot.
    identities = set() if has_changed else set(map(id, _sources(roots.values())))
    if has_changed or any(state.has_any_of(identities) for state in after.nested.values()):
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


def _has_same_objects(before: Shadow, after: Shadow) -> bool:
    """Of two shadows that read the same."""
    if before is after:
        return True
    is_alike = before.source is after.source and before.nested.keys() == after.nested.keys()
    return is_alike and all(_has_same_objects(before.nested[slot], each) for slot, each in after.nested.items())


def _is_all_new(result: SinglePass | Shadow | None, others: list[SinglePass | Shadow]) -> bool:
    """Whether the result has no object twice, and none that the others have. Most calls end here."""
    if result is None:
        return False
    parts = result.parts if isinstance(result, SinglePass) else _sources([result])
    identities = set(map(id, parts))
    return len(identities) == len(parts) and not any(each.has_any_of(identities) for each in others)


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


def _sources(shadows: Iterable[Shadow]) -> list[Any]:
    level, found = list(shadows), []
    while level:
        found += [each.source for each in level if each.source is not None]
        level = [member for each in level if each.nested for member in each.nested.values()]
    return found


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
