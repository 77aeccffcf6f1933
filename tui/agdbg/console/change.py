"""Changing what a held call gets, gives or does."""

import functools

from agdbg.console.completers import paths
from agdbg.console.debugger import Debugger, Need
from agdbg.console.editing import REQUEST, Editing
from agdbg.console.registry import Reply, allows, command
from agdbg.console.reload import agrees_to_old_code
from agdbg.console.sampling import take_samples
from agdbg.model.request_texts import is_long_text
from agdbg.text.changes import marked_change
from agdbg.text.safe import styled
from agent_hook.errors import Refused
from agent_hook.protocol.changes import changes
from agent_hook.protocol.commands import Entered, Raise, Retry, Return, Set
from agent_hook.protocol.events import Hold
from agent_hook.protocol.paths import format_path, lookup, parse_path, split_path
from agent_hook.protocol.values import ABSENT, Path, is_whole, untyped

_ROOTS = ("args", "result", "state", "locals")
_MOST_CHANGES_ECHOED = 10


async def _set(debugger: Debugger, hold: Hold, path: Path, value: str, base: Entered | None = None) -> Reply:
    ack = await debugger.source.request(Set(hold.id, list(path), Entered(value), base))
    made = list(changes(ack.data.get("before", ABSENT), ack.data.get("after", ABSENT), path))[:_MOST_CHANGES_ECHOED]
    lines = [styled(f"set {format_path(change.path)}  ", marked_change(change)) for change in made]
    nothing = f"{format_path(path)} is unchanged" if is_whole(ack.data.get("after")) else f"set {format_path(path)}"
    return Reply([*(lines or [styled(nothing)]), *Reply.of_ack(ack).lines[1:]], ack.data)


def _editable(path: Path) -> Path:
    if path[0] not in _ROOTS:
        raise Refused(f"the path must start with args, result, state or locals, such as args.{format_path(path)}")
    return path


def _set_needs(debugger: Debugger, text: str) -> Need:
    """A bare name may be an argument or a key of the state, which only the history has."""
    return Need.STATUS if split_path(text)[0][0] in _ROOTS else Need.HISTORY


@command(
    "change",
    "set PATH JSON",
    applies=allows("set args", "set result", "set state", "set locals"),
    complete=paths(_ROOTS),
    needs=_set_needs,
)
async def set_(debugger: Debugger, text: str) -> Reply:
    """Change one value of the held call's args or result, or of the state."""
    path, value = split_path(text)
    value = value.removeprefix("=").strip()
    if not value:
        raise Refused(f"set {format_path(path)} needs a value; `edit {format_path(path)}` opens an editor")
    hold = debugger.require_hold()
    is_argument = path[0] not in _ROOTS and lookup(hold.values, ("args", path[0])) is not ABSENT
    is_ambiguous = is_argument and lookup(debugger.scope().get("state"), path[:1]) is not ABSENT
    return await _set(debugger, hold, ("args", *path) if is_argument and not is_ambiguous else _editable(path), value)


def _can_edit(debugger: Debugger) -> bool:
    is_at_line = debugger.hold is not None and debugger.hold.subject == "line"
    return is_at_line or (allows("set args", "set result", "set state")(debugger) and not allows("send")(debugger))


def _edited_path(hold: Hold, text: str) -> Path:
    default = next((root for root in ("result", "args") if f"set {root}" in hold.allows), "state")
    default = "locals" if hold.subject == "line" else default
    return ("args",) if text == REQUEST else _editable(parse_path(text or default))


def _edit_needs(debugger: Debugger, text: str) -> Need:
    hold = debugger.hold
    return Need.STATUS if hold is None or _edited_path(hold, text)[0] in hold.values else Need.HISTORY


@command(
    "change", "edit [PATH]", alias="e", key="e", applies=_can_edit, complete=paths(_ROOTS), asks=True, needs=_edit_needs
)
async def edit(debugger: Debugger, text: str) -> Reply:
    """Open the held call's arguments or result, or any PATH, in an editor. Long text opens as text. Before a model
    call, or with `edit request`, the request opens as its list of messages."""
    hold = debugger.require_hold()
    debugger.look_at(None)
    path = _edited_path(hold, text)
    if f"set {path[0]}" not in hold.allows:  # The agent has the reason.
        return await _set(debugger, hold, path, "null")
    editing = Editing(debugger, hold, functools.partial(_set, debugger, hold))
    if hold.subject == "model" and path == ("args",) and text != "args" and editing.request().rows:
        return await editing.messages()
    value = untyped(lookup(debugger.scope().get(str(path[0]), ABSENT), path[1:]))
    if value is ABSENT:
        raise Refused(f"there is no {format_path(path)} to edit; `set` can add it")
    await editing.value(path, value, as_text=is_long_text(value))
    return editing.reply


async def _release(debugger: Debugger, hold: Hold, request: Return | Raise | Retry) -> Reply:
    ack = await debugger.source.request(request)
    debugger.released(hold)
    return Reply.of_ack(ack)


@command("change", "return JSON", applies=allows("return"), needs=Need.STATUS)
async def return_(debugger: Debugger, text: str) -> Reply:
    """Skip the call, or replace its result or error, with this result."""
    hold = debugger.require_hold()
    return await _release(debugger, hold, Return(hold.id, Entered(text)))


@command("change", "raise TEXT", applies=allows("raise"), needs=Need.STATUS)
async def raise_(debugger: Debugger, text: str) -> Reply:
    """Make the call fail. `raise TimeoutError: slow` names the exception's type."""
    hold = debugger.require_hold()
    return await _release(debugger, hold, Raise(hold.id, text))


def _retry_needs(debugger: Debugger, text: str) -> Need:
    return Need.HISTORY if text else Need.STATUS


@command("change", "retry [N [MODEL...]]", key="R", applies=allows("retry"), asks=True, needs=_retry_needs)
async def retry(debugger: Debugger, text: str) -> Reply:
    """Run the call again, with its arguments as they now are. At a model call, `retry 10` stays held, asks ten
    times, of each MODEL if any is named, and counts the replies by what they do."""
    hold = debugger.require_hold()
    if text:
        return (
            await take_samples(debugger, text) if await agrees_to_old_code(debugger) else Reply.of("nothing was sent")
        )
    if "retry" in hold.allows and not await agrees_to_old_code(debugger):
        return Reply.of("nothing was retried")
    return await _release(debugger, hold, Retry(hold.id))
