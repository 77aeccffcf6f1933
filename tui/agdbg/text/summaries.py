"""An entry or a hold in one line."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator

from rich.text import Text

from agdbg.model.agents import namesakes, neighbours
from agdbg.model.entries import Entry, Run
from agdbg.model.history import History
from agdbg.model.payloads import Payload
from agdbg.model.trail import Position
from agdbg.text.changes import change_text, divergence_lines
from agdbg.text.document import highlight
from agdbg.text.names import cut, input_label
from agdbg.text.safe import styled
from agdbg.text.usage import run_summary
from agdbg.text.values import embedded_json, preview, preview_arguments
from agent_hook.findings.observed import Finding
from agent_hook.findings.tools import error_in
from agent_hook.protocol.changes import Change
from agent_hook.protocol.conversation import read_reply
from agent_hook.protocol.events import Hold
from agent_hook.protocol.replies import first_text
from agent_hook.protocol.values import ABSENT, Json

STATUS_MARKS = {
    "ok": ("✓", "green"), "error": ("✗", "red"), "cancelled": ("⊘", "yellow"), "aborted": ("■", "red"),
    "interrupted": ("◇", "cyan"), "running": ("…", "blue"), "held": ("‖", "bold yellow"), "idle": ("◆", "bold cyan"),
    "unfinished": ("?", "yellow"),
}  # fmt: skip
SEVERITY_MARKS = {"note": ("i", "blue"), "warning": ("!", "bold yellow"), "error": ("!", "bold red")}
_KIND_MARKS = {
    "enter": ("→", "blue"), "emit": ("•", "magenta"), "log": ("≡", "dim"), "snapshot": ("□", "blue"),
    "intervention": ("✎", "bold magenta"), "fault": ("!", "bold red"), "unknown": ("?", "dim"), "summary": ("∑", "dim"),
    "divergence": ("≠", "bold red"), "refusal": ("⊘", "yellow"), "group": ("⊞", "blue"),
}  # fmt: skip
_ROOMY = 36
_SHORTEST_NAME = 18
_MOST_NAMES_COMPARED = 100
_LONGEST_COMPARED = 2000
_LOG_STYLES = {"WARNING": "yellow", "ERROR": "red", "CRITICAL": "bold red"}


def mark(history: History, entry: Entry, status: str) -> Text:
    if entry in history.findings:
        return styled(SEVERITY_MARKS[history.findings[entry].severity])
    if entry.kind == "run" and status == "ok" and entry.run is not None and entry.run.has_failed_test:
        return styled(STATUS_MARKS["error"])
    if entry.is_replayed and status in STATUS_MARKS and status != "running":
        return styled(("↺", STATUS_MARKS[status][1]))
    if status == "running" and entry.kind == "idle":
        status = "idle"
    return styled(STATUS_MARKS.get(status) or _KIND_MARKS.get(entry.kind, ("•", "")))


def title(entry: Entry) -> str:
    return entry.name if entry.kind == "step" else f"{entry.kind} {entry.name}"


def summary(history: History, entry: Entry, width: int = 80) -> Text:
    payload, name = Payload(history, entry), entry.name
    again = (f" ↻ retry of {entry.retry_of.seq}", "magenta") if entry.retry_of else ""
    match entry.kind:
        case "run" if entry.run is not None:
            run = entry.run
            group = f"  {cut(run.group, _groups_near(history, entry), 40)}" if run.group and not run.parent else ""
            number = f"run {run.number} " * (run.parent is None or width >= _ROOMY)
            verdict = verdict_of_test(run)
            named = _named(history, entry, width - len(number) - verdict.cell_len)
            head = styled((number, "dim"), named, verdict, (group, "dim"))
        case "step" | "group":
            head = styled(_named(history, entry, width), again)
        case "model":
            reply = _reply(payload, width)
            room = max(8, width - min(len(reply), width // 2) - 2)  # What it did says more than what it is called.
            others = set(_names_near(history, entry))
            name = "model" if len(name) > room and others == {name} else cut(name, others, room)
            head = styled(
                ("model " * (len(name) + 6 <= room and name == entry.name), "dim"),
                (name, "cyan"),
                again,
                (f"  {reply}", "dim italic"),
            )
        case "tool" | "function":
            name = tool_name(history, entry, max(min(width, _SHORTEST_NAME), width * 3 // 5))
            room = width - len(name) - styled(again).cell_len
            head = styled(name, "" if payload.error else _call_and_result(history, payload, room), again)
        case "idle":
            return _idle(payload, width)
        case "finding" if payload.finding is not None:
            return finding_text(payload.finding)
        case "summary" if entry.run is not None:
            return styled((run_summary(history, entry.run), "dim"))
        case _:
            return _moment(payload, width)
    if payload.error is not None and entry.status == "error":
        return styled(head, (f"  {payload.error.type}: {payload.error.message[:width]}", "red"))
    is_odd = entry.status not in ("ok", "running")
    reason = payload.error.message[:width] if payload.error and entry.status not in STATUS_MARKS else ""
    return styled(head, (f"  {entry.status}" * is_odd, "yellow"), (f"  {reason}" * bool(reason), "dim"))


def _names_near(history: History, entry: Entry) -> Iterator[str]:
    yield from (each.name for each in neighbours(history, entry))
    yield from itertools.islice(entry.run.tools, _MOST_NAMES_COMPARED) if entry.run and entry.kind == "tool" else ()


def _groups_near(history: History, entry: Entry) -> Iterator[str]:
    return (each.run.group for each in neighbours(history, entry) if each.run and each.run.group)


def _named(history: History, entry: Entry, width: int) -> Text:
    """Its name, and for one of several agents what it was asked."""
    name, others, outer = entry.name, _names_near(history, entry), entry.parent
    if len(name) > width and outer is not None:  # A subgraph's nodes are named after the step that they are in.
        step = outer.parent if outer.kind == "group" and outer.parent else outer
        name = name.removeprefix(f"{step.name}.")
    label = input_label(history, entry, max(width * 3 // 5, width - len(name) - 1))
    name = cut(name, others, width - len(label) - bool(label))
    return styled((name, "bold"), (f" {label}" * bool(label), "green"))


def verdict_of_test(run: Run) -> Text:
    """Of the test that an outermost run began in."""
    if run.test_outcome is None or run.parent is not None:
        return styled()
    outcome = run.test_outcome.outcome
    return styled((f"  test {outcome}", {"failed": "bold red", "passed": "green"}.get(outcome, "yellow")))


def _briefly(args: dict[str, Json], width: int) -> str:
    """A lone argument's name is the first to go."""
    return preview(next(iter(args.values())), width) if len(args) == 1 else preview_arguments(args, width)


