"""Before a replay starts or is exported: refuses one that would mislead, and says what will really run."""

from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase

from agent_hook.errors import Refused
from agent_hook.protocol.paths import suggest
from agent_hook.protocol.starting import imported_by
from agent_hook.replay.family import children_of
from agent_hook.replay.recorded import Recorded
from agent_hook.replay.recording import Recording
from agent_hook.storage.replay_settings import Settings


def _names(calls: list[Recorded]) -> str:
    counts = Counter(call.name for call in calls)
    return ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in counts.items())


def _everything(recording: Recording) -> list[Recorded]:
    return [node for each in (recording, *children_of(recording)) for node in each.top.descendants()]


def _answered_around(tool: Recorded, settings: Settings) -> Recorded | None:
    """The outermost call around the tool that a replay answers whole, so that the tool is never reached."""
    kinds = ("tool",) if tool.is_observed or settings.live_model else ("tool", "model")
    for outer in reversed([*tool.lineage()][1:]):
        is_entered = outer.is_observed or (outer.start is not None and outer.start.is_entered)
        if outer.kind in kinds and not is_entered and not settings.is_live(outer.name):
            return outer
    return None


def unskippable_tools(settings: Settings, recording: Recording) -> list[Recorded]:
    """Those that are known only from a model's messages, and that the program will therefore run by itself."""
    tools = [node for node in _everything(recording) if node.kind == "tool"]
    carried_out = {(tool.parent, tool.start.call) for tool in tools if tool.start and tool.start.is_tool}
    observed = (tool for tool in tools if tool.is_observed and (tool.parent, tool.seq) not in carried_out)
    before_fork = (tool for tool in observed if settings.live_from is None or tool.seq < settings.live_from)
    return [tool for tool in before_fork if _answered_around(tool, settings) is None]


def fork_point(recording: Recording, seq: int) -> int:
    """The call, `enter` or wait that began at `seq`."""
    node = recording.by_seq.get(seq)
    if node is None or node.kind == "run" or node not in set(recording.top.descendants()):
        raise Refused(f"no step, call or wait of this recording begins at {seq}; `agdbg log` shows their numbers")
    return node.seq


def check(settings: Settings, recording: Recording, spell_live: str = "--live {}") -> None:
    """Raises `Refused`. `spell_live` is how the user names a tool that is to run."""
    if recording.header and imported_by(recording.header.argv):
        from agent_hook.replay.starts import recorded_starts

        recorded_starts(recording, settings)
    nodes = _everything(recording)
    if all(node.kind == "run" for node in nodes):
        raise Refused(
            f"{recording.top.name} cannot be replayed: no step or call was seen in it, so the whole program would "
            "really run. Mark its tools and model calls with @agent_hook.tool and @agent_hook.model, and record again"
        )
    tools = [node for node in nodes if node.kind == "tool"]
    for pattern in settings.live_tools:
        named, option = [tool for tool in tools if fnmatchcase(tool.name, pattern)], spell_live.format(pattern)
        if not named and not settings.live_model:
            raise Refused(f"{option}: the recording has no such tool{suggest(pattern, [t.name for t in tools])}")
        around = [_answered_around(tool, settings) for tool in named]
        if around and all(around) and (outer := around[0]) and (settings.live_from or outer.end_seq) >= outer.end_seq:
            also = f"; add {spell_live.format(outer.name)}" if outer.kind == "tool" else ""
            raise Refused(
                f"{option} can match nothing: it is called inside {outer.title}, which is answered whole{also}"
            )
    if unnamed := [tool for tool in unskippable_tools(settings, recording) if not settings.is_live(tool.name)]:
        options = " ".join(spell_live.format(name) for name in dict.fromkeys(tool.name for tool in unnamed))
        raise Refused(
            f"these tools cannot be skipped, so a replay would really run them: {_names(unnamed)}. "
            "Record again, with @agent_hook.tool on them or with --tool NAME=MODULE:FUNCTION, "
            f"or let them run with {options}"
        )


def _mixed_up_with(tool: Recorded, settings: Settings) -> Iterator[Recorded]:
    """A change is put down to the first tool that ends after it. These were under way too, and only one is live."""
    for other in tool.overlaps if tool.changes and settings.live_tools else ():
        is_split = other.kind == "tool" and settings.is_live(other.name) != settings.is_live(tool.name)
        if is_split and any(other.seq < snapshot.seq < other.end_seq for _, snapshot, _ in tool.changes):
            yield from (tool, other)


def what_really_runs(settings: Settings, recording: Recording) -> Iterator[str]:
    """One sentence for each way in which the replay will touch something real."""
    own = [node for node in recording.top.descendants() if node.kind == "tool"]
    tools = [node for node in _everything(recording) if node.kind == "tool"]
    if bodies := [tool for tool in tools if tool.start and tool.start.is_tool and not settings.is_live(tool.name)]:
        yield f"These carry out a model's tools and are answered, but the code around them runs: {_names(bodies)}."
    if live := [tool for tool in tools if settings.is_live(tool.name) and not _answered_around(tool, settings)]:
        yield f"These tools will really run: {_names(live)}."
    if mixed := [*dict.fromkeys(each for tool in own for each in _mixed_up_with(tool, settings))]:
        yield (
            f"These ran side by side while the state changed: {_names(mixed)}. The recording cannot tell whose change "
            "it was, so with only some of them live it may be made twice, or not at all."
        )
    if settings.allow:
        yield f"Connections are allowed to {', '.join(settings.allow)}."
    if settings.live_from is not None:
        fork_time = recording.by_seq[settings.live_from].time
        later = [tool for tool in own if tool.end_seq > settings.live_from]
        later += [tool for tool in tools[len(own) :] if not tool.end or tool.end.time > fork_time]
        yield (
            f"These tools ran after that point, and may now run again: {_names(later)}."
            if later
            else "No tool ran after that point."
        )
