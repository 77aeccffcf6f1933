"""Everything about one entry, as a document."""

import itertools
from collections import ChainMap
from collections.abc import Iterator, MutableMapping

from agdbg.model.branches import moment_seen
from agdbg.model.entries import CALL_KINDS, Entry
from agdbg.model.held import whole_request
from agdbg.model.history import History
from agdbg.model.payloads import Payload
from agdbg.model.prompts import continued_call, prompt_of, shared_start
from agdbg.model.samples import Samples
from agdbg.text import units
from agdbg.text.changes import divergence_lines
from agdbg.text.document import Line, rule
from agdbg.text.names import cut
from agdbg.text.safe import styled
from agdbg.text.schemas import signature
from agdbg.text.summaries import SEVERITY_MARKS, place, summary, title
from agdbg.text.tallies import tally_lines
from agdbg.text.usage import usage_lines
from agdbg.text.values import embedded_json, member_lines, preview, text_lines, value_lines, without_nulls
from agent_hook.findings.codes import ADVICE
from agent_hook.findings.observed import Finding
from agent_hook.findings.tools import error_in
from agent_hook.protocol.conversation import Message, finish_reason, read_message, read_reply, read_request, read_tool
from agent_hook.protocol.deltas import common_ends
from agent_hook.protocol.events import Hold
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.values import ABSENT, Json, is_object, same

_LONG_SYSTEM_PROMPT = 400
_OF_A_PROMPT = ("context-jump", "history-rewrite", "unfilled-template")
ROLE_STYLES = {"system": "bold magenta", "user": "bold green", "assistant": "bold cyan", "tool": "bold yellow"}


def details(
    history: History, entry: Entry, hold: Hold | None = None, width: int = 100, *, is_brief: bool = False
) -> Iterator[Line]:
    """`hold` supplies what the recording does not have yet: the outcome of a call that is held after it ran.

    `is_brief` is for printing, where no pane scrolls to a model call's conversation: that comes first.
    """
    payload, live = Payload(history, entry), hold.values if hold else {}
    args, result = live.get("args", payload.args), live.get("result", payload.result)
    yield rule(styled((title(entry), "bold"), (f"  {place(payload.where)}" if payload.where else "", "dim")))
    if "divergence" in live:
        yield rule("differs from the recording", "bold red")
        yield from (Line(line, hang=4) for line in divergence_lines(live["divergence"]))
        if hold is not None and not live["divergence"]:  # Another call, or none, has no values to compare.
            yield from text_lines(hold.reason.removeprefix("diverged: "), 0)
    elif entry.kind == "model":
        yield from _model_call(history, payload, args, result, is_brief)
    elif entry.kind in CALL_KINDS:
        failure = payload.error and entry.status == "error" and f"{payload.error.type}: {payload.error.message}"
        if (error := failure or (history.has_failed(entry) and error_in(result))) and len(args) > 3:
            yield Line(error[:400], "red")  # In full below, but that may be out of view.
        run = entry.run if entry.kind == "run" else None
        yield from usage_lines(history, run, width, is_brief=True) if run else _arguments(history, entry, args)
        if result is not ABSENT and (result is not None or entry.kind == "tool"):
            yield rule("result", "bold green")
            yield from body_lines(result)
    elif entry.kind == "group":
        if entry.offset < 0:
            yield Line("The calls of one thread or task, which asked a model beside others.", "dim")
        elif entry.states and entry.run is not None:
            yield Line("A subgraph. It began with this state:", "dim")
            yield from body_lines(history.state(entry.run, entry.states.seqs[0]))
    elif entry.kind == "idle":
        yield from _idle(history, payload)
    elif payload.finding is not None:
        yield from _finding(history, payload.finding)
    elif entry.kind == "summary" and entry.run is not None:
        yield from usage_lines(history, entry.run, width, is_brief=True)
    elif entry.kind == "divergence":
        at = "" if payload.first.entry is None else f" (entry {payload.first.entry} of the recording)"
        yield Line(payload.first.message + at, "red")
        yield from (Line(line, hang=4) for line in divergence_lines(payload.field("changes")))
    elif entry.kind == "fault":
        yield from text_lines(entry.name, 0, "red")
    else:
        yield from member_lines({key: value for key, value in payload.contents().items() if key != "error"})
    if result is ABSENT and entry.chunks:
        text, values = payload.streamed()
        yield rule("streaming" if entry.status == "running" else "streamed", "bold cyan")
        yield from text_lines(text, 0)
        yield from member_lines(values)
        yield Line("", is_anchor=entry.status == "running")
    if payload.error is not None and entry.status == "interrupted":
        yield rule("interrupted", "bold cyan")
        yield Line(f"Not a failure: the framework paused or rerouted the run here, with {payload.error.type}.", "dim")
        yield from text_lines(payload.error.message, 0)
    elif payload.error is not None:
        yield rule(entry.status or "error", "bold red", is_anchor=entry.kind == "model")
        yield from text_lines(f"{payload.error.type}: {payload.error.message}", 0, "red")
        yield from (
            text_lines(payload.error.traceback, 0, name="traceback") if "  File " in payload.error.traceback else ()
        )
    elif error := live.get("error"):
        yield rule("error", "bold red", is_anchor=entry.kind == "model")
        yield from text_lines(f"{error['type']}: {error['message']}", 0, "red")
        yield from text_lines(live.get("traceback", ""), 0, name="traceback")


