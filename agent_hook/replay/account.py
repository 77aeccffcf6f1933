"""Notes for the verdict what a replay compares, skips and really runs, as it goes."""

import itertools
import weakref
from collections.abc import Hashable

from agent_hook.capture import withheld
from agent_hook.capture.walk import capture
from agent_hook.engine.calls import ActiveRun, Call
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.paths import format_path, lookup
from agent_hook.protocol.values import ABSENT, Json, same
from agent_hook.replay.comparison import Comparison, never_recorded
from agent_hook.replay.recorded import Recorded
from agent_hook.replay.verdict import Notes
from agent_hook.storage.replay_settings import Settings

_CALLS = ("model", "tool")


class Account:
    def __init__(self, settings: Settings, notes: Notes, comparison: Comparison) -> None:
        self._settings = settings
        self._notes = notes
        self._comparison = comparison
        self._last_state: Json = ABSENT
        self._in_unskippable_tool: weakref.WeakSet[ActiveRun] = weakref.WeakSet()
        """Runs whose latest reply asked for a live tool that is no call of its own, until their next request."""

    def note_met(self, call: Call, recorded: Recorded) -> None:
        for _, event in recorded.interventions:
            if event.word == "py" or (event.word == "set" and event.subject.startswith("locals")):
                word = "py" if event.word == "py" else "set locals"
                self._notes.add_once("not compared", f"{recorded.title}: your `{word}` in it is not done again")
        if not call.is_observed:
            self._notes.add("compared", f"the input of {{}} {call.kind}{' call' * (call.kind != 'step')}")
            self._note_hidden(
                recorded.resolve(recorded.args), f"{recorded.title}: ", "args", (recorded.run, recorded.title)
            )

    def note_state(self, recorded: Recorded, seq: float) -> None:
        state = recorded.run.state_at(seq)
        if state is ABSENT or state is self._last_state:
            return
        if recorded.is_concurrent:
            self._notes.add_once("not compared", "the state while calls ran side by side")
        else:
            self._last_state = state
            self._notes.add_once("compared", "the state")
            self._note_hidden(state, "", "state", recorded.run)

    def note_result(self, recorded: Recorded) -> None:
        if recorded.kind == "run" and recorded.end is not None:
            self._notes.add("compared", "the result of {} run")
            self._note_hidden(recorded.resolve(recorded.end.result), f"{recorded.title}: ", "result")

    def _note_hidden(self, value: Json, prefix: str, root: str, series: Hashable = None) -> None:
        for each in self._comparison.uncompared(value, root, of=series):
            self._notes.add_once("not compared", prefix + each)
        for name in list(withheld.names):
            self._notes.add_once("not compared", never_recorded(name))

    def note_answered(self, call: Call, recorded: Recorded) -> None:
        if call.kind == "model" and call.is_decorated:
            self._notes.add_once("not compared", f"any prompt that {recorded.title} builds inside itself")
        if call.kind == "tool":
            self._notes.add("skipped", "tool")
        if lost := recorded.answer.get("lost"):
            self._notes.add_once("not compared", f"{recorded.title}: {lost}")
        self._note_unchanged_arguments(call, recorded)
        for inner in recorded.descendants():
            if inner.kind in _CALLS and not inner.is_observed:
                also = f" (--live {call.name} compares it)" if call.kind == "tool" else ""
                self._notes.add("not compared", f"{inner.title}, inside the answered {recorded.title}{also}")
        if call.kind == "model":
            self._note_tools_asked_for(call, recorded)

    def _note_unchanged_arguments(self, call: Call, recorded: Recorded) -> None:
        if not (described := recorded.changed_arguments):
            return
        before, now = call.captured_args, capture(call.args)
        places = described.get("places") or [each[1] for each in described["changes"]]
        for name in dict.fromkeys(each[0] for each in places if same(lookup(before, each), lookup(now, each))):
            lost = f"its change to {format_path(('args', name))} is not made again (--live {call.name} runs it)"
            self._notes.add_once("not compared", f"{recorded.title}: {lost}")

    def _note_tools_asked_for(self, call: Call, model: Recorded) -> None:
        self._in_unskippable_tool.discard(call.run_record)
        if not self._settings.live_tools or model.parent is None:
            return
        siblings = model.parent.children
        following = itertools.takewhile(lambda each: each.kind != "model", siblings[siblings.index(model) + 1 :])
        for tool in (*model.children, *following):
            if tool.kind == "tool" and tool.is_observed and self._settings.is_live(tool.name):
                self._in_unskippable_tool.add(call.run_record)
                self._notes.add("ran", tool.title)

    def note_real(self, call: Call) -> None:
        if call.kind == "model":
            self._in_unskippable_tool.discard(call.run_record)
        if call.kind not in _CALLS or call.is_entered:
            return
        if not call.is_observed:
            self._notes.add("ran", f"{call.kind} {call.name}")
        elif self._settings.live_model and call.kind == "tool":
            self._notes.add("ran", f"tool {call.name}")
            if self._settings.is_live(call.name):
                self._in_unskippable_tool.add(call.run_record)

    def is_in_live_call(self, call: Call | None) -> bool:
        """A replay enters a model call or a tool only because the user asked for that."""
        for each in outwards(call):
            is_entered = each.is_entered and not self._settings.is_live(each.name)
            if each.kind in _CALLS and each.frame.ended is None and not (each.is_replayed or is_entered):
                return True
        runs = (
            call.run_record.with_enclosing_runs()
            if call
            else [run for run in self._in_unskippable_tool if run.is_implicit]
        )
        return any(run in self._in_unskippable_tool for run in runs)
