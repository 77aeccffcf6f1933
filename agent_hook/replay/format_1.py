"""Reads format 1, in which each adapter kept its chunks in a shape of its own and objects had no private parts."""

from agent_hook.protocol.deltas import apply
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import Json, Path, children, is_object, is_whole

_OLD_KEYS = ("chunks", "text", "events", "stream", "is_cut", "was_left_early")
_TEXT_FIELDS = {"part": ("content", "args"), "delta": ("content_delta", "args_delta")}


def without_later_attributes(state: Json, recorded: Json) -> tuple[Json, list[str]]:
    """The state without the `_name` behind a property, which format 1 left out, and those names."""
    if not (is_object(state) and is_object(recorded)):
        return state, []
    later = [name for name in state if name.startswith("_") and name not in recorded]
    return {name: part for name, part in state.items() if name not in later}, later


def upgraded(answer: dict[str, Json], result: Json) -> dict[str, Json]:
    """No later format uses these keys, so any other answer comes back as it is."""
    if "chunks" in answer:
        chunks = _of_decorators(answer)
        if "returned" in answer:
            answer = answer | {"returned": {"value": answer["returned"], "types": answer.get("types")}, "types": None}
    elif "stream" in answer:
        chunks = _of_langchain(answer["stream"])
    elif "events" not in answer:
        return answer
    elif not answer["events"]:
        chunks = answer["events"]
    elif "read_on" in answer:
        chunks = _of_pydantic_ai(answer, answer.get("reply") or {"value": result, "types": answer.get("types")})
    elif "value" in answer["events"][0]:
        chunks = _of_agents_sdk(answer["events"])
    else:
        chunks = _of_clients(answer["events"])
    return {key: part for key, part in answer.items() if key not in _OLD_KEYS} | {"transcript": chunks}


def _of_decorators(answer: dict[str, Json]) -> list[Json] | None:
    """A string was kept as its length within the whole text."""
    if answer["chunks"] is None or not isinstance(answer["text"], str) or not is_whole(answer["text"]):
        return None
    chunks, position = [], 0
    for kept in answer["chunks"]:
        if isinstance(kept, int):
            chunks.append({"value": answer["text"][position : position + kept]})
            position += kept
        else:
            chunks.append(kept)
    return chunks


def _of_agents_sdk(entries: list[Json]) -> list[Json]:
    return [{"like": each[0], "changes": each[1]} if isinstance(each, list) else each for each in entries]


def _of_clients(entries: list[Json]) -> list[Json]:
    """An event shaped like the one before was a list: the number of each value that changed, then that value."""
    events: list[Json] = []
    for entry in entries:
        if isinstance(entry, list):
            places = _places(events[-1], ())
            entry = apply(
                events[-1], [["set", places[at], new] for at, new in zip(entry[::2], entry[1::2], strict=True)]
            )
        events.append(entry)
    return [{"value": event} for event in events]


def _places(value: Json, path: Path) -> list[Json]:
    if path and not (value and (is_object(value) or isinstance(value, list))):
        return [list(path)]
    return [place for key, child in children(value) for place in _places(child, (*path, key))]


def _member(kept: Json, *path: str | int) -> Json:
    """A part of a kept value, with its own types."""
    types = kept.get("types")
    for part in path:
        types = ((types or {}).get("in") or {}).get(str(part))
    return {"value": lookup(kept["value"], path), "types": types}


def _with_members(kept: Json, members: dict[str, Json]) -> Json:
    types = kept.get("types") or {}
    inner = (types.get("in") or {}) | {name: each.get("types") for name, each in members.items()}
    types = types | {"in": {name: each for name, each in inner.items() if each}}
    if "set" in types:
        types["set"] = sorted({*types["set"], *members})
    return {"value": kept["value"] | {name: each["value"] for name, each in members.items()}, "types": types}


def _of_langchain(kept: Json) -> list[Json] | None:
    """Each piece was its difference from the message before, and mostly its text alone.

    Today a piece is an object with an `event`, or with a `message` and perhaps its `info` and another `content`.
    """
    if kept is None:
        return None
    pieces, last = [], None
    for at, each in enumerate(kept["value"]):
        parts = {} if isinstance(each, str) else {name: _member(kept, at, name) for name in each if name != "fields"}
        if isinstance(each, str):
            parts["message"] = _with_members(last, {"content": {"value": each}})
        elif "fields" in each:
            parts["message"] = _with_members(last, {name: _member(kept, at, "fields", name) for name in each["fields"]})
        last = parts.get("message", last)
        pieces.append(_with_members({"value": {}}, parts))
    return pieces


def _of_pydantic_ai(answer: dict[str, Json], reply: Json) -> list[Json]:
    """A row of like events was one event without its text, and the length of each piece within the whole text."""
    text = answer.get("text") or "".join(_text_in(part, "part")[1] for part in reply["value"]["parts"])
    events, position = [], 0
    for row in answer["events"]:
        event = {"value": row["value"], "types": row.get("types")}
        holder = {"part_start": "part", "part_delta": "delta"}.get(row["value"].get("event_kind"))
        if row["value"].get("event_kind") == "part_end" and row["value"]["part"] is None:
            event = _with_members(event, {"part": _member(reply, "parts", row["value"]["index"])})
        field = holder and _text_in(row["value"][holder], holder)[0]
        for length in row["lengths"]:
            piece, position = text[position : position + length], position + length
            events.append(apply(event, [["set", ["value", holder, field], piece]]) if field else event)
    return events


def _text_in(holder: Json, role: str) -> tuple[str | None, str]:
    """The field of a part or a delta that holds its text, and that text."""
    if role == "part" and holder.get("part_kind") not in ("text", "thinking", "tool-call"):
        return None, ""
    name = next((name for name in _TEXT_FIELDS[role] if isinstance(holder.get(name), str)), None)
    return name, holder[name] if name else ""
