"""A run's summary, and its usage as tables and a plot."""

import itertools
from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size

from agdbg.model.entries import Entry, Run
from agdbg.model.history import History
from agdbg.model.usage import MOST_CALLS_READ, ContextSize, context_sizes, spending_by_agent, stop_reason
from agdbg.text import units
from agdbg.text.document import Line, rule
from agdbg.text.names import agent_name, cut
from agdbg.text.safe import styled
from agent_hook.control.spending import ModelSpending, Spending
from agent_hook.protocol.printable import printable

PRICING = "pricing…"
_NARROWEST_NAME = 16
_MOST_AGENTS_NAMED = 50
_MOST_CALLS_PRICED_UNASKED = 200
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
        facts += [tokens_text(run.spending()), cost_text(run.spending()) if history.prices.are_ready(run) else PRICING]
    if run.entry.end_seq is not None:
        facts.append(units.duration(run.entry.seconds) if history.is_timed else "time unknown")
    return " · ".join(facts)


def _table(rows: list[list[str]], width: int) -> Iterator[Line]:
    figures = [max(map(len, column)) for column in list(zip(*rows, strict=True))[1:]]
    room, names = max(_NARROWEST_NAME, width - sum(figures) - 2 * len(figures)), [row[0] for row in rows]
    names = [printable(cut(name, names[max(0, at - 50) : at + 50], room)) for at, name in enumerate(names)]
    widest = max(map(cell_len, names))
    for number, (name, (_, *cells)) in enumerate(zip(names, rows, strict=True)):
        text = "  ".join([set_cell_size(name, widest), *map(str.rjust, cells, figures)])
        yield Line(text, "" if number else "dim", hang=2)


def _spending_table(rows: list[tuple[str, list[ModelSpending], str]], has_cache: bool, width: int) -> Iterator[Line]:
    """Each row has a name, the models whose counts it adds up, and its cost."""
    columns = {"in": "input_tokens", "out": "output_tokens"}
    columns |= {"cache read": "cache_read_tokens", "written": "cache_write_tokens"} if has_cache else {}
    table = [["", "calls", *columns, "cost"]]
    for name, models, cost in rows:
        at_least = "≥" * any(model.calls_without_usage for model in models)
        figures = [at_least + units.count(sum(getattr(model, each) for model in models)) for each in columns.values()]
        is_unknown = at_least and not any(model.has_tokens for model in models)
        calls = str(sum(model.calls for model in models))
        table.append([name, calls, *(["unknown"] * (len(columns) + 1) if is_unknown else [*figures, cost])])
    return _table(table, width)


def agent_spendings(history: History, run: Run) -> list[tuple[Entry, str, Spending]]:
    """With a name for each. Of very many, the later ones are not named by their input, which takes time to read."""
    found: list[tuple[Entry, str, Spending]] = []
    for (agent, step), spending in spending_by_agent(run).items():
        name = agent_name(history, agent, 200) if len(found) < _MOST_AGENTS_NAMED else agent.name
        found.append((agent, step if step and agent is run.entry else f"{name} {step}".rstrip(), spending))
    return found


def _spending_lines(history: History, run: Run, width: int, is_brief: bool) -> Iterator[Line]:
    spending = run.spending()
    has_cache = any(model.cache_read_tokens or model.cache_write_tokens for model in spending.models.values())
    yield rule("models")
    rows = []
    for name, model in spending.models.items():
        cost, sign = spending.cost_of(name), "≥" if model.calls_without_usage else "≈"
        rows.append((name, [model], "unknown" if cost is None else sign + dollars(cost)))
    yield from _spending_table(rows, has_cache, width)
    if is_brief and len(run.spenders) > _MOST_CALLS_PRICED_UNASKED:
        yield Line("`usage` also lists each agent.", "dim")
    elif len(agents := agent_spendings(history, run)) > 1:
        yield rule("agents" + f", in the last {MOST_CALLS_READ:,} calls" * (len(run.spenders) > MOST_CALLS_READ))
        rows = [
            (name, list(own.models.values()), cost_text(own, brief=True).removeprefix("cost "))
            for _, name, own in agents
        ]
        yield from _spending_table(rows, has_cache, width)


def usage_lines(history: History, run: Run, width: int = 100, *, is_brief: bool = False) -> Iterator[Line]:
    """`is_brief` is for a pane that a moving cursor fills, and leaves out what is slow in a long run."""
    yield Line(run_summary(history, run))
    if (tested := run.test_outcome) is not None:
        said = f": {tested.message}" * bool(tested.message)
        yield Line(f"{tested.test} {tested.outcome}{said}", "red" if tested.outcome == "failed" else "dim")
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
        yield from _table([["", "calls", "failed", "time"], *rows], width)
    if run.spending().models and history.prices.are_ready(run):
        yield from _spending_lines(history, run, width, is_brief)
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
