"""The tallies of a call's samples, side by side."""

import json
from collections.abc import Iterator
from string import ascii_uppercase

from rich.text import Text

from agdbg.model.samples import Outcome, Samples, Tally
from agdbg.text.safe import styled
from agdbg.text.usage import cost_text, tokens_text
from agdbg.text.values import preview, preview_arguments
from agent_hook.protocol.changes import changes
from agent_hook.protocol.paths import format_path

_MOST_COLUMNS = 6
_MOST_WORDINGS = 3
_MOST_GROUPS_IN_A_LINE = 4
_WIDTH = 160


def label(outcome: Outcome, width: int = _WIDTH) -> str:
    if outcome.kind == "calls":
        return ", ".join(
            f"{name}({preview_arguments(args, width) if isinstance(args, dict) else preview(args, width)})"
            for name, args in json.loads(outcome.detail)
        )
    if outcome.kind == "value":
        return preview(json.loads(outcome.detail), width)
    if outcome.kind == "failed":
        return f"failed: {' '.join(outcome.detail.split())[: 2 * width]}"
    return f"{outcome.kind}: {preview(outcome.detail, width)}" if outcome.detail else outcome.kind


def headline(tally: Tally) -> str:
    groups = tally.groups.most_common()
    shown, rest = groups[:_MOST_GROUPS_IN_A_LINE], sum(count for _, count in groups[_MOST_GROUPS_IN_A_LINE:])
    counted = [(count, "failed" if group.kind == "failed" else label(group, 60)) for group, count in shown]
    counted += [(rest, "something else"), (tally.unfinished, "no reply yet")]
    return ", ".join(f"{count} \N{MULTIPLICATION SIGN} {what}" for count, what in counted if count)


def tally_lines(samples: Samples) -> Iterator[Text]:
    """A table of the latest tallies, and then a line for each."""
    lettered = [(ascii_uppercase[at % 26], tally) for at, tally in enumerate(samples.tallies)][-_MOST_COLUMNS:]
    tallies = [tally for _, tally in lettered]
    yield styled((f"pick{''.join(f'{letter:>5}' for letter, _ in lettered)}  reply", "dim"))
    outcomes = sorted(
        {outcome for tally in tallies for outcome in tally.counts},
        key=lambda outcome: (outcome.kind == "failed", samples.numbers.get(outcome, 0), outcome.detail),
    )
    for group in dict.fromkeys(outcome.group for outcome in outcomes):
        wordings = [outcome for outcome in outcomes if outcome.group == group]
        counts = [tally.groups[group] for tally in tallies]
        if len(wordings) == 1:
            yield _row(samples, wordings[0], counts, label(wordings[0]))
            continue
        yield _row(samples, group, counts, label(group))
        wordings.sort(key=lambda outcome: [-tally.counts[outcome] for tally in reversed(tallies)])
        for each in wordings[:_MOST_WORDINGS]:
            yield _row(samples, each, [tally.counts[each] for tally in tallies], f"  {preview(each.detail, 60)}", "dim")
        if more := len(wordings[_MOST_WORDINGS:]):
            yield styled((f"{'':{6 + 5 * len(tallies)}}  and {more} more, which `pick` lists", "dim"))
    earlier: Tally | None = None
    for letter, tally in lettered:
        facts = [tokens_text(tally.spending), cost_text(tally.spending), *_edits(earlier, tally)]
        yield styled((f"{letter} {tally.model}", "bold"), f"  {headline(tally)}", (f" · {' · '.join(facts)}", "dim"))
        earlier = tally


def _row(samples: Samples, outcome: Outcome, counts: list[int], text: str, style: str = "") -> Text:
    sample = samples.latest.get(outcome)
    number = samples.numbers[outcome] if sample is not None and not sample.error else ""
    stopped = "  stopped before the tool" if sample is not None and sample.error and outcome.kind != "failed" else ""
    cells = "".join(f"{count or '·':>5}" for count in counts)
    colour = "red" if outcome.kind == "failed" else style
    return styled((f"{number:>4}", "bold yellow"), (cells, style or "bold"), "  ", (text, colour), (stopped, "dim"))


def _edits(earlier: Tally | None, tally: Tally) -> Iterator[str]:
    found = changes(earlier.args, tally.args, ("args",)) if earlier else ()
    if places := [format_path(change.path) for change in found if change.path != ("args", "model")]:
        yield f"edited {places[0]}{' and more' * (len(places) > 1)}"
