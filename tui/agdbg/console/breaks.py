"""Setting, listing and deleting breakpoints."""

import dataclasses
import functools
from collections.abc import Iterable

import anyio.to_thread
from msgspec import to_builtins

from agdbg.console.completers import known_names, paths
from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import Reply, command, is_live, whole_number
from agdbg.text import units
from agdbg.text.safe import styled
from agent_hook.control import then
from agent_hook.control.breakpoints import KINDS, Breakpoint, parse_breakpoint, parse_new_breakpoint
from agent_hook.control.expressions import NAMES
from agent_hook.findings.codes import ADVICE
from agent_hook.protocol.commands import Ack, Break, BreakpointStatus, Delete
from agent_hook.storage.line_reach import await_reach


def armed(debugger: Debugger) -> list[BreakpointStatus]:
    if debugger.launch is not None and not is_live(debugger):
        with debugger.launch.planned_control() as control:
            return control.status().breakpoints
    return debugger.current.status.breakpoints if debugger.current else []


def armed_on(breakpoints: Iterable[BreakpointStatus], kind: str, name: str) -> list[Breakpoint]:
    """The breakpoints that name this tool, model or state."""
    parsed = (parsed_breakpoint(each.id, each.spec) for each in breakpoints)
    return [each for each in parsed if each.kind == kind and each.matches_name(name)]


@functools.lru_cache(maxsize=256)
def parsed_breakpoint(breakpoint_id: int, spec: str) -> Breakpoint:
    return dataclasses.replace(parse_breakpoint(spec), id=breakpoint_id)


def toggle_line(debugger: Debugger, kind: str, name: str) -> str:
    """The console line that sets a breakpoint on this name, or deletes the ones it has."""
    on_name = (each for each in armed_on(armed(debugger), kind, name) if each.glob == name)
    existing = [each for each in on_name if each.aborts or not each.commands]  # A key must not undo a kept edit.
    if existing:
        return "delete " + " ".join(str(each.id) for each in existing)
    return f"break {kind} {quoted_name(name)}"


def quoted_name(name: str) -> str:
    return name if name.split() == [name] and name not in ("after", "before", "if") else repr(name)


async def _change(debugger: Debugger, request: Break | Delete) -> Ack:
    if debugger.launch is None or is_live(debugger):
        return await debugger.source.request(request)
    with debugger.launch.planned_control() as control:  # For the next process, such as after `restart`.
        if isinstance(request, Delete):
            control.delete_breakpoint(request.breakpoint)
            return Ack(message="deleted")
        added = control.add_breakpoint(request.spec)
    warning = await anyio.to_thread.run_sync(await_reach, debugger.launch.folder, added.id) if added.place else None
    return Ack(message=f"breakpoint {added.id}: {added.spec}", warning=warning, data={"id": added.id})


def _complete_break(debugger: Debugger, words: list[str], typing: str) -> Iterable[str]:
    if "then" in words[1:]:
        if words[-1] == "then" or words[-1].endswith(";"):
            return then.WORDS
        return paths(("args", "result", "state"))(debugger, [], typing) if words[-1] in ("set", "replace") else ()
    if "if" in words:
        return paths(NAMES)(debugger, words, typing)
    if not words:
        return [kind for kind in KINDS if kind != "watch"]
    if words == ["finding"]:
        return ADVICE
    return known_names(debugger, words[0]) if len(words) == 1 else ["after", "if", "then"]


@command("break", "break SPEC", alias="b", applies=is_live, complete=_complete_break, needs=Need.STATUS)
async def break_(debugger: Debugger, text: str) -> Reply:
    """Hold at `tool|model|state [GLOB] [after] [if EXPR]`, `line FILE:LINE [if EXPR]`, `error [TYPE]`, `interrupt`,
    `finding [CODE]` or `if EXPR`. Add `then COMMAND[; COMMAND]…` to run those at each hit:
    `then set args.temperature 0; continue`."""
    parsed = parse_new_breakpoint(text)
    holds_after = parsed.commands and parsed.commands[-1].word in then.EDITS
    note = [styled(("  it holds after that; end with `; continue` to go on", "dim"))] if holds_after else []
    return Reply.of_ack(await _change(debugger, Break(parsed.spec)), *note)


@command("break", "watch PATH", applies=is_live, complete=paths(["state"]), needs=Need.STATUS)
async def watch(debugger: Debugger, text: str) -> Reply:
    """Hold when the value at a path of the state changes."""
    return Reply.of_ack(await _change(debugger, Break(f"watch {text}")))


def _notes_on(listed: BreakpointStatus) -> str:
    return units.plural(listed.hits, "hit") + (f", until run {listed.run} ends" if listed.run else "")


@command("break", "breaks", needs=Need.STATUS)
async def breaks(debugger: Debugger, text: str) -> Reply:
    """List the breakpoints."""
    listed = armed(debugger)
    lines = [styled((f"{each.id:>3}  ", "bold"), each.spec, (f"  {_notes_on(each)}", "dim")) for each in listed]
    return Reply(lines or [styled("no breakpoints")], [{"hits": 0} | each for each in to_builtins(listed)])


@command(
    "break",
    "delete ID...|all",
    applies=armed,
    complete=lambda each, *_: [*(str(b.id) for b in armed(each)), "all"],
    needs=Need.STATUS,
)
async def delete(debugger: Debugger, text: str) -> Reply:
    """Delete breakpoints."""
    ids = [None] if text == "all" else [whole_number(word, "a breakpoint's id") for word in text.split()]
    return Reply([styled((await _change(debugger, Delete(each))).message) for each in ids])
