"""Paths into captured values, such as `state.messages[3]["tool-id"]`."""

import json
import re
from collections.abc import Iterable

from agent_hook.errors import Refused
from agent_hook.protocol.values import ABSENT, TAG, Json, Path, is_object, tag_of

_NAME = re.compile(r"\w+")
_PART = re.compile(r"""\.(?P<name>[\w-]+)|\[(?:(?P<index>-?\d+)|(?P<json>"(?:[^"\\]|\\.)*")|'(?P<quoted>[^']*)')\]""")


def split_path(text: str) -> tuple[Path, str]:
    """The path that `text` starts with, and the text after it."""
    root = _NAME.match(text)
    if root is None:
        raise Refused(f"expected a path such as state.user.tier, got {text!r}")
    parts: list[str | int] = [root.group()]
    position = root.end()
    while part := _PART.match(text, position):
        if part["index"]:
            parts.append(int(part["index"]))
        elif part["json"]:
            try:
                parts.append(json.loads(part["json"]))
            except ValueError:
                break
        else:
            parts.append(part["name"] or part["quoted"])
        position = part.end()
    rest = text[position:]
    if rest and rest[0] not in " \t=":
        raise Refused(f"the path stops making sense at column {position + 1}: {rest.split()[0]!r}")
    return tuple(parts), rest.strip()


def parse_path(text: str) -> Path:
    path, rest = split_path(text.strip())
    if rest:
        raise Refused(f"unexpected {rest!r} after the path {format_path(path)}")
    return path


def format_path(path: Iterable[str | int]) -> str:
    return "".join(
        f".{part}" if isinstance(part, str) and part.isidentifier() else f"[{json.dumps(part, ensure_ascii=False)}]"
        for part in path
    ).removeprefix(".")


def lookup(value: Json, path: Iterable[str | int]) -> Json:
    """The value at `path`, or `ABSENT`."""
    for part in path:
        if isinstance(value, dict) and TAG not in value:
            value = value.get(str(part), ABSENT)
        elif isinstance(value, list) and isinstance(part, int) and -len(value) <= part < len(value):
            value = value[part]
        else:
            return ABSENT
    return value


def replace_at(value: Json, path: Path, new: Json, walked: Path) -> Json:
    """A copy of `value`, which lies at `walked`, with `new` at `path`. The last part may add a key or an item."""
    if not path:
        return new
    part, rest = path[0], path[1:]
    child = lookup(value, (part,))
    if is_object(value) and (child is not ABSENT or not rest):
        return {**value, str(part): replace_at(child, rest, new, (*walked, part))}
    if isinstance(value, list) and child is not ABSENT and isinstance(part, int):
        items = list(value)
        items[part] = replace_at(child, rest, new, (*walked, part))
        return items
    if isinstance(value, list) and part == len(value) and not rest:
        return [*value, new]
    raise Refused(explain_missing(value, part, format_path(walked)))


def explain_missing(value: Json, part: object, place: str) -> str:
    if is_object(value):
        return (
            f"{place} has no key {part!r}{suggest(str(part), value)} (it has: {', '.join(list(value)[:12]) or 'none'})"
        )
    if isinstance(value, list):
        return f"{place} has {len(value)} items, so there is no [{part!r}]"
    kind = value.get("type") if tag_of(value) else "None" if value is None else type(value).__name__
    return f"{place} is {kind}, which has no {part!r} that was captured"


def suggest(word: str, known: Iterable[str]) -> str:
    import difflib

    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[nearest[0]]}?" if nearest else ""
