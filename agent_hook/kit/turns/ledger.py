"""Pairs the tools that models asked for with the results that later requests carry, and holds at both.

A tool whose code is known is held and recorded where it runs instead. Its request is then only an `Expectation`, and
shows as a call of its own only if the program answers it in some other way.
"""

import collections
import functools
import threading
from collections.abc import Mapping

from agent_hook.engine import recording
from agent_hook.engine.calls import ActiveRun, Call, Host
from agent_hook.engine.flow import Flow
from agent_hook.engine.stop_points import ask_replay
from agent_hook.kit.handles import Handle, Pending
from agent_hook.kit.turns import held
from agent_hook.kit.turns.expectations import Expectations
from agent_hook.kit.turns.history import Identity, Sent, new_results, replace_results
from agent_hook.kit.turns.model_call import ModelCall, hold
from agent_hook.kit.turns.tool_call import ToolCall, arguments_of, records_itself
from agent_hook.protocol.values import Json, Path
from agent_hook.shield import shielded

_MOST_OPEN_CALLS = 1000
_MOST_RESULTS_REMEMBERED = 10_000


class Ledger:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._open: dict[ToolCall, None] = {}
        self._expected = Expectations()
        self._seen: dict[Identity, None] = {}
        self._edits: dict[Identity, Json] = {}

    def ask(self, model: ModelCall, fixed: Mapping[Path, str]) -> Flow[dict[Path, tuple[str, Json]]]:
        """Starts the calls that a reply asks for. Returns the key and the value of those arguments that were edited."""
        edits = {}
        for tool in (model.reads_tools and self._asked_by(model, fixed)) or ():
            self._start(tool, model)
            if not tool.call.id:
                continue
            try:
                yield hold(tool.call, "before")
            except BaseException as error:
                self._close(tool, error)
                raise
            if tool.call.args_edited:
                edits[tool.request.place] = tool.request.key, tool.written_arguments()
        call = model.call
        is_changed = call.is_made_up or ((edits or call.result is not model.received) and not call.is_replayed)
        held.remember(call.args, call.result, call.id if is_changed else None)
        return edits

    @shielded
    def _asked_by(self, model: ModelCall, fixed: Mapping[Path, str]) -> list[ToolCall]:
        requests = [each for each in model.messages.requests(model.call.result) if not records_itself(each.name, model)]
        tools = [ToolCall(model, each, each.fixed or fixed.get(each.place)) for each in requests]
        for tool in tools:
            tool.is_alternative = any(each.choice != tool.request.choice for each in requests)
        return tools

    @shielded
    def _start(self, tool: ToolCall, model: ModelCall) -> None:
        handle = Handle(tool.call)
        can_wait = tool.is_alternative and not (handle.is_in_replay or handle.may_hold("tool"))
        if not self._expected.expect(tool, model) and not can_wait:
            recording.begin(tool.call)
        with self._lock:
            self._open[tool] = None
            run = tool.call.run_record
            oldest = next(iter(self._open)) if len(self._open) > _MOST_OPEN_CALLS else None
            if run.find_request is None:
                run.find_request = self._carried_out_by
                run.on_end.append(functools.partial(self._close_those_of, run))
        if oldest is not None:
            self._close(oldest)

    def _carried_out_by(self, body: Call) -> Call | None:
        self._expected.note_call(body)
        with self._lock:
            asked = [tool for tool in self._open if tool.call.id and tool.call.run_record is body.run_record]
        return next((tool.call for tool in asked if tool.takes_as_body(body)), None)

    def _close(self, tool: ToolCall, error: BaseException | None = None) -> None:
        with self._lock:
            self._open.pop(tool, None)
        self._expected.forget(tool)
        if tool.call.id:
            recording.end(tool.call, error)

    def _close_those_of(self, run: ActiveRun) -> None:
        with self._lock:
            unanswered = [tool for tool in self._open if tool.call.run_record is run]
        for tool in unanswered:
            if tool.call.id or (tool.is_alternative and not self._expected.was_met(tool)):
                self._close(tool)
            elif self._expected.was_met(tool) or run.frame.aborted:
                self._expected.stop_catching(tool)  # It stays open, so that a later result is not taken for a new call.
            else:  # The program may have run it in some other way, or may yet call its function outside the run.
                self._expected.tell_unproven(tool)
                recording.begin(tool.call)
                recording.end(tool.call)

    def answer(self, model: ModelCall) -> Flow[None]:
        """Ends the calls whose results this request is the first to carry, and puts edited results into it."""
        if not model.reads_tools:
            return
        held.warn_if_it_continues_a_change(model.call.args)
        pairs = self._pair(model, new_results(model) or []) or ()
        answered = collections.deque(pair for pair in pairs if not self._expected.settle(pair[0]))
        self._expected.move_on(model)
        try:
            while answered:
                tool, sent = answered[0]
                if not tool.call.id:
                    # It is first seen with its result. A replay still meets it `before`, but no breakpoint does.
                    recording.begin(tool.call)
                    yield Pending(functools.partial(ask_replay, tool.call, "before"))
                phase = tool.answer(sent.result)
                if why := model.call.spec.refuses.get("set args"):
                    tool.call.refusals = dict.fromkeys(("set result", "return"), why)
                yield hold(tool.call, phase)
                self._edits.pop(sent.identity, None)
                if tool.is_result_edited:
                    self._edits[sent.identity] = tool.call.result
                recording.end(tool.call, tool.call.error)
                answered.popleft()
        except BaseException as error:
            for tool, _ in answered:
                if tool.call.id:
                    recording.end(tool.call, error)
            raise
        # The program keeps its own result and sends it every turn, so an edit has to be made again each time.
        if self._edits:
            replace_results(model, self._edits)

    @shielded
    def _pair(self, model: ModelCall, results: list[Sent]) -> list[tuple[ToolCall, Sent]]:
        pairs = []
        with self._lock:
            # From the end: a model may reuse an id, and then an open call is the latest of those that have it.
            for sent in reversed(results):
                if (tool := self._open_call_for(sent, model)) is not None:
                    del self._open[tool]
                    if tool.call.frame.ended is not None:  # Its run has ended, so the result is recorded in this one.
                        was_met = self._expected.was_met(tool)
                        self._expected.forget(tool)
                        self._seen[sent.identity] = None
                        tool = None if was_met else ToolCall(model, tool.request)
                elif sent.is_latest and sent.request and sent.identity not in self._seen:
                    # Asked for before the hook saw it, or in a run that has ended.
                    tool = None if records_itself(sent.request.name, model) else ToolCall(model, sent.request)
                if tool is not None:
                    pairs.append((tool, sent))
                    self._seen[sent.identity] = None
            while len(self._seen) > _MOST_RESULTS_REMEMBERED:
                del self._seen[next(iter(self._seen))]
        return pairs[::-1]

    def _open_call_for(self, sent: Sent, model: ModelCall) -> ToolCall | None:
        candidates = [tool for tool in self._open if tool.request.id == sent.result.id]
        if candidates and sent.request is not None:
            args = arguments_of(sent.request)
            named = [tool for tool in candidates if tool.call.name == sent.request.name]
            candidates = [tool for tool in named if tool.call.args == args] or (named if sent.is_latest else [])
        if not sent.is_latest:  # Conversations side by side may have the same ids, and each repeats its old results.
            candidates = [tool for tool in candidates if tool.call.run_record is model.call.run_record]
        return max(
            reversed(candidates),
            key=lambda tool: (
                tool.call.run_record is model.call.run_record,
                tool.call.frame.branch is model.call.frame.branch,
            ),
            default=None,
        )


@functools.cache
def ledger_of(session: Host) -> Ledger:
    """A forked child has a session of its own, and so none of its parent's open calls."""
    return Ledger()
