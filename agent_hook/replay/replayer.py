"""Meets each call and wait with its recorded counterpart, and stops where the program goes another way."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from agent_hook.capture.walk import capture
from agent_hook.control.machine import Decision
from agent_hook.control.stops import Frame, Mode, Phase
from agent_hook.control.waiting import Verdict
from agent_hook.engine import hosting
from agent_hook.engine.calls import ActiveRun, Call, Wait
from agent_hook.engine.flow import Delay, Flow, follow
from agent_hook.engine.interventions import CallSite
from agent_hook.engine.placing import enclosing_call
from agent_hook.engine.position import current_call
from agent_hook.engine.stop_points import obey
from agent_hook.errors import Aborted, Refused
from agent_hook.protocol.events import Divergence, Graph
from agent_hook.protocol.values import Json
from agent_hook.replay import seal
from agent_hook.replay.account import Account
from agent_hook.replay.answering import NO_ANSWER, Answering
from agent_hook.replay.comparison import Comparison, never_recorded
from agent_hook.replay.counterparts import Counterparts
from agent_hook.replay.format_1 import without_later_attributes
from agent_hook.replay.graphs import Graphs
from agent_hook.replay.halting import Halts, Point, Stopped
from agent_hook.replay.idle_machine_events import IdleMachineEvents
from agent_hook.replay.matching import Match, Matcher, diverges, error_divergence, is_optional
from agent_hook.replay.pacing import PATIENCE_SECONDS, outlast, outlast_polling
from agent_hook.replay.recorded import Recorded
from agent_hook.replay.recorded_tools import RecordedTools
from agent_hook.replay.recording import Recording
from agent_hook.replay.shared_states import SharedStates
from agent_hook.replay.verdict import Notes
from agent_hook.storage.replay_settings import Settings


class Replayer:
    def __init__(self, settings: Settings, notes: Notes, fail: Callable[[Divergence], NoReturn] | None = None) -> None:
        """With `fail`, a divergence ends the replay rather than holding it."""
        self.settings = settings
        self.notes = notes
        self.recording = Recording(Path(settings.file), settings.run)
        self.is_live = False
        self._halts = Halts(settings, fail)
        comparison = Comparison(settings.ignore, settings.mask)
        self._account = Account(settings, notes, comparison)
        self._matcher = Matcher(self.recording, comparison)
        self._counterparts = Counterparts(self.recording.top, self._matcher)
        self.rests = IdleMachineEvents(self.recording, self._counterparts, self._matcher, settings.live_from)
        self._graphs = Graphs(comparison, self._counterparts)
        self._overdue: list[Divergence] = []
        """Found where there is no stop point, and raised at the next."""
        self._shared = SharedStates(self.recording)
        self._answering = Answering(settings, self.recording, comparison, self._halts, self._account)

    @property
    def answered(self) -> int:
        return self._answering.count

    # What the hook tells it.

    def at(self, call: Call, phase: Phase, mode: Mode) -> Flow[Verdict | None]:
        return self._guarded(call, call.frame, phase, mode, self._before if phase == "before" else self._after)

    def entered(self, call: Call, frame: Frame, state: str, event: str | None) -> Flow[Verdict | None]:
        def meet(point: Point) -> Flow[Verdict | None]:
            wanted = "enter", state, {"event": event}
            recorded = yield from self._meet(point, self._counterparts.find(call, wanted), *wanted)
            return self._answering.repeat(recorded, point) if recorded else None

        return self._guarded(call, frame, "at", "blocking", meet)

    def asked(self, site: Wait, mode: Mode) -> Flow[Verdict | None]:
        return self._guarded(site.call, site.stop.frame, "at", mode, lambda point: self._answer_wait(point, site))

    def lacks(self, call: Call, problem: str, mode: Mode) -> Flow[Verdict | None]:
        def stop(point: Point) -> Flow[Verdict | None]:
            recorded = self._counterparts.met.get(call) if call.is_replayed else None
            if recorded is not None and recorded.end is not None:
                yield outlast(recorded, self.recording.exit)
            if call.is_replayed or self._follows_recording:
                divergence = diverges("dry", problem, recorded)
                yield from self._halts.diverge(point, divergence, cannot_take=NO_ANSWER)
            return None

        return self._guarded(call, Frame(call.frame, call.frame.branch, call.session.journal.seq), "at", mode, stop)

    @functools.cached_property
    def _tools(self) -> RecordedTools:
        """Made late, since a worker process takes up its recording only at its first run."""
        return RecordedTools(self.recording)

    def only_observes(self, tool: str) -> bool:
        return self._tools.is_only_observed(tool)

    # What the seal asks it.

    def runs_for_real(self) -> bool:
        return self.is_live or self._account.is_in_live_call(current_call.get())

    def outside(self, address: seal.Address) -> None:
        self.stop_outside(
            f"the program connects to {address}, and a replay touches nothing real. Let it with --allow {address} "
            f'(in a test, allow="{address}"), or make that connection inside an @agent_hook.tool and record again'
        )

    def stop_outside(self, problem: str) -> None:
        def stop(point: Point) -> Flow[None]:
            return self._halts.diverge(point, diverges("outside", problem), cannot_take=NO_ANSWER)

        session = hosting.started
        assert session is not None
        call = enclosing_call(session)
        moment = Frame(call.frame, call.frame.branch, session.journal.seq)
        if verdict := follow(self._guarded(call, moment, "at", "blocking", stop)):
            obey(call, verdict)

    def declared(self, run: ActiveRun, graph: Graph) -> None:
        self._graphs.declare(run, graph)

    def ended(self, call: Call) -> None:
        if call.kind != "function" and not self.is_live:
            seal.note_unseen_connections()
        if recorded := self._counterparts.met.get(call):
            self._answering.pacing.ended(recorded)
        try:
            self._answering.settle(call)  # It may have been left early, and so have met no stop point.
        except Refused as refusal:
            title = f"{call.kind} {call.name}"
            self._overdue.append(diverges("unusable", f"{title} cannot be replayed: {refusal}", recorded))

    def parked_in(self, run: ActiveRun) -> list[Recorded]:
        recorded = self._counterparts.find(run) if self._follows_recording else None
        return [each for each in self.recording.parked if recorded and recorded in each.lineage()]

    def unfinished(self) -> Divergence | None:
        """At the program's end."""
        if not self._follows_recording:
            return None
        parents = [self.recording.top, *(each for each in self.recording.top.descendants() if each.is_met)]
        return next(iter(self._overdue), None) or next(filter(None, map(self._matcher.left_over, parents)), None)

    def really_ran(self, what: str) -> None:
        self.notes.add_once("ran", what)

    def has_notice(self, opening: str) -> bool:
        return any(line.startswith(opening) for line in self.recording.faults)

    def allows_connections(self) -> bool:
        return bool(self.settings.allow)

    def knows_only_sdk_calls(self) -> bool:
        return self.recording.version == 1

    def has_one_implicit_run(self) -> bool:
        return self.recording.version == 1

    def go_live(self) -> None:
        self.is_live = True

    # Deciding.

    @property
    def _follows_recording(self) -> bool:
        return not (self.is_live or self.settings.live_model)

    def _guarded(
        self, call: Call, frame: Frame, phase: Phase, mode: Mode, decide: Callable[[Point], Flow[Verdict | None]]
    ) -> Flow[Verdict | None]:
        seal.note_programs_work()
        if call.run_record.apart or (call.kind == "function" and frame is call.frame):
            return None
        point = Point(call, frame, phase, mode)
        try:
            return (yield from self._halts.stop_at_faults(point, decide(point), self._counterparts.met))
        except Stopped as stopped:
            if stopped.verdict is None or stopped.verdict.how != "live":
                return stopped.verdict
            if not self.settings.live_model:
                self.go_live()
            return None

    def _meet(self, point: Point, parent: Recorded | None, kind: str, name: str, args: Json) -> Flow[Recorded | None]:
        """The recorded counterpart, or None for what runs for real."""
        if self.settings.live_model and kind not in ("tool", "idle"):
            return None
        if self.is_live and self.settings.live_from is None:
            return None
        self._overdue += self._graphs.divergences(point.call)
        while self._overdue and self._follows_recording:
            yield from self._halts.diverge(point, self._overdue.pop(0))
        with self._counterparts.lock:
            if self.settings.live_model:
                match = self._matcher.match_anywhere(kind, name, args)
            elif parent is None:
                match = Match(None, diverges("dry", f"the recording has nothing for {kind} {name}: it has no such run"))
            else:
                match = self._matcher.take(parent, (kind, name, args), point.frame.branch)
            if point.call.is_observed and match.divergence is not None:
                return None  # It was read from messages: what differs in them shows at a model call.
            recorded = match.recorded
            if recorded is not None:
                recorded.is_met = True
                if self._matcher.has_twin(recorded):
                    which = f"which thread made each equal call of {recorded.title}; they went by their order"
                    self.notes.add_once("not compared", which)
        if self.is_live:  # After a fork, only what had already happened beside its call is still answered.
            is_past = (
                recorded is not None and match.divergence is None and recorded.end_seq < (self.settings.live_from or 0)
            )
            return recorded if is_past else None
        if point.call.is_observed:
            return recorded
        if recorded is None and point.mode == "awaiting" and parent is not None:
            if last_poll := self._matcher.last_poll(parent, kind, name, args):
                yield outlast_polling(last_poll)
            elif _was_cut_short(parent):
                yield Delay(PATIENCE_SECONDS)  # For that to happen again, before this call that it had forestalled.
        if recorded is not None and not self.settings.live_model:
            self._answering.changes.catch_up(point.call.parent or point.call, recorded.seq)
        if match.divergence is not None:
            is_answerable = kind in ("model", "tool", "idle")
            cannot_take = NO_ANSWER if recorded is None and is_answerable else None
            yield from self._halts.diverge(point, match.divergence, cannot_take)
        elif recorded is not None and not self.settings.live_model and point.call.run_record.replays_state:
            divergence = self._state_divergence(point.call, recorded, recorded.seq, f"before {kind} {name}")
            if divergence is not None:
                yield from self._halts.diverge(point, divergence)
        return recorded

    def _state_divergence(self, call: Call, recorded: Recorded, seq: float, moment: str) -> Divergence | None:
        run = call.run_record
        self._shared.note(run, recorded)
        self._account.note_state(recorded, seq)
        is_explained = functools.partial(self._shared.explains, run, seq)
        state = run.captured_state
        if self.recording.version == 1:
            state, later = without_later_attributes(state, recorded.run.state_at(seq))
            for name in later:
                self.notes.add_once("not compared", never_recorded(f"state.{name}"))
        return self._matcher.state_divergence(recorded, seq, state, moment, is_explained)

    def _before(self, point: Point) -> Flow[Verdict | None]:
        verdict = yield from self._choose_way(point)
        if verdict is None and point.call.pending:
            self._account.note_real(point.call)
        return verdict

    def _choose_way(self, point: Point) -> Flow[Verdict | None]:
        call, live_from = point.call, self.settings.live_from
        is_wanted_live = call.kind == "tool" and self.settings.is_live(call.name)
        if call.is_observed and not (is_wanted_live or self.is_live) and self._tools.is_no_longer_bound(call):
            problem = (
                f"tool {call.name} would really run: its function was found when this was recorded, but is not now. "
                f"Name it with --tool {call.name}=MODULE:FUNCTION, or let it run with --live {call.name}"
            )
            yield from self._halts.diverge(point, diverges("unusable", problem), cannot_take=NO_ANSWER)
        if self.settings.live_model and (is_wanted_live or call.is_entered or call.is_observed):
            return None
        wanted = call.kind, call.name, call.captured_args
        recorded = yield from self._meet(point, self._counterparts.find(call.parent, wanted), *wanted)
        if recorded is None:
            return None
        self._counterparts.met[call] = recorded
        self._account.note_met(call, recorded)
        if live_from is not None and recorded.seq >= live_from and not self.is_live:
            return (yield from self._fork_here(point))
        spans_the_fork = live_from is not None and recorded.end_seq > live_from
        holds_the_fork = spans_the_fork and any(
            each.seq == live_from and not each.is_observed for each in recorded.descendants()
        )
        if spans_the_fork and recorded.end is None and not holds_the_fork and call.kind != "step":
            return (yield from self._fork_here(point))
        is_answered = call.kind != "step" and not (
            is_wanted_live or call.is_entered or call.is_observed or holds_the_fork
        )
        if not is_answered or not call.pending:
            for inner in () if call.pending else recorded.descendants():
                inner.is_met = True
            return self._answering.repeat(recorded, point) if call.pending else None
        return (yield from self._answering.answer(point, recorded))

    def _fork_here(self, point: Point) -> Flow[Verdict]:
        stop, call = point.stop(), point.call
        waiting = call.session.gate.open(stop, CallSite(call, stop), Decision("fork: live from here"), mode=point.mode)
        verdict: Verdict = yield waiting
        self.go_live()
        return verdict

    def _after(self, point: Point) -> Flow[Verdict | None]:
        call = point.call
        self._answering.settle(call)
        recorded = self._counterparts.find(call) if self._follows_recording else None
        if recorded is None or isinstance(call.error, Aborted):
            return None
        if call.is_replayed:
            return self._answering.repeat(recorded, point, is_answered=True)
        if verdict := self._answering.repeat(recorded, point):
            return verdict
        if call.kind in ("step", "run"):
            yield from self._answering.let_end(point, recorded)
        self._overdue += self._graphs.divergences(call)
        found, self._overdue = self._overdue, []
        if recorded.end is not None and call.kind in ("step", "run"):
            left_over = None if recorded.has_peers else self._matcher.left_over(recorded)  # A peer may yet make them.
            found += filter(None, [error_divergence(recorded, call.error), left_over])
            if call.spec.compares_result and not found:
                self._account.note_result(recorded)
                found += filter(None, [self._matcher.result_divergence(recorded, call.captured_result)])
            if call.kind == "run" and call.run_record.replays_state:
                found += filter(None, [self._state_divergence(call, recorded, recorded.end_seq, "at the end")])
        for divergence in found:
            yield from self._halts.diverge(point, divergence)
        for inner in recorded.descendants() if found else ():
            inner.is_met = True
        return None

    def _answer_wait(self, point: Point, site: Wait) -> Flow[Verdict | None]:
        site.call.run_record.answers_its_interrupt = False
        question, parent = site.question, self._counterparts.find(site.call)
        name, args = " | ".join(sorted(question.accepts)), {"prompt": capture(question.prompt)}
        if self.settings.live_model:
            waits = (each for each in self.recording.top.descendants() if each.title == f"idle {name}")
            has_answer = any(not (each.is_met or is_optional(each)) for each in waits)
            recorded = (yield from self._meet(point, parent, "idle", name, args)) if has_answer else None
        elif site.is_optional and not any(
            each.title == f"idle {name}" for each in self._matcher.unmet(parent or self.recording.top)
        ):
            return None
        else:
            recorded = yield from self._meet(point, parent, "idle", name, args)
        if recorded is None:
            return None
        recorded.is_met, released, live_from = True, recorded.released, self.settings.live_from
        if live_from is not None and recorded.end_seq >= live_from:
            self.go_live()
            return None
        self._answering.repeat(recorded, point)
        if site.is_optional and (released is None or released.how not in ("send", "replay")):
            site.call.run_record.answers_its_interrupt = released is not None and released.how == "program"
            return None  # The program got this interrupt, and gets it again.
        return (yield from self._answering.answer_wait(point, recorded, question))


def _was_cut_short(recorded: Recorded) -> bool:
    return any(each.end is not None and each.end.status in ("cancelled", "error") for each in recorded.lineage())
