"""Pausing, stepping and going on."""

import time

import anyio
from msgspec import to_builtins

from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import Reply, allows, command, is_live, whole_number
from agdbg.model.payloads import Payload
from agdbg.sources.source import Source
from agdbg.text.safe import styled
from agdbg.text.summaries import hold_lines
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Abort, Detach, Pause, Resume, Unpause

_EXIT_SECONDS = 1
_A_LINE_SECONDS = 0.5


def _can_pause(debugger: Debugger) -> bool:
    can_hold = is_live(debugger) and not debugger.source.status.cannot_hold
    return can_hold and not debugger.source.status.paused and not allows("continue")(debugger)


def _can_continue(debugger: Debugger) -> bool:
    return allows("continue")(debugger) or (is_live(debugger) and debugger.source.status.paused)


@command("move", "pause", key="p", applies=_can_pause, needs=Need.STATUS)
async def pause(debugger: Debugger, text: str) -> Reply:
    """Hold every branch at its next stop point."""
    return Reply.of_ack(await debugger.source.request(Pause()))


@command(
    "move", "continue [all]", alias="c", key="c", applies=_can_continue, complete=lambda *_: ["all"], needs=Need.STATUS
)
async def continue_(debugger: Debugger, text: str) -> Reply:
    """Release the selected hold, or all of them, and end the pause."""
    if text not in ("", "all"):
        raise Refused("continue takes nothing or `all`; `select ID` picks a hold")
    if debugger.source.status.paused and not (text or debugger.selection.chosen or allows("continue")(debugger)):
        return Reply.of_ack(await debugger.source.request(Unpause()))
    if text == "all":
        ack = await debugger.source.request(Resume("continue"))
        debugger.released(None)
        return Reply.of_ack(ack)
    return await resume(debugger, "continue")


async def resume(debugger: Debugger, how: str) -> Reply:
    hold = debugger.require_hold()
    ack = await debugger.source.request(Resume(how, hold.id))
    debugger.released(hold)
    if debugger.frontend.is_screen and how != "continue" and (how == "into" or hold.subject == "line"):
        with anyio.move_on_after(_A_LINE_SECONDS):  # A key that was pressed ahead is meant for the next line.
            await debugger.until(lambda: debugger.hold is not None and debugger.hold.stepped_from == hold.id)
    return Reply.of_ack(ack)


@command("move", "step", alias="s", key="s", applies=allows("step"), needs=Need.STATUS)
async def step(debugger: Debugger, text: str) -> Reply:
    """Go on to the next call or step about to start in this branch. In the code, to the next line, in any function."""
    return await resume(debugger, "step")


@command("move", "next", alias="n", key="n", applies=allows("next"), needs=Need.STATUS)
async def next_(debugger: Debugger, text: str) -> Reply:
    """Like step, but over the calls nested in this one. In the code, to the next line of this function."""
    return await resume(debugger, "next")


@command("move", "finish", alias="f", key="f", applies=allows("finish"), needs=Need.STATUS)
async def finish(debugger: Debugger, text: str) -> Reply:
    """Go on to just after this call. In the code, out of this function."""
    return await resume(debugger, "finish")


def _abort_needs(debugger: Debugger, text: str) -> Need:
    return Need.HISTORY if debugger.hold is None else Need.STATUS


@command("move", "abort", applies=is_live, needs=_abort_needs)
async def abort(debugger: Debugger, text: str) -> Reply:
    """End the selected run by raising agent_hook.Aborted in it."""
    pinned = debugger.pinned_run if debugger.selection.chosen is None else None
    if (debugger.hold is not None and pinned is None) or debugger.source.is_over:
        ack = await debugger.source.request(Abort(hold=debugger.require_hold().id))
    else:
        debugger.selection.check(debugger.hold)
        active = [run for run in debugger.source.history.runs if run.entry.status == "running" and run.parent is None]
        chosen = [pinned] if pinned else active
        if len(chosen) != 1:
            raise Refused(f"{len(chosen)} runs are active; `switch RUN` picks one" if chosen else "no run is active")
        ack = await debugger.source.request(Abort(run=chosen[0].entry.seq))
    debugger.released(None)
    return Reply.of_ack(ack)


@command("move", "detach", applies=is_live, needs=Need.STATUS)
async def detach(debugger: Debugger, text: str) -> Reply:
    """Clear every hold and breakpoint, and let the agent go on."""
    replies = [await _detach_from(debugger, source) for source in debugger.live_sources or [debugger.source]]
    debugger.released(None)
    return replies[-1]


