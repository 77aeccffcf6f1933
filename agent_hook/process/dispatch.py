"""Carries out a client's commands: at once under control's lock, or by handing them to a held branch."""

import functools
import os
from pathlib import Path
from typing import cast

from agent_hook.capture.scalars import safe_text
from agent_hook.control import catalog, loaded_sources, tally
from agent_hook.control.breakpoints import Breakpoint, parse_breakpoint, parse_new_breakpoint
from agent_hook.control.gate import LAPSE_REASON
from agent_hook.control.waiting import How, Job, Reply, Verdict, failed_ack, finish_on_thread
from agent_hook.engine import by_hand
from agent_hook.engine.calls import Host
from agent_hook.errors import Refused
from agent_hook.process import fail_closed, fallbacks
from agent_hook.protocol.commands import (
    Abort,
    Ack,
    Break,
    CallTool,
    Command,
    Delete,
    Detach,
    FindSource,
    ImportedCommand,
    ListChangedSources,
    ListTools,
    Pause,
    Pick,
    Reload,
    Restart,
    Resume,
    Send,
    Set,
    TakeSamples,
    Unpause,
)
from agent_hook.protocol.events import Intervention
from agent_hook.protocol.paths import suggest
from agent_hook.storage import line_reach


def execute(session: Host, command: Command, reply: Reply) -> None:
    try:
        match command:
            case ListTools():
                reply(Ack(data=by_hand.describe_tools()))
            case Pause() | Unpause() | Resume() | Abort() | Detach() | Break() | Delete():
                session.gate.follow_plan()
                with session.gate.changing():
                    ack = _steer(session, command)
                if isinstance(command, Break) and parse_breakpoint(command.spec).place is not None:
                    _add_where_it_cannot_hold(session, ack)
                reply(ack)
            case Reload():
                from agent_hook.process.reloading.command import reload

                finish_on_thread(lambda: reload(session, command.hold), reply)
            case ListChangedSources():
                reply(Ack(data=loaded_sources.changed_paths()))
            case FindSource(name=name):
                from agent_hook.engine.named_sources import find_source

                finish_on_thread(lambda: find_source(name), reply)
            case Restart():
                from agent_hook.process import restarting

                restarting.restart(session, command, reply)
            case _ if isinstance(command, ImportedCommand):
                if (carry_out := session.gate.command_imported) is None and session.gate.imported:
                    raise Refused("the object is still being imported")
                if carry_out is None:
                    raise Refused("this process has no object to start; `agdbg run FILE.py:OBJECT` imports one")
                finish_on_thread(functools.partial(carry_out, command), reply)
            case TakeSamples() | Pick():
                from agent_hook.engine import sampling

                session.gate.hand_to_branch(command.hold, "sample", Job(command, reply, carry_out=sampling.carry_out))
            case Set(path=[]):
                raise Refused("set needs a path")
            case CallTool(hold=None):
                finish_on_thread(lambda: by_hand.call_tool(session, command), reply)
            case Send(hold=0) if send := session.gate.send_to_machine:
                finish_on_thread(lambda: send(command), reply)
            case _:
                word = f"set {command.path[0]}" if isinstance(command, Set) else type(command).__name__.lower()
                session.gate.hand_to_branch(command.hold or 0, word, Job(command, reply))
    except Exception as error:
        reply(failed_ack(error))


def _steer(session: Host, command: Pause | Unpause | Resume | Abort | Detach | Break | Delete) -> Ack:
    gate, control = session.gate, session.gate.control

    def record(word: str, subject: str = "") -> None:
        session.journal.write(Intervention(word=word, subject=safe_text(subject)))

    match command:
        case Pause():
            fail_closed.refuse_control_if_blind()
            control.paused = True
            record("pause")
            return Ack(message="pausing: every branch holds at its next stop point")
        case Unpause():
            control.paused = False
            gate.publish_plan(ends_pause=True)
            return Ack(message="pause ended")
        case Resume(how=how, hold=hold_id):
            if how not in ("continue", "step", "next", "finish", "into", "take", "live") or (
                hold_id is None and how != "continue"
            ):
                raise Refused(f"cannot {how} without a hold")
            if how == "into" and control.require(hold_id or 0, how):
                gate.require_lines()
            chosen = control.continuable() if hold_id is None else [hold_id]
            if not chosen and not control.paused:
                raise Refused("nothing is held")
            released: list[int] = []
            for each in chosen:
                released += [] if each in released else gate.resume(each, cast(How, how))
            if how == "continue":
                control.paused = False
                gate.publish_plan(ends_pause=True)
            return Ack(message=f"{how}: released hold {', '.join(map(str, released))}" if released else "pause ended")
        case Abort(hold=hold_id, run=run_id):
            if hold_id is not None:
                held = control.require(hold_id, "abort")
                gate.abort(held.stop.run_frame, "")
                return Ack(message=f"aborted the run of hold {hold_id}")
            if run_id not in session.open_runs:
                raise Refused("that run has ended")
            gate.abort(session.open_runs[run_id].frame, "")
            return Ack(message=f"{session.open_runs[run_id].name} aborts now, or at its next stop point")
        case Detach():
            record("detach")
            control.clear()
            gate.publish_plan(ends_pause=True)
            for each in control.continuable():
                gate.release(each, Verdict("detach"))
            still_idle = " An idle run still waits for its event." if control.holds else ""
            return Ack(message=f"detached: no holds or breakpoints are left.{still_idle}")
        case Break(spec=spec):
            fail_closed.refuse_control_if_blind(spec)
            unfound = None
            if (place := parse_new_breakpoint(spec).place) is not None:
                unfound = place.check(place.loaded_files())
                gate.require_lines()
            added = control.add_breakpoint(spec) if command.run_of is None else _add_for_a_run(session, command)
            record("break", added.spec)
            gate.publish_plan()
            warning = unfound or fallbacks.caveat(added) or unmatched(added)
            return Ack(message=f"breakpoint {added.id}: {added.spec}", warning=warning, data={"id": added.id})
        case Delete(breakpoint=breakpoint_id):
            control.delete_breakpoint(breakpoint_id)
            record("delete", str(breakpoint_id or "all"))
            gate.publish_plan()
            return Ack(message=f"deleted breakpoint {breakpoint_id}" if breakpoint_id else "deleted every breakpoint")


def _add_for_a_run(session: Host, command: Break) -> Breakpoint:
    gate = session.gate
    root = gate.control.require(command.run_of or 0).stop.frame.root
    if (run := session.open_runs.get(root.started)) is None:
        raise Refused("that run has ended")
    added = gate.control.add_breakpoint(command.spec, root)

    def delete() -> None:
        with gate.changing() as control:
            control.breakpoints.pop(added.id, None)

    run.on_end.append(delete)
    return added


def _add_where_it_cannot_hold(session: Host, ack: Ack) -> None:
    gate, launch = session.gate, os.environ.get("AGDBG_LAUNCH")
    with gate.lock:
        threads = gate.lines.untraced_threads() if gate.lines else None
    children = line_reach.await_reach(Path(launch), ack.data["id"]) if launch else None
    if children:
        tally.note(("lapse", ack.data["id"], f"{LAPSE_REASON} in children that were running when it was set"))
    ack.warning = "; ".join(filter(None, [ack.warning, children, threads])) or None


def unmatched(armed: Breakpoint) -> str | None:
    """A warning for a breakpoint that matches no name this process knows."""
    known = catalog.names(armed.kind)
    if armed.glob == "*" or armed.kind == "finding" or any(map(armed.matches_name, known)):
        return None
    return f"no known {armed.kind} matches {armed.glob}{suggest(armed.glob, known)}"
