"""`keep`: makes a breakpoint that does to later requests what the user did to the held one."""

import difflib
import json
from collections.abc import Iterator

from agdbg.console.breaks import armed, quoted_name
from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import Reply, command
from agdbg.console.sampling import held_model_call, is_at_model
from agdbg.model.entries import Entry
from agdbg.model.payloads import Payload
from agdbg.model.samples import attempts
from agdbg.text.safe import styled
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Break, Delete
from agent_hook.protocol.conversation import read_message
from agent_hook.protocol.paths import format_path, parse_path, replace_at
from agent_hook.protocol.replacing import identity, replacements
from agent_hook.protocol.values import ABSENT, Json, Path, is_object, same, untyped

_LONGEST_ECHO = 200


def _edits_to_keep(debugger: Debugger, call: Entry) -> list[Payload]:
    """The user's own changes to the request, since the last that a breakpoint already repeats."""
    history = debugger.source.history
    done = [
        Payload(history, each)
        for attempt in attempts(call)
        for each in attempt.children
        if each.kind == "intervention" and each.name == "set"
    ]
    done = [each for each in done if each.first.subject.startswith("args") and each.first.breakpoint is None]
    repeating = {each.spec for each in armed(debugger) if each.spec.startswith("model ") and " then " in each.spec}
    for entry in reversed(history.entries) if done else ():
        if entry.seq < done[0].entry.seq:
            break
        if entry.kind == "intervention" and Payload(history, entry).first.subject in repeating:
            return [each for each in done if each.entry.seq > entry.seq]
    return done


def _can_keep(debugger: Debugger) -> bool:
    entry = debugger.source.entry_of(debugger.hold) if debugger.hold and is_at_model(debugger) else None
    return entry is not None and bool(_edits_to_keep(debugger, entry))


def commands_for(before: Json, after: Json, path: Path) -> Iterator[str]:
    """Text and lists are changed only where they still have what was edited, so a conversation can go on growing."""
    if same(before, after):
        return
    if after is ABSENT:
        raise Refused(f"taking {format_path(path)} out cannot be kept; set it to null instead")
    if is_object(before) and is_object(after):
        for key in {**before, **after}:
            yield from commands_for(before.get(key, ABSENT), after.get(key, ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list):
        yield from _commands_for_list(list(before), after, path)
    elif isinstance(before, str) and isinstance(after, str):
        yield from _replace_commands(before, after, path)
    else:
        yield f"set {format_path(path)} {json.dumps(after, ensure_ascii=False)}"


def _commands_for_list(before: list[Json], after: list[Json], path: Path) -> Iterator[str]:
    matcher = difflib.SequenceMatcher(None, [*map(identity, before)], [*map(identity, after)], autojunk=False)
    for _, old_start, old_end, start, end in matcher.get_opcodes():
        others = iter(after[start:end])
        # An edited message is the next one here with the same keys and role.
        # Beside one that was added or dropped, only its text may differ.
        for at in range(old_start, old_end):
            edited = next((each for each in others if _shape(each) == _shape(before[at])), ABSENT)
            if edited is ABSENT:
                break
            commands = list(commands_for(before[at], edited, (*path, at)))
            if old_end - old_start == end - start or all(each.startswith("replace ") for each in commands):
                yield from commands
                before[at] = edited
    yield from _replace_commands(before, after, path)


def _shape(item: Json) -> list[Json]:
    return [sorted(item), item.get("role") or item.get("type")] if isinstance(item, dict) else [type(item).__name__]


def _in_short(item: Json) -> Json:
    """A message that is only looked for needs no more than its role and its text."""
    message = read_message(item)
    short = {"role": message.role, "content": message.text}
    return short if identity(short) == identity(item) else item


def _replace_commands(before: Json, after: Json, path: Path) -> Iterator[str]:
    for old, new in replacements(before, after):
        if isinstance(old, list):
            old, new = list(map(_in_short, old)), [_in_short(each) if each in old else each for each in new]
        yield f"replace {format_path(path)} {json.dumps(old, ensure_ascii=False)} {json.dumps(new, ensure_ascii=False)}"


@command("change", "keep [always]", key="K", applies=_can_keep, complete=lambda *_: ["always"], needs=Need.HISTORY)
async def keep(debugger: Debugger, text: str) -> Reply:
    """Keep your edits of the held request for the rest of this run, or `always`, until you `delete` the breakpoint."""
    if text not in ("", "always"):
        raise Refused("usage: keep [always]")
    hold, entry = held_model_call(debugger, "`keep`")
    before = after = untyped(hold.values.get("args"))
    for edit in reversed(_edits_to_keep(debugger, entry)):
        before = replace_at(before, parse_path(edit.first.subject)[1:], untyped(edit.field("before")), ("args",))
    start, commands = f"model {quoted_name(hold.name)} then ", list(commands_for(before, after, ("args",)))
    replaced = [each for each in armed(debugger) if text and each.run and each.spec.startswith(start)]
    specs = [each.spec for each in replaced] + [f"{start}{'; '.join(commands)}; continue"] * bool(commands)
    if not specs:
        raise Refused("this request has no edit that is not kept already; `edit` opens it")
    acks = [await debugger.source.request(Break(spec, run_of=None if text else hold.id)) for spec in specs]
    for each in replaced:
        await debugger.source.request(Delete(each.id))
    ids = ", ".join(str(ack.data["id"]) for ack in acks)
    lasts = "until you `delete` it" if text else "until this run ends (`keep always` lasts)"
    head = styled(f"kept as breakpoint {ids}, for each request to {hold.name} {lasts}")
    cut = (each if len(each) <= _LONGEST_ECHO else f"{each[:_LONGEST_ECHO]}…" for each in commands)
    return Reply([head, *(styled((f"  {each}", "dim")) for each in cut)], acks[-1].data)