async def _detach_from(debugger: Debugger, source: Source) -> Reply:
    try:
        return Reply.of_ack(await source.request(Detach()))
    except Refused:
        with anyio.move_on_after(_EXIT_SECONDS):  # The command before this one may have let it run to its end.
            await debugger.until(lambda: source.is_over)
        if not source.is_over or source.condition == "recording":
            raise
        return Reply.of(f"the process {source.condition}", {"kind": source.condition})


def _all_rest(source: Source) -> bool:
    """Whether nothing is at work beside the machines. The implicit run stays open between its calls."""
    history = source.history
    if source.condition == "loading" or not all(hold.id in history.open_holds for hold in source.status.holds):
        return False  # The events before it are still on their way.
    for run in (each for each in history.runs if each.entry.status == "running"):
        may_rest = run.state_trail.chart.kind == "statechart" or Payload(history, run.entry).first.is_implicit
        if not may_rest or any(
            each.status == "running" and each.kind not in ("idle", "run") for each in run.entry.children
        ):
            return False
    return True


@command("move", "wait", applies=lambda debugger: False, needs=Need.STATUS)
async def wait(debugger: Debugger, text: str) -> Reply:
    """Wait until something is held or idle, or the process ends."""

    def program_goes_on() -> bool:
        # Under a reloader or a restart, another process is still to come.
        launch = debugger.launch
        return launch is not None and launch.is_running(debugger.progress)

    def is_done() -> bool:
        hold = None if debugger.hold is None or debugger.hold.is_passing else debugger.hold
        held = hold is not None and is_live(debugger) and (hold.subject != "machine" or _all_rest(debugger.source))
        if is_live(debugger) and (imported := debugger.source.status.imported):
            is_parked = hold is not None and hold.allows == ["send"]  # No run that is under way waits there.
            held_runs = {each.run for each in debugger.source.status.holds if each.kind == "hold"} if hold else ()
            return (held and not is_parked) or (imported.is_ready and imported.under_way <= len(held_runs))
        has_begun = debugger.current is not None or debugger.progress.starts > 0
        return held or (has_begun and not debugger.live_sources and not program_goes_on())

    await debugger.until(is_done)
    if debugger.hold is not None:
        debugger.selection.decided_at = time.monotonic()
        has_code = "into" in debugger.hold.allows and debugger.hold.subject == "tool"
        hint = [styled(("  `into` enters its code, which `step` passes over", "dim"))] * has_code
        return Reply([*hold_lines(debugger.hold), *hint], to_builtins(debugger.hold))
    if is_live(debugger) and (imported := debugger.source.status.imported):
        message = f"{imported.name} {imported.outcome or 'waits for `start`'}"
        return Reply.of(message, {"kind": "ready", "outcome": imported.outcome})
    condition = debugger.current.condition if debugger.current else "exited"
    return Reply.of(
        "this is a recording" if condition == "recording" else f"the process {condition}", {"kind": condition}
    )


@command("look", "holds", applies=lambda debugger: debugger.hold, needs=Need.STATUS)
async def holds(debugger: Debugger, text: str) -> Reply:
    """List what is held or idle. The selected one is starred."""
    listed = debugger.source.status.holds
    lines = [
        styled("* " if hold is debugger.hold and not number else "  ", line)
        for hold in listed
        for number, line in enumerate(hold_lines(hold))
    ]
    for other in debugger.live_sources:
        if other is not debugger.source and other.status.holds:
            lines.append(
                styled((f"  {len(other.status.holds)} more in pid {other.pid}: switch pid {other.pid}", "dim"))
            )
    return Reply(lines or [styled("nothing is held or idle")], to_builtins(listed))


def _has_several(debugger: Debugger) -> bool:
    return debugger.current is not None and len(debugger.current.status.holds) > 1


def _hold_ids(debugger: Debugger, words: list[str], typing: str) -> list[str]:
    return [str(hold.id) for hold in debugger.source.status.holds]


@command("move", "select [ID]", key="H", applies=_has_several, complete=_hold_ids, needs=Need.STATUS)
async def select(debugger: Debugger, text: str) -> Reply:
    """Pick the hold that commands act on; without an id, the next one."""
    listed = debugger.source.status.holds
    if not text:
        chosen = listed[(listed.index(debugger.hold) + 1) % len(listed)] if debugger.hold else None
    else:
        chosen = next((hold for hold in listed if hold.id == whole_number(text, "a hold's id")), None)
    if chosen is None:
        raise Refused(f"there is no hold {text} (open: {', '.join(str(hold.id) for hold in listed) or 'none'})")
    debugger.choose_hold(chosen)
    return Reply(hold_lines(chosen), to_builtins(chosen))