def arguments_text(history: History, payload: Payload, width: int) -> str:
    """Where they do not fit, with the part that differs from the calls of the same tool around it."""
    if len(given := preview_arguments(payload.args, max(1, width) + 1)) <= width:
        return given

    def spelled(args: dict[str, Json]) -> str:
        if width >= _ROOMY:
            return _briefly(args, _LONGEST_COMPARED)
        return ", ".join(preview(value, _LONGEST_COMPARED) for value in itertools.islice(args.values(), width))

    others = (spelled(Payload(history, each).args) for each in namesakes(history, payload.entry))
    return cut(spelled(payload.args), others, width)


def tool_name(history: History, entry: Entry, width: int) -> str:
    return cut(entry.name, _names_near(history, entry), width)


def _call_and_result(history: History, payload: Payload, room: int) -> Text:
    if history.has_failed(payload.entry) and (error := error_in(payload.result)):
        return styled((f"  {error[: max(0, room)]}", "red"))
    if room < 6:
        return styled()
    result = payload.result
    outcome = "" if result is ABSENT or result is None or result == "" else f" → {preview(result, max(12, room // 2))}"
    keeps_outcome = room > 2 * len(outcome) + 2 and not outcome.endswith("…")
    given = preview_arguments(payload.args, room)
    if len(given) + len(outcome) + 2 > room:
        given = _briefly(payload.args, room)
    if len(given) + 2 > (fits := room - len(outcome) * keeps_outcome):
        given = arguments_text(history, payload, fits - 2)
    outcome = outcome if room - len(given) - 2 >= min(len(outcome), 8) else ""
    return styled((f"({given})", "dim"), (outcome, "dim italic"))