def body_lines(value: Json, indent: int = 0) -> Iterator[Line]:
    parsed = embedded_json(value)
    value = value if parsed is ABSENT else parsed
    if isinstance(value, str) and value:
        return text_lines(value, indent)
    return member_lines(value, indent) if is_object(value) and value else value_lines("", value, indent)


def _arguments(history: History, entry: Entry, args: dict[str, Json]) -> Iterator[Line]:
    run = entry.run
    state = history.state(run, moment_seen(run, entry, entry.seq)) if run and entry.kind == "step" else ABSENT
    shown_elsewhere = [name for name, value in args.items() if len(preview(value)) > 60 and same(value, state)]
    yield from (Line("the state", "dim", label=name) for name in shown_elsewhere)
    yield from member_lines({name: value for name, value in args.items() if name not in shown_elsewhere})


def _finding(history: History, finding: Finding) -> Iterator[Line]:
    yield Line(finding.message, SEVERITY_MARKS[finding.severity][1].removeprefix("bold "))
    yield Line(ADVICE[finding.code], "dim")
    yield rule("evidence")
    evidence = [entry for seq in finding.evidence if (entry := history.entry(seq))]
    for entry in evidence:
        yield Line(styled((f"{entry.seq} ", "dim"), summary(history, entry, 160)), hang=4)
    # The output in question, in full: the first reply for a fault of a reply, else the last result.
    outputs = [Payload(history, entry) for entry in evidence if entry.kind in ("model", "tool")]
    shown = outputs[0 if finding.code in ("parse-error", "invalid-output") else -1] if outputs else None
    if shown is not None and shown.result is not ABSENT and finding.code not in _OF_A_PROMPT:
        yield rule(f"output of {shown.entry.seq}")
        is_reply = shown.entry.kind == "model"
        for message in read_reply(shown.result) if is_reply else ():
            yield from _message(message, {})
        yield from () if is_reply else body_lines(shown.result)


def _idle(history: History, payload: Payload) -> Iterator[Line]:
    hold = payload.first.hold
    if hold.prompt is not None:
        yield from body_lines(history.store.resolve(hold.prompt))
    yield rule("accepts", "bold cyan")
    for name, schema in history.store.resolve(hold.accepts).items():
        yield Line(styled((name, "bold"), ("" if schema is None else f"  {signature(schema)}", "dim")))
    if payload.last is not None:
        yield rule("answer", "bold green")
        yield from value_lines(payload.last.event or payload.last.how, payload.result)


def _model_call(
    history: History, payload: Payload, args: dict[str, Json], result: Json, is_brief: bool
) -> Iterator[Line]:
    entry = payload.entry
    whole = whole_request(history, entry, args)
    request = read_request(whole.args)
    previous = whole.previous or continued_call(history, entry, request.prompt)
    if not is_brief:
        yield from member_lines(request.parameters)
        yield from _offered(request.tools, is_brief=False)

    earlier = prompt_of(history, previous) if previous else []
    seen = shared_start(earlier, request.prompt)
    # A system prompt may change at every call, while the rest goes on as it was.
    kept = shared_start(earlier[seen + 1 :], request.prompt[seen + 1 :])
    again = len(earlier) if kept == len(earlier) - seen - 1 > 0 else -1
    tool_names: dict[str | None, str] = {}
    if request.prompt:
        yield rule(f"prompt · {units.plural(len(request.prompt), 'message')}", is_anchor=not seen)
    asked = _first_after_system(request.prompt) if previous is None else 0
    yield from (Line(styled((note, "yellow"))) for note in whole.notes)
    yield from _resent.lines(request.prompt[:seen], tool_names)
    for index, raw in enumerate(request.prompt[seen:], seen):
        if index == seen and previous is not None:
            word = "new" if seen == len(earlier) else "different"
            yield rule(f"{word} since call {previous.seq}", "bold yellow", is_anchor=True)
        elif index == asked > 0:
            yield rule("after the system prompt", "dim", is_anchor=True)
        elif index == again and previous is not None:
            yield rule(f"new since call {previous.seq}", "bold yellow", is_anchor=True)
        yield from _message(read_message(raw), tool_names, f"[{index}]", dim=seen < index < again)

    if (samples := Samples(history, entry)).tallies:
        yield rule("samples", "bold magenta", is_anchor=True)
        yield from (Line(line, hang=6) for line in tally_lines(samples))
    if entry.retry_of is not None and (first := Payload(history, entry.retry_of).result) is not ABSENT:
        yield rule(f"reply before the retry ({entry.retry_of.seq})", "bold magenta", is_anchor=True)
        for message in read_reply(first):
            yield from _message(message, tool_names)
    if result is not ABSENT:
        yield rule(styled(("reply", "bold cyan"), (_reply_facts(payload, result), "dim")), is_anchor=not request.prompt)
        for message in read_reply(result):
            yield from _message(message, tool_names)
        if not (isinstance(result, str) or is_brief):
            yield rule("raw response")
            yield from body_lines(without_nulls(result))
    if is_brief:
        yield from _offered(request.tools, is_brief=True)
        yield from (rule("parameters"), *member_lines(request.parameters)) if request.parameters else ()
        yield Line(f"`show {entry.seq} all` adds the tools' schemas and the raw response", "dim")


