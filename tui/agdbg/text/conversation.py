"""The turns of a conversation as blocks of lines, most of which fold."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from rich.text import Text

from agdbg.model.agents import agent_at, model_calls_in
from agdbg.model.entries import Entry
from agdbg.model.history import History
from agdbg.model.payloads import Payload
from agdbg.model.plumbing import is_wrapper
from agdbg.model.turns import Said, said_in
from agdbg.text import units
from agdbg.text.details import ROLE_STYLES, body_lines
from agdbg.text.document import Line
from agdbg.text.markdown import markdown_lines
from agdbg.text.names import agent_name, cut
from agdbg.text.safe import styled
from agdbg.text.values import embedded_json, preview, preview_arguments
from agent_hook.findings.tools import error_in
from agent_hook.protocol.conversation import read_message
from agent_hook.protocol.values import ABSENT, Json

_LONGEST_ARGUMENTS = 1000


@dataclass
class Block:
    lines: list[Line]
    """Those that always show."""
    inside: Callable[[], Iterable[Line]] | None = None
    """What unfolding adds."""
    agent: Entry | None = None
    """The sub-agent that it leads to."""


def _line(text: Text, width: int) -> list[Line]:
    text.truncate(max(8, width - 3), overflow="ellipsis")
    return [Line(text, indent=2)]


def agent_block(history: History, agent: Entry, width: int) -> list[Block]:
    name = styled(("⊞ ", "blue"), (agent_name(history, agent, width - 8), "bold"))
    return [Block(_line(name, width), agent=agent)]


def turn_blocks(
    history: History, before: Entry | None, call: Entry, following: Entry | None, width: int
) -> list[Block]:
    everything, blocks, role = said_in(history, before, call, following), [], ""
    signatures = [_arguments(said) for said in everything if said.part.kind == "call"]
    for said in everything:
        if said.role == "system" or said.role == "developer":
            role = said.role
            blocks.append(_collapsed(styled((role, ROLE_STYLES["system"])), said.part.value, width))
            continue
        if said.role != role and said.part.kind != "result":
            role = said.role
            blocks.append(Block([Line(""), Line(styled((role, ROLE_STYLES.get(role, "bold")), _source(call, role)))]))
        if said.part.kind == "text":
            blocks.append(Block(markdown_lines(said.part.value, width, 2)))
        elif said.part.kind == "call":
            blocks.append(_tool_call(history, said, signatures, width))
        else:
            word = {"result": f"← {said.part.name}", "other": "attachment"}.get(said.part.kind, said.part.kind)
            blocks.append(_collapsed(styled((word, "magenta")), said.part.value, width))
    if (error := Payload(history, call).error) is not None:
        blocks.append(Block([Line(f"✗ {call.name}: {error.type}: {error.message[:2000]}", "red")]))
    elif call.status == "running":
        blocks.append(Block([Line(f"… {call.name} has not finished its reply", "dim")]))
    return blocks


def _source(call: Entry, role: str) -> tuple[str, str]:
    """After a handoff the speaker is another, whom the step names."""
    step = call.parent.name if call.parent and call.parent.kind == "step" and not is_wrapper(call.parent.name) else ""
    return f"  {step}".rstrip() * (role == "assistant"), "dim"


def _collapsed(title: Text, value: Json, width: int) -> Block:
    if not isinstance(value, str):
        return Block(_line(styled(title, (f"  {preview(value, width)}", "dim")), width), lambda: body_lines(value, 4))
    size, start = units.plural(value.count("\n") + 1, "line"), " ".join(value[: 2 * width].split())
    return Block(_line(styled(title, (f"  {size} · {start}", "dim")), width), lambda: markdown_lines(value, width, 4))


def _arguments(said: Said) -> str:
    parsed = embedded_json(said.part.value)
    args = said.part.value if parsed is ABSENT else parsed
    return preview_arguments(args, _LONGEST_ARGUMENTS) if isinstance(args, dict) else preview(args, _LONGEST_ARGUMENTS)


def _tool_call(history: History, said: Said, signatures: list[str], width: int) -> Block:
    part, result, call = said.part, said.result, said.tool_call
    value = ABSENT if result is None else result.value
    if isinstance(value, list) and (parts := read_message({"role": "user", "content": value}).parts):
        value = "\n".join(each.value for each in parts) if all(each.kind == "text" for each in parts) else value
    has_failed = result is not None and (result.is_error or error_in(value) is not None)
    mark = ("…", "blue") if result is None else ("✗", "red") if has_failed else ("✓", "green")
    agent = agent_at(call) if call is not None and next(model_calls_in(call), None) else None
    room = width - len(part.name) - 12
    given = cut(_arguments(said), signatures, max(12, room * 3 // 5))
    outcome = " ".join(value[: 2 * width].split()) if isinstance(value, str) else preview(value, width)
    title = styled(
        mark,
        (" ⊞" * bool(agent), "blue"),
        (f" {part.name}", "bold"),
        (f"({given})", "dim"),
        ("  no result" if result is None else f" → {outcome}", "red" if has_failed else "dim italic"),
    )

    def inside() -> Iterator[Line]:
        yield from body_lines(part.value, 4)
        if result is not None:
            yield Line("result", "bold red" if has_failed else "bold green", 4)
            yield from body_lines(value, 6)

    return Block(_line(title, width), inside, agent)
