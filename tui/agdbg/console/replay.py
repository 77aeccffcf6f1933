"""At a replay's divergence: `take` and `live`. And `fork`, which starts one."""

from pathlib import Path

from agdbg.console.debugger import Debugger, Need
from agdbg.console.move import resume
from agdbg.console.program import can_start_again, start_again
from agdbg.console.registry import Reply, allows, command, whole_number
from agdbg.console.threads import fork_saved_thread, saved_step
from agdbg.launch.environment import runs_javascript
from agdbg.launch.system import system
from agdbg.text.safe import styled
from agent_hook.errors import Refused
from agent_hook.protocol.events import Header
from agent_hook.protocol.starting import imported_by
from agent_hook.replay import preflight
from agent_hook.replay.recording import Recording
from agent_hook.storage.replay_settings import Settings, read_settings


@command("move", "take", key="T", applies=allows("take"), needs=Need.STATUS)
async def take(debugger: Debugger, text: str) -> Reply:
    """At a divergence, go on with the recorded answer anyway."""
    return await resume(debugger, "take")


@command("move", "live", key="L", applies=allows("live"), needs=Need.STATUS)
async def live(debugger: Debugger, text: str) -> Reply:
    """At a divergence, leave the recording: models and tools really run from here."""
    return await resume(debugger, "live")


def _can_fork(debugger: Debugger) -> bool:
    is_at_call = debugger.cursor is not None and debugger.cursor.kind in ("step", "model", "tool", "enter", "idle")
    return is_at_call and bool(debugger.source.pid)


@command("move", "fork [SEQ]", key="F", applies=_can_fork, asks=True, needs=Need.HISTORY)
async def fork(debugger: Debugger, text: str) -> Reply:
    """Run the program again from its recording as far as the cursor's call, and hold there to go on live."""
    source, header = debugger.source, debugger.source.history.header
    if not text and (debugger.cursor is None or debugger.cursor.kind == "run"):
        raise Refused("put the cursor on a past call first, or name it: fork SEQ")
    if source.file is None or header is None:
        raise Refused("this process has no recording on this machine")
    if source.status.cannot_hold or (header.argv and runs_javascript(header.argv)):
        raise Refused("a JavaScript program cannot be replayed, so a fork would really make every call again")
    seq = whole_number(text, "a moment") if text else debugger.cursor.seq if debugger.cursor else 0
    if (step := saved_step(source, seq)) is not None:
        return await fork_saved_thread(debugger, step)
    recording = Recording(source.file)
    settings = Settings(file=str(source.file.absolute()), live_from=preflight.fork_point(recording, seq))
    if source.launch and (replayed := read_settings(Path(source.launch))):
        settings.ignore, settings.mask, settings.allow = replayed.ignore, replayed.mask, replayed.allow
    # The question below names these tools, and so does the printed command.
    settings.live_tools = sorted({tool.name for tool in preflight.unskippable_tools(settings, recording)})
    effects = list(preflight.what_really_runs(settings, recording))
    if not can_start_again(debugger) or debugger.launch is None or source.launch != str(debugger.launch.folder):
        line = shell_command(header, settings)
        return Reply([*map(styled, effects), styled("To fork there, run:"), styled((line, "bold"))], {"command": line})
    if not await debugger.frontend.confirm(" ".join([f"The program starts again and replays up to {seq}.", *effects])):
        return Reply.of("nothing was forked")
    await start_again(debugger, settings)
    return Reply([*map(styled, effects), styled(f"forking at {seq}")])


def shell_command(header: Header, settings: Settings) -> str:
    python, *arguments = header.argv or ["python", "PROGRAM"]
    program = (
        ["--", python, *arguments]
        if arguments[:1] != ["-m"] and (not arguments or arguments[0].startswith("-"))
        else arguments
    )
    program = arguments[2:] if imported_by(header.argv) else program
    live_from = [] if settings.live_from is None else ["--live-from", str(settings.live_from)]
    words = ["agdbg", "run", "--replay", settings.file, *live_from, *settings.options(), *program]
    to_its_folder = f"cd {system.command_line([header.cwd])} && " if header.cwd != str(Path.cwd()) else ""
    return to_its_folder + system.command_line(words)
