"""Differences as lines: one for each path, and word by word inside strings."""

import difflib
import itertools
import re
from collections.abc import Iterator

from rich.text import Text

from agdbg.text import units
from agdbg.text.document import Line, highlight
from agdbg.text.safe import styled
from agdbg.text.values import preview
from agent_hook.protocol.changes import Change, changes, message_growth
from agent_hook.protocol.conversation import read_message
from agent_hook.protocol.deltas import common_ends
from agent_hook.protocol.paths import format_path
from agent_hook.protocol.replies import is_message_list
from agent_hook.protocol.values import ABSENT, Json

_MARKS = {"added": ("+", "green"), "removed": ("-", "red"), "changed": ("~", "yellow")}
_WORDS_OF_CONTEXT = 12
_MOST_WORDS_ALIGNED = 4000
_MOST_CHANGES_SHOWN = 2000


def diff_lines(old: Json, new: Json, spent: int = 0, width: int = 200) -> Iterator[Line]:
    found = (each for change in changes(old, new) for each in _by_message(change))
    for change in itertools.islice(found, _MOST_CHANGES_SHOWN):
        mark, colour = _MARKS[change.kind]
        path = format_path(change.path) or "state"
        yield Line(styled((f"{mark} ", f"bold {colour}"), (path, colour), "  ", change_text(change, width)), hang=4)
    if more := sum(1 for _ in found):
        yield Line(f"… and {more} more", "dim")
    totals = []
    growth = message_growth(old, new)
    if growth is not None and any(growth):
        messages, tokens = growth
        totals += [f"{messages:+} message{'' if abs(messages) == 1 else 's'}", f"≈ {tokens:+,} tokens"]
    if spent:
        totals.append(f"{units.count(spent)} tokens spent")
    if totals:
        yield Line(" · ".join(totals), "dim", indent=2)


def _by_message(change: Change) -> list[Change]:
    if change.kind != "added" or not is_message_list(change.new):
        return [change]
    return [Change((*change.path, index), new=message) for index, message in enumerate(change.new)]


def marked_change(change: Change, width: int = 200) -> Text:
    """For where no `+` or `-` leads the line."""
    word = "" if change.kind == "changed" else f"{change.kind} "
    return styled((word, _MARKS[change.kind][1]), change_text(change, width))


def change_text(change: Change, width: int = 200) -> Text:
    old, new = change.old, change.new
    is_item = isinstance(new, dict) and str(new.get("type")).endswith(("_call", "_call_output"))  # Of Responses.
    if change.kind == "added" and (is_item or is_message_list([new])) and (line := _message_text(new, width)):
        return line
    if change.kind != "changed":
        return highlight(preview(new if change.kind == "added" else old, width))
    if isinstance(old, str) and isinstance(new, str) and " " in old[:1024] and " " in new[:1024]:
        return word_diff(old, new)
    before = preview(old, max(width // 2, width - len(preview(new, width))))
    return styled(highlight(before), (" → ", "dim"), highlight(preview(new, max(width // 2, width - len(before)))))


def _message_text(raw: Json, width: int) -> Text | None:
    message = read_message(raw)
    said = []
    for part in message.parts:
        if part.kind == "text":
            said.append(part.value[: width + 1])
        elif part.kind != "reasoning":
            value = part.value[: width + 1] if isinstance(part.value, str) else preview(part.value, width)
            said.append(f"→ {part.name} {value}" if part.kind == "call" else value)
    text = " ".join(said)
    # Anthropic and Pydantic AI send a tool's result in the user's name.
    role = "tool" if all(part.kind == "result" for part in message.parts) else message.role
    return styled((f"{role}: ", "bold"), text if len(text) <= width else text[: width - 1] + "…") if text else None


def word_diff(old: str, new: str) -> Text:
    """`[-gone-]{+come+}`, as git writes it, so that colour is not needed to read it."""
    left, right = re.findall(r"\w+|\s+|.", old), re.findall(r"\w+|\s+|.", new)
    head, tail = common_ends(left, right)
    gone, come = left[head : len(left) - tail], right[head : len(right) - tail]
    blocks = [("replace", 0, len(gone), 0, len(come))]
    if len(gone) + len(come) <= _MOST_WORDS_ALIGNED:
        blocks = list(difflib.SequenceMatcher(str.isspace, gone, come).get_opcodes())
    line = styled(_context(left[:head], keep_start=False, keep_end=True))
    for verb, left_start, left_end, right_start, right_end in blocks:
        removed, added = "".join(gone[left_start:left_end]), "".join(come[right_start:right_end])
        if verb == "equal":
            line += styled(_context(gone[left_start:left_end], keep_start=True, keep_end=True))
        else:
            line += styled(
                (f"[-{_cut(removed)}-]" * bool(removed), "red"), (f"{{+{_cut(added)}+}}" * bool(added), "green")
            )
    return line + styled(_context(left[len(left) - tail :], keep_start=True, keep_end=False))


def _cut(text: str) -> str:
    return text if len(text) <= 400 else text[:400] + "…"


def _context(words: list[str], *, keep_start: bool, keep_end: bool) -> str:
    if len(words) <= _WORDS_OF_CONTEXT * (keep_start + keep_end) + 4:
        return _cut("".join(words))
    start = words[:_WORDS_OF_CONTEXT] if keep_start else []
    return _cut("".join([*start, "…", *(words[-_WORDS_OF_CONTEXT:] if keep_end else [])]))


def divergence_lines(listed: list[Json]) -> Iterator[Text]:
    """From the recording to now."""
    for each in listed:
        change = Change((), each.get("recorded", ABSENT), each.get("now", ABSENT))
        yield styled((each["path"], "blue"), "  ", marked_change(change))
