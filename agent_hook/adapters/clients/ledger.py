"""Pairs the tools that models asked for with the results that later requests carry, and holds at both."""

import collections
import functools
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agent_hook.adapters.clients.dialects import ToolRequest, ToolResult
from agent_hook.adapters.clients.flow import Flow, hold
from agent_hook.adapters.clients.model_call import ModelCall
from agent_hook.adapters.clients.tool_call import ToolCall, arguments_of, records_itself
from agent_hook.engine.recorded_run import ActiveRun
from agent_hook.protocol.values import Json, Path
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.process.session import Session

_MOST_OPEN_CALLS = 1000
_MOST_RESULTS_REMEMBERED = 10_000


@dataclass
class _Sent:
    """A result among the messages of a request."""

    result: ToolResult
    request: ToolRequest | None
    """None when the provider keeps the conversation, so that only the result is sent."""
    identity: tuple[int, int]
    """The same in each request that repeats it."""
    is_latest: bool = True
    """Whether the model has not spoken since."""


class Ledger:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._open: dict[ToolCall, None] = {}
        self._runs: weakref.WeakSet[ActiveRun] = weakref.WeakSet()
        self._seen: dict[tuple[int, int], None] = {}
        self._edits: dict[tuple[int, int], Json] = {}

    def ask(self, model: ModelCall, fixed: Mapping[Path, str]) -> Flow[dict[Path, tuple[str, Json]]]:
        """Starts the calls that a reply asks for. Returns the key and the value of those arguments that were edited."""
        edits = model.argument_edits = {}
        for call in (model.reads_tools and self._asked_by(model, fixed)) or ():
            self._start(call)
            try:
                yield hold(call, "before")
            except BaseException as error:
                self._close(call, error)
                raise
            if call.args_edited:
                edits[call.request.place] = call.request.key, call.written_arguments()
        return edits

    @shielded
    def _asked_by(self, model: ModelCall, fixed: Mapping[Path, str]) -> list[ToolCall]:
        requests = [each for each in model.dialect.requests(model.result) if not records_itself(each.name, model)]
        return [ToolCall(model, each, fixed.get(each.place) or model.lost.get("set result")) for each in requests]

    @shielded
    def _start(self, call: ToolCall) -> None:
        call.begin()
        with self._lock:
            self._open[call] = None
            run = call.run_record
            run.requested_tools = (*(each for each in run.requested_tools if each in self._open), call)
            oldest = next(iter(self._open)) if len(self._open) > _MOST_OPEN_CALLS else None
            if call.run_record not in self._runs:
                self._runs.add(call.run_record)
                call.run_record.on_end.append(functools.partial(self._close_those_of, call.run_record))
        if oldest is not None:
            self._close(oldest)

    def _close(self, call: ToolCall, error: BaseException | None = None) -> None:
        with self._lock:
            self._open.pop(call, None)
        call.end(error)

    def _close_those_of(self, run: ActiveRun) -> None:
        with self._lock:
            unanswered = [call for call in self._open if call.run_record is run]
        for call in unanswered:
            self._close(call)

    def answer(self, model: ModelCall) -> Flow[None]:
        """Ends the calls whose results this request is the first to carry, and puts edited results into it."""
        if not model.reads_tools:
            return
        results = _results_in(model) or []
        answered = collections.deque(self._pair(model, results) or ())
        try:
            while answered:
                call, sent = answered[0]
                if not call.id:
                    call.begin_late()
                    yield hold(call, "before")
                yield hold(call, call.answer(sent.result))
                self._edits.pop(sent.identity, None)
                if (edited := call.edited_result()) is not None:
                    self._edits[sent.identity] = edited
                call.end(call.error)
                answered.popleft()
        except BaseException as error:
            for call, _ in answered:
                if call.id:
                    call.end(error)
            raise
        # The program keeps its own result and sends it every turn, so an edit has to be made again each time.
        for sent in results:
            if (edited := self._edits.get(sent.identity)) is not None:
                sent.result.holder[sent.result.key] = edited
                sent.result.holder.pop("is_error", None)
                model.args_edited = True

    @shielded
    def _pair(self, model: ModelCall, results: list[_Sent]) -> list[tuple[ToolCall, _Sent]]:
        pairs = []
        with self._lock:
            # From the end: a model may reuse an id, and then an open call is the latest of those that have it.
            for sent in reversed(results):
                if (call := self._open_call_for(sent, model)) is not None:
                    del self._open[call]
                elif sent.is_latest and sent.request and sent.identity not in self._seen:
                    # Asked for before the hook saw it, or in a run that has ended.
                    call = None if records_itself(sent.request.name, model) else ToolCall(model, sent.request)
                if call is not None:
                    pairs.append((call, sent))
                    self._seen[sent.identity] = None
            while len(self._seen) > _MOST_RESULTS_REMEMBERED:
                del self._seen[next(iter(self._seen))]
        return pairs[::-1]

    def _open_call_for(self, sent: _Sent, model: ModelCall) -> ToolCall | None:
        candidates = [call for call in self._open if call.request.id == sent.result.id]
        if candidates and sent.request is not None:
            args = arguments_of(sent.request)
            named = [call for call in candidates if call.name == sent.request.name]
            candidates = [call for call in named if call.args == args] or (named if sent.is_latest else [])
        return max(
            candidates,
            key=lambda call: (call.run_record is model.run_record, call.frame.branch is model.frame.branch, call.id),
            default=None,
        )


@shielded
def _results_in(model: ModelCall) -> list[_Sent]:
    results: list[_Sent] = []
    asked: dict[str, collections.deque[ToolRequest]] = collections.defaultdict(collections.deque)
    repeats: collections.Counter[int] = collections.Counter()
    before_last_turn = 0
    for part in model.dialect.history(model.args):
        if part is None:
            before_last_turn = len(results)
        elif isinstance(part, ToolRequest):
            asked[str(part.id)].append(part)
        else:
            request = asked[str(part.id)].popleft() if asked[str(part.id)] else None
            content = hash((str(part.id), request and request.name, str(part.holder.get(part.key))))
            repeats[content] += 1
            results.append(_Sent(part, request, (content, repeats[content])))
    for sent in results[:before_last_turn]:
        sent.is_latest = False
    return results


@functools.cache
def ledger_of(session: "Session") -> Ledger:
    """A forked child has a session of its own, and so none of its parent's open calls."""
    return Ledger()
