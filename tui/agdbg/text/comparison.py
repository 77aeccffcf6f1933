"""Two runs' differences, as lines and as data."""

from collections.abc import Callable, Iterator

from rich.text import Text

from agdbg.model.alignment import Pair, Side
from agdbg.text import units
from agdbg.text.changes import marked_change
from agdbg.text.document import Line
from agdbg.text.safe import styled
from agdbg.text.summaries import summary
from agdbg.text.usage import dollars
from agent_hook.protocol.paths import format_path
from agent_hook.protocol.values import ABSENT, Json

MARKS = {"added": ("+", "green"), "removed": ("-", "red"), "changed": ("~", "yellow"), "same": (" ", "")}
_CHANGES_SHOWN_FOR_A_CALL = 6
_UNCOMPARED_SHOWN = 12


def change_lines(pair: Pair, most: int | None = None) -> Iterator[Line]:
    for change in pair.changes[:most]:
        yield Line(styled((format_path(change.path), "blue"), "  ", marked_change(change)), hang=4)
    if most is not None and len(pair.changes) > most:
        yield Line(f"… and {len(pair.changes) - most} more", "dim")


def _pair_lines(left: Side, right: Side, pair: Pair) -> Iterator[Text]:
    side, entry = (left, pair.left) if pair.left is not None else (right, pair.right)
    assert entry is not None
    numbers = " ".join(f"{each.seq if each else '':>5}" for each in (pair.left, pair.right))
    yield styled(MARKS[pair.kind], (f" {numbers} ", "dim"), summary(side.history, entry))
    yield from (styled(" " * 16, line.whole()) for line in change_lines(pair, _CHANGES_SHOWN_FOR_A_CALL))


def totals_line(left: Side, right: Side, pairs: list[Pair]) -> Text:
    def moved(name: str, old: float | None, new: float | None, show: Callable[[float], str]) -> str:
        if old is None and new is None:
            return ""
        if old is None or new is None:
            return f"{name} {' → '.join('unknown' if each is None else show(each) for each in (old, new))}"
        if show(old) == show(new):
            return f"{name} {show(old)} in both"
        return f"{name} {show(old)} → {show(new)} ({'-' if new < old else '+'}{show(abs(new - old))})"

    counts = [f"{sum(pair.kind == kind for pair in pairs)} {kind}" for kind in ("added", "removed", "changed")]
    counts += [f"{len(hidden)} not compared"] if (hidden := _uncompared(pairs)) else []
    figures = [
        moved("tokens", left.tokens, right.tokens, lambda count: units.count(int(count))),
        moved("cost", left.cost, right.cost, lambda cost: f"≈{dollars(cost)}"),
        moved("time", left.seconds, right.seconds, units.duration),
    ]
    return styled((" · ".join(filter(None, [", ".join(counts), *figures])), "bold"))


def comparison_lines(left: Side, right: Side, pairs: list[Pair]) -> Iterator[Text]:
    yield from (styled((f"{letter} ", "dim"), side.label) for letter, side in (("A", left), ("B", right)))
    different = [pair for pair in pairs if pair.kind != "same"]
    if not different:
        yield styled((f"no difference in {units.plural(len(pairs), 'call')}", "green"))
    for number, pair in enumerate(different):
        if number < 2:
            same = units.plural(pairs.index(pair), "matching call")
            yield styled(("then" if number else f"first difference, after {same}", "bold"))
        yield from _pair_lines(left, right, pair)
    hidden = _uncompared(pairs)
    yield from (styled((f"not compared: {each}", "yellow")) for each in hidden[:_UNCOMPARED_SHOWN])
    if len(hidden) > _UNCOMPARED_SHOWN:
        yield styled((f"not compared: {len(hidden) - _UNCOMPARED_SHOWN} more", "yellow"))
    yield totals_line(left, right, pairs)


def _uncompared(pairs: list[Pair]) -> list[str]:
    return list(dict.fromkeys(each for pair in pairs for each in pair.uncompared))


def comparison_data(left: Side, right: Side, pairs: list[Pair]) -> Json:
    calls = [
        {
            "change": pair.kind,
            "kind": entry.kind,
            "name": entry.name,
            "a": pair.left and pair.left.seq,
            "b": pair.right and pair.right.seq,
            "changes": [
                {"path": format_path(each.path)}
                | {k: v for k, v in (("a", each.old), ("b", each.new)) if v is not ABSENT}
                for each in pair.changes
            ],
        }
        for pair in pairs
        if pair.kind != "same" and (entry := pair.left or pair.right)
    ]
    figures = {name: {"a": getattr(left, name), "b": getattr(right, name)} for name in ("tokens", "cost", "seconds")}
    return {
        "a": left.label,
        "b": right.label,
        "first_difference": calls[0] if calls else None,
        "calls": calls,
        "not_compared": _uncompared(pairs),
        **figures,
    }
