"""Going into the program's own code, and looking around in it."""

from msgspec import convert

from agdbg.console.debugger import Debugger, Need
from agdbg.console.move import resume
from agdbg.console.registry import Reply, allows, command, whole_number
from agdbg.sources.source import Source
from agdbg.text.code import frame_line
from agdbg.text.document import highlight
from agdbg.text.safe import styled
from agdbg.text.values import preview, value_reply
from agent_hook.protocol.commands import Ack, Listing, Locals, Py, ShowSource
from agent_hook.protocol.events import Hold
from agent_hook.protocol.values import children


def is_in_code(debugger: Debugger) -> bool:
    return debugger.hold is not None and "stack" in debugger.hold.values


@command("move", "into", alias="i", key="i", applies=allows("into"), needs=Need.STATUS)
async def into(debugger: Debugger, text: str) -> Reply:
    """Go to the first line of the held call's own code. There, step, next and finish go by lines."""
    return await resume(debugger, "into")


async def read_frame(debugger: Debugger, up: int = 0) -> tuple[Hold, Ack]:
    """The hold as it is once its frames are among its values."""
    hold = debugger.require_hold()
    ack = await debugger.source.request(Locals(hold.id, up))
    return debugger.require_hold(), ack


async def read_listing(source: Source, hold: Hold) -> Listing:
    return convert((await source.request(ShowSource(hold.id))).data, Listing)


@command("look", "locals", applies=is_in_code, needs=Need.STATUS)
async def locals_(debugger: Debugger, text: str) -> Reply:
    """List the variables of the selected frame."""
    values = (await read_frame(debugger))[0].values
    variables = [(str(name), value) for name, value in children(values["locals"])]
    width = max((len(name) for name, _ in variables), default=0)
    lines = [styled((f"  {name:<{width}}  ", "blue"), highlight(preview(value, 100))) for name, value in variables]
    heading = frame_line(values["stack"][values["frame"]])
    return Reply([heading, *(lines or [styled(("  no variables", "dim"))])], values["locals"])


async def _move(debugger: Debugger, text: str, direction: int) -> Reply:
    hold, ack = await read_frame(debugger, direction * whole_number(text or "1", "a count of frames"))
    frame = hold.values["stack"][hold.values["frame"]]
    return Reply([styled(frame_line(frame), "  ", highlight(ack.message, "python"))], frame)


@command("look", "up [N]", key="<", applies=is_in_code, needs=Need.STATUS)
async def up(debugger: Debugger, text: str) -> Reply:
    """Select the frame that called this one."""
    return await _move(debugger, text, 1)


@command("look", "down [N]", key=">", applies=is_in_code, needs=Need.STATUS)
async def down(debugger: Debugger, text: str) -> Reply:
    """Select the frame that this one called."""
    return await _move(debugger, text, -1)


@command("change", "py CODE", applies=is_in_code, needs=Need.STATUS)
async def py(debugger: Debugger, text: str) -> Reply:
    """Run Python in the selected frame, on the held thread."""
    ack = await debugger.source.request(Py(debugger.require_hold().id, text))
    result = ack.data.get("result")
    lines = [styled((ack.message, "dim"))] if ack.message else []
    return Reply(lines + value_reply(result) if "result" in ack.data else lines or [styled(("done", "dim"))], result)