def _offered(tools: list[Json], *, is_brief: bool) -> Iterator[Line]:
    if tools:
        yield rule(f"{units.plural(len(tools), 'tool')} offered")
    for name, description, schema in map(read_tool, tools):
        head = styled((name, "bold"), (f"  {signature(schema)}" if schema else "", "dim"))
        if is_brief:
            yield Line(styled(head, f"  {cut(' '.join(description.split()), (), 100)}" if description else ""))
        else:
            yield Line(head)
            yield from text_lines(description, 2) if description else ()
            yield from value_lines("schema", schema, 2) if schema else ()


def _first_after_system(prompt: list[Json]) -> int:
    """Where a first call opens, if its system prompt would fill the pane. Otherwise 0."""
    system = list(itertools.takewhile(lambda message: message.role == "system", map(read_message, prompt)))
    return len(system) if sum(len(message.text) for message in system) > _LONG_SYSTEM_PROMPT else 0


class _ResentMessages:
    """Keeps the lines of the last prompt shown. The next one, at a key or a streamed chunk, mostly repeats it."""

    def __init__(self) -> None:
        self._messages: list[Json] = []
        self._made: list[tuple[list[Line], dict[str | None, str]]] = []
        """For each message, its lines and the tool calls that it names."""

    def lines(self, messages: list[Json], tool_names: dict[str | None, str]) -> list[Line]:
        made = self._made[: common_ends(self._messages, messages)[0]]
        for _, named in made:
            tool_names.update(named)
        for index in range(len(made), len(messages)):
            named = {}
            lines = _message(read_message(messages[index]), ChainMap(named, tool_names), f"[{index}]", dim=True)
            made.append((list(lines), named))
            tool_names.update(named)
        self._messages, self._made = messages, made
        return list(itertools.chain.from_iterable(lines for lines, _ in made))


_resent = _ResentMessages()


def _reply_facts(payload: Payload, result: Json) -> str:
    usage = payload.usage or read_usage(result)
    facts = [finish_reason(result)]
    if usage is not None:
        counts = (("in", usage.input_tokens), ("out", usage.output_tokens))
        facts += [*(f"{number} {word}" for word, number in counts if number is not None), usage.model]
    return "".join(f" · {fact}" for fact in facts if fact)


def _message(
    message: Message, tool_names: MutableMapping[str | None, str], number: str = "", *, dim: bool = False
) -> Iterator[Line]:
    yield Line(styled((message.role, ROLE_STYLES.get(message.role, "bold")), (f" {number}", "dim")))
    for part in message.parts:
        if part.kind == "text":
            yield from [Line(part.name, "magenta", 2)] if part.name else []
            yield from text_lines(part.value, 2, "dim" if dim else "")
        elif part.kind == "reasoning":
            yield Line("reasoning", "magenta", 2)
            yield from text_lines(part.value, 4, "dim italic")
        elif part.kind == "other":
            yield from body_lines(part.value, 2)
        else:
            if part.kind == "call" and part.call_id:  # Its result knows only that id.
                tool_names[part.call_id] = part.name
            name = tool_names.get(part.call_id, part.name)
            yield Line(styled(("→ " if part.kind == "call" else "← ", "dim"), (name, "bold")), indent=2)
            yield from body_lines(part.value, 4)
