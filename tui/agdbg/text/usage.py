"""A run's summary, and its usage as tables and a plot."""

import itertools
from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size

from agdbg.model.entries import Run
from agdbg.model.history import History
from agdbg.model.usage import ContextSize, context_sizes, stop_reason
from agdbg.text import units
from agdbg.text.document import Line, rule
from agdbg.text.safe import styled
from agent_hook.control.spending import Spending
from agent_hook.protocol.printable import printable

_PLOT_ROWS = 5
_PLOT_COLUMNS = 30


def dollars(amount: float) -> str:
    return f"${amount:.2f}" if amount >= 0.095 or not amount else f"${amount:.4f}" if amount >= 0.0001 else "<$0.0001"


def cost_text(spending: Spending, *, brief: bool = False) -> str:
    """Always marked: list prices are an estimate, and calls of unknown cost make it a lower bound."""
    if not (spending.calls_without_usage or spending.unpriced_models()):
        return f"≈{dollars(spending.known_cost)}"
    if spending.known_cost:
        return f"≥{dollars(spending.known_cost)}" + (" (some unknown)" * (not brief))
    return "cost unknown"


def tokens_text(spending: Spending) -> str:
    if spending.calls_without_usage and not spending.tokens:
        return "tokens unknown"
    return f"{'≥' * bool(spending.calls_without_usage)}{units.count(spending.tokens)} tokens"


def run_summary(history: History, run: Run) -> str:
    counted = (("steps", "step"), ("model_calls", "model call"), ("tool_calls", "tool call"))
    facts = [
        stop_reason(history, run),
        *(units.plural(run.total(name), noun) for name, noun in counted if run.total(name)),
    ]
    if run.spending().models:
        facts += [tokens_text(run.spending()), cost_text(run.spending())]
    if run.entry.end_seq is not None:
        facts.append(units.duration(run.entry.seconds) if history.is_timed else "time unknown")
    return " · ".join(facts)


def _table(rows: list[list[str]]) -> Iterator[Line]:
    rows = [[printable(cell[:60]) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for number, (name, *cells) in enumerate(rows):
        text = "  ".join([set_cell_size(name, widths[0]), *map(str.rjust, cells, widths[1:])])
        yield Line(text, "" if number else "dim", hang=2)


def usage_lines(history: History, run: Run) -> Iterator[Line]:
    yield Line(run_summary(history, run))
    if tools := run.tools:
        yield rule("tools")
        rows = [
            [
                name,
                str(use.calls),
                str(use.failures) if history.has_all_findings else "…",
                units.duration(use.seconds) if history.is_timed else "unknown",
            ]
            for name, use in sorted(tools.items(), key=lambda item: (-item[1].seconds, -item[1].calls))
        ]
        yield from _table([["", "calls", "failed", "time"], *rows])
    spending = run.spending()
    if spending.models:
        yield rule("models")
        rows = []
        for name, model in spending.models.items():
            cost, at_least = spending.cost_of(name), "≥" * bool(model.calls_without_usage)
            if at_least and not model.has_tokens:
                rows.append([name, str(model.calls), *["unknown"] * 3])
            else:
                tokens = [at_least + units.count(each) for each in (model.input_tokens, model.output_tokens)]
                rows.append(
                    [name, str(model.calls), *tokens, "unknown" if cost is None else (at_least or "≈") + dollars(cost)]
                )
        yield from _table([["", "calls", "in", "out", "cost"], *rows])
    if sizes := context_sizes(history, run):
        each = "each model call" if len(sizes) > len(run.model_calls) / 2 or len(sizes) < 1000 else "a sample of calls"
        yield rule(f"context at {each}" + (", estimated" if any(size.is_estimate for size in sizes) else ""))
        yield from _plot(sizes)


def _plot(sizes: list[ContextSize]) -> Iterator[Line]:
    per_column = -(-len(sizes) // _PLOT_COLUMNS)
    columns = [max(size.tokens for size in sizes[at : at + per_column]) for at in range(0, len(sizes), per_column)]
    peak, cells = max(columns) or 1, max(1, min(3, _PLOT_COLUMNS // len(columns)))
    about = "≈" * any(size.is_estimate for size in sizes)
    for row in reversed(range(_PLOT_ROWS)):
        eighths = (max(1, round(column / peak * _PLOT_ROWS * 8)) - row * 8 for column in columns)
        bars = "".join(" ▁▂▃▄▅▆▇█"[max(0, min(8, each))] * cells for each in eighths)
        label = about + units.count(peak) if row == _PLOT_ROWS - 1 else "0" * (row == 0)
        yield Line(styled((f"{label:>6} ", "dim"), (bars, "cyan")))
    steps = [(later.tokens - earlier.tokens, later.seq) for earlier, later in itertools.pairwise(sizes)]
    growth, seq = max(steps, default=(0, 0))
    largest = f"; the largest step is {about}+{units.count(growth)} at {seq}" if growth > 0 else ""
    yield Line(f"calls {sizes[0].seq} to {sizes[-1].seq}{largest}", "dim", indent=7)