def finding_text(finding: Finding) -> Text:
    return styled((finding.code, SEVERITY_MARKS[finding.severity][1]), f"  {finding.message}")


def _reply(payload: Payload, width: int) -> str:
    if payload.result is ABSENT:
        text = payload.streamed(last=40)[0]
        return text if len(text) < width // 2 else "…" + text[-(width // 2) :]
    return _reply_text(payload.result, run.tools if (run := payload.entry.run) else (), width)


def _reply_text(result: Json, tools: Iterable[str], width: int) -> str:
    parts = [part for message in read_reply(result) for part in message.parts]
    if calls := [part.name for part in parts if part.kind == "call"]:
        known = [*calls, *itertools.islice(tools, _MOST_NAMES_COMPARED)]
        counted = Counter(calls) if len(", ".join(calls)) > width // 2 else {}
        room = max(min(_SHORTEST_NAME, width - 9), width // 2 // max(1, len(counted)) - 2)
        short = [cut(name, known, room) + f" \N{MULTIPLICATION SIGN}{n}" * (n > 1) for name, n in counted.items()]
        return "→ " + ", ".join(short or calls)
    said = next((part.value for part in parts if part.kind == "text"), None)
    return preview(result, width) if said is None else str(said[:width])


def _idle(payload: Payload, width: int) -> Text:
    answer = payload.last
    if answer is None:
        asks = payload.contents()["prompt"]
        return styled(("waiting for ", "cyan"), (payload.entry.name, "bold cyan"), (f"  {asked(asks, width)}", "dim"))
    if answer.event is None:
        return styled(("waited for ", "dim"), payload.entry.name, (f"  {answer.how}", "yellow"))
    data = "" if payload.result in (None, {}) else f" {preview(payload.result, width)}"
    sender = {"program": "  from the program", "replay": "  from the recording"}.get(answer.how, "  sent by hand")
    return styled((answer.event, "bold cyan"), data, (sender, "dim"))


def _moment(payload: Payload, width: int) -> Text:
    entry, event = payload.entry, payload.first
    match entry.kind:
        case "enter":
            return _transition(entry, event.event)
        case "refusal":
            sender, why = "  sent by hand" * event.by_hand, event.message.removeprefix(f"{entry.name} ")
            return styled((entry.name, "bold"), (f"  {event.cause}", "yellow"), (f"{sender}  {why[:width]}", "dim"))
        case "emit":
            data = payload.field("data")
            return styled((entry.name, "magenta"), ("" if data is None else f"  {preview(data, width)}", "dim"))
        case "log":
            style = _LOG_STYLES.get(entry.name, "dim")
            return styled((f"{entry.name.lower()} ", style), (event.message[:width], "dim"))
        case "snapshot":
            return styled(("snapshot ", "dim"), entry.name)
        case "intervention":
            head = styled((f"{entry.name} {event.subject}".strip(), "magenta"))
            head = styled(head, (f" (breakpoint {event.breakpoint})", "dim")) if event.breakpoint else head
            before, after = payload.field("before"), payload.field("after")
            if entry.name not in ("set", "return", "raise", "say"):
                return head
            change = Change((), before if before is not None or entry.name == "set" else ABSENT, after)
            return styled(head, "  ", change_text(change, width))
        case "divergence":
            return styled(
                ("taken anyway: " * event.is_taken, "dim"), (event.message, "yellow" if event.is_taken else "red")
            )
        case "fault":
            return styled((entry.name, "red"))
    return styled(entry.name, (f"  {preview(payload.field('fields'), width)}", "dim"))


def _transition(entry: Entry, event: str | None) -> Text:
    """`review  on FLAG [is_large]`, then where the other parallel regions are."""
    cause = f"  on {event}" if event else ""
    position = entry.run.state_trail.position(entry.seq) if entry.run else Position()
    if entry.run is None or position.seq != entry.seq or not position.active:
        return styled((entry.name, "bold"), (cause, "dim"))
    chart, newest = entry.run.state_trail.chart, position.active[-1]
    # Of several edges that differ only in their guards, the one taken is not known.
    guards = [
        f" [{edge.guard}]"
        for edge in position.arrived_by
        if edge.guard and sum((e.event, e.target) == (edge.event, edge.target) for e in chart.leaving(edge.source)) == 1
    ]
    beside = [state for state in position.active[:-1] if chart.kind and state not in entry.name.split()]
    is_over = chart.kind and any(chart.nodes[state].final for state in position.active[-1:] if state in chart.nodes)
    name = newest if entry.name in (*newest.split("."), *chart.lineage(newest)) else entry.name
    return styled(
        (name, "bold"),
        (" ◎" if is_over else "", "green"),
        (cause + "".join(dict.fromkeys(guards)), "dim"),
        ("".join(f"  ∥ {state}" for state in beside if state in chart.nodes and state not in name), "dim"),
    )


def asked(prompt: Json, width: int) -> str:
    """What an idle run asks, in a line. For a tool's approval, the call."""
    if prompt is None or isinstance(prompt, str):
        return (prompt or "")[:width]
    name = first_text(prompt, (("tool",), ("name",), ("tool_name",)))
    args = next((prompt[key] for key in ("args", "arguments") if key in prompt), ABSENT) if name else ABSENT
    return preview(prompt, width) if name is None or args is ABSENT else call_signature(name, args, width)


def call_signature(name: str, args: Json, width: int) -> str:
    parsed = embedded_json(args)
    args = args if parsed is ABSENT else parsed
    return f"{name}({preview_arguments(args, width) if isinstance(args, dict) else preview(args, width)})"


def place(where: str | None) -> str:
    return os.path.basename(where) if where else ""


def hold_text(hold: Hold) -> str:
    """`before tool refund`, or `waiting for APPROVE | REJECT`."""
    if hold.kind == "idle":
        return f"waiting for {' | '.join(hold.accepts)}" if hold.accepts else f"at rest in {hold.name}"
    if hold.subject in ("breakpoint", "line"):
        return f"in {hold.name}"
    if hold.subject == "fault":
        return f"at a fault of the hook in {hold.name}"
    if hold.subject == "unseen":
        return f"at a blind spot in {hold.name}"
    if hold.subject == "state":
        return f"{'leaving' if hold.phase == 'after' else 'entering'} state {hold.name}"
    return f"{'on an error in' if hold.phase == 'error' else hold.phase} {hold.subject} {hold.name}"


def _outcome(hold: Hold) -> str:
    """What a call that has run gave. An error has a line of its own."""
    result = hold.values.get("result", ABSENT)
    if hold.phase != "after" or hold.values.get("error") or result is ABSENT:
        return ""
    if hold.subject == "model":
        return " → " + _reply_text(result, (), 80).removeprefix("→ ")
    return "" if result is None and hold.subject != "tool" else f" → {preview(result, 80)}"


def hold_lines(hold: Hold) -> list[Text]:
    style = "cyan" if hold.kind == "idle" else "yellow"
    at = f" at {place(hold.where)}" if hold.where else ""
    reason = f" ({hold.reason})" if hold.reason else ""
    args = hold.values.get("args") if hold.subject == "tool" else None
    given = f"({preview_arguments(args, 60)})" if isinstance(args, dict) else ""
    number = (f"{hold.kind} {hold.id}: ", f"bold {style}")
    lines = [styled(number, (hold_text(hold), style), given, _outcome(hold), at, (reason, "dim"))]
    if hold.subject == "line" and hold.source_line:
        lines.append(styled("  ", highlight(hold.source_line[:400], "python")))
    if error := hold.values.get("error"):
        lines.append(styled((f"  {error['type']}: {str(error['message'])[:400]}", "red")))
    if hold.prompt is not None:
        lines.append(styled("  ", asked(hold.prompt, 600)))
    if "divergence" in hold.values:
        lines += [styled("  ", line) for line in divergence_lines(hold.values["divergence"][:5])]
        ways = [word for word in ("take", "live", "abort") if word in hold.allows]
        lines.append(styled(("  " + "   ".join(ways), "bold")))
    if hold.warning:
        lines.append(styled((f"  warning: {hold.warning}", "yellow")))
    return lines
