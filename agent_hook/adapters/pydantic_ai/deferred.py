"""Approvals and external tools: held inside the program's call under `break interrupt`, and otherwise parked."""

import functools
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_ai import AgentRun, DeferredToolRequests, DeferredToolResults, ToolApproved, ToolDenied
from pydantic_ai.agent import abstract
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
from pydantic_ai.tool_manager import ToolManager

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.pydantic_ai import diagram
from agent_hook.adapters.pydantic_ai.abilities import ABILITIES
from agent_hook.adapters.pydantic_ai.function_tools import complaint
from agent_hook.adapters.pydantic_ai.record import AgentRecord, record_of
from agent_hook.adapters.pydantic_ai.requests import read_arguments
from agent_hook.adapters.pydantic_ai.streamed_requests import StreamedCall
from agent_hook.capture.edits import build
from agent_hook.control.waiting import Verdict
from agent_hook.engine.approvals import Interrupt, approval_events, hold_interrupts_async
from agent_hook.engine.calls import Call
from agent_hook.engine.questions import Event
from agent_hook.errors import Aborted, Refused
from agent_hook.process import switch
from agent_hook.shield import shielded

_EXTERNAL_EVENTS = {"result": {}, "retry": {"type": "string"}, "fail": {"type": "string"}}
_AFTER_TEXT = (
    "`break interrupt` could not hold this: run_stream had ended the run at the reply's text, before the call. "
    "run_stream_events does not"
)


def install() -> None:
    if ABILITIES.require(ToolManager, "resolve_deferred_tool_calls", without="hold its approvals and deferred tools"):
        patch(ToolManager, "resolve_deferred_tool_calls")(_resolving)
    without = "hold approvals and deferred tools under run_stream"
    if ABILITIES.require(abstract, "_FinalResultCut", without=without) and ABILITIES.require(
        abstract._FinalResultCut, "_defers_to_handlers", without=without
    ):
        patch(abstract._FinalResultCut, "_defers_to_handlers")(_streaming_on)


class _Deferral(Interrupt):
    def __init__(self, call: Call, record: AgentRecord, asked: ToolCallPart, is_approval: bool, metadata: Any) -> None:
        tool = record.tools.get(asked.tool_name)
        accepts = approval_events(tool and tool.tool_def.parameters_json_schema) if is_approval else _EXTERNAL_EVENTS
        prompt = {"tool": asked.tool_name, "args": read_arguments(asked)} | ({"metadata": metadata} if metadata else {})
        super().__init__(call, accepts, prompt)
        self.asked, self.is_approval = asked, is_approval
        self.warning = record.warning if call is not record else None
        self.stop.name = asked.tool_name
        self._validator = tool.args_validator if tool else None
        self._validation_context = record.context and record.context.validation_context
        self._is_gated = "pydantic_ai.gated_invocation" in (metadata or {})

    def check(self, event: Event) -> None:
        build(event.data, Any, (event.type,))  # Refuses placeholders.
        if event.type != "approve" or "args" not in event.data or self._validator is None:
            return
        if self._is_gated:
            raise Refused("Pydantic AI takes no new arguments for a call through a gate tool")
        try:
            self._validator.validate_python(event.data["args"], context=self._validation_context)
        except ValidationError as error:
            raise Refused(complaint(error)) from None


def _deferrals(call: Call, record: AgentRecord, requests: DeferredToolRequests) -> list[_Deferral]:
    return [
        _Deferral(call, record, asked, group is requests.approvals, requests.metadata.get(asked.tool_call_id))
        for group in (requests.approvals, requests.calls)
        for asked in group
    ]


def _as_answer(event: Event) -> Any:
    match event.type:
        case "approve":
            return ToolApproved(override_args=event.data.get("args"))
        case "reject":
            return ToolDenied(event.data["reason"]) if "reason" in event.data else ToolDenied()
        case "retry":
            return ModelRetry(event.data)
        case "fail":
            return ToolFailed(event.data)
    return event.data


def _as_event(answer: Any, is_approval: bool) -> tuple[str, Any]:
    if isinstance(answer, ModelRetry | ToolFailed):
        return "retry" if isinstance(answer, ModelRetry) else "fail", answer.message
    if not is_approval:
        return "result", answer
    if answer is False or isinstance(answer, ToolDenied):
        return "reject", {"reason": answer.message} if answer else None
    args = getattr(answer, "override_args", None)
    return "approve", None if args is None else {"args": args}


# Held inside the program's call.


@shielded
def _is_held(record: AgentRecord | None) -> bool:
    if record is None or record.apart or not record.session.gate.is_armed:
        return False
    with record.session.gate.lock:
        return record.session.gate.control.has_breakpoint("interrupt")


def _streaming_on(original: Any) -> Any:
    """`run_stream` stops at a deferred call, unless something may answer it."""

    async def _defers_to_handlers(self: Any, *rest: Any, **options: Any) -> bool:
        if await original(self, *rest, **options):
            return True
        record = record_of(getattr(self, "run_context", None))
        if record is not None and not record.apart and isinstance(record.request, StreamedCall):
            return record.request.reads_past_deferrals(bool(_is_held(record)))
        return bool(_is_held(record))

    return _defers_to_handlers


def _resolving(original: Any) -> Any:
    async def resolve_deferred_tool_calls(self: Any, requests: DeferredToolRequests, *rest: Any, **options: Any) -> Any:
        record = record_of(self.ctx)
        results = await _ask(record, requests) if record is not None else None
        if results is None:
            return await original(self, requests, *rest, **options)
        if (left := requests.remaining(results)) and (handled := await original(self, left, *rest, **options)):
            results.update(handled)
        return results

    return resolve_deferred_tool_calls


async def _ask(record: AgentRecord, requests: DeferredToolRequests) -> DeferredToolResults | None:
    if record.session.answers is None and not _is_held(record):
        return None
    deferrals = shielded(_deferrals)(record.step or record, record, requests) or []
    results = DeferredToolResults()
    for deferral, event in zip(deferrals, await hold_interrupts_async(deferrals), strict=True):
        if event is not None:
            answers = results.approvals if deferral.is_approval else results.calls
            answers[deferral.asked.tool_call_id] = _as_answer(event)
    record.approved_by_hand = set(results.approvals)
    return results if results.approvals or results.calls else None


async def hold_after_approval(record: AgentRecord, asked: ToolCallPart, deferral: CallDeferred) -> Any:
    """Pydantic AI asks only once a turn, so an approved tool that then defers would end the run unheld."""
    results = await _ask(
        record, DeferredToolRequests(calls=[asked], metadata={asked.tool_call_id: deferral.metadata or {}})
    )
    if results is None:
        raise deferral
    answer = results.calls[asked.tool_call_id]
    if isinstance(answer, Exception):
        raise answer
    return answer


# Parked until the program resumes.

_parked: dict[AgentRecord, tuple[str, list[_Deferral]]] = {}
"""Each with Pydantic AI's id of the run that stopped. Guarded by control's lock."""


@shielded
def park(record: AgentRecord) -> bool:
    """Whether the run ended on deferred tools, and so stays open."""
    result = record.agent_run.result if record.agent_run is not None else None
    if result is None or not isinstance(result.output, DeferredToolRequests):
        return False
    deferrals = _deferrals(record, record, result.output)
    last = record.step
    is_missed = last is not None and last.is_for_run_stream and last.name == diagram.REQUEST and _is_held(record)
    with record.session.gate.lock:
        _parked[record] = result.run_id, deferrals
        for deferral in deferrals:
            deferral.warning = _AFTER_TEXT if is_missed else deferral.warning
            deferral.park(functools.partial(_give_up, record, deferral.is_approval))
    return True


def _give_up(record: AgentRecord, is_approval: bool, verdict: Verdict) -> None:
    if verdict.how == "program" or record not in _parked:
        return
    for deferral in _parked.pop(record)[1]:
        if deferral.waiting is not None:
            deferral.waiting.withdraw()
    record.end(Aborted() if verdict.how == "abort" else ApprovalRequired() if is_approval else CallDeferred())


@shielded
def rejoin(agent_run: AgentRun[Any, Any]) -> AgentRecord | None:
    """The parked run that this one resumes."""
    results: DeferredToolResults | None = getattr(agent_run.next_node, "deferred_tool_results", None)
    session = switch.started_session()
    if results is None or session is None:
        return None
    answers = {**results.approvals, **results.calls}
    with session.gate.lock:
        record = next(_stopped_at(agent_run.all_messages(), answers), None)
        if record is None or record.session is not session:
            return None
        for deferral in _parked.pop(record)[1]:
            if deferral.asked.tool_call_id in answers:
                deferral.settle(*_as_event(answers[deferral.asked.tool_call_id], deferral.is_approval))
            elif deferral.waiting is not None:
                deferral.waiting.withdraw()
    return record


def _stopped_at(history: list[ModelMessage], answers: dict[str, Any]) -> Iterator[AgentRecord]:
    """Call ids may repeat between runs, so run ids decide, unless a web front end dropped them from the history."""
    reply = next((index for index in reversed(range(len(history))) if isinstance(history[index], ModelResponse)), 0)
    run_ids = {message.run_id for message in history[reply:]} - {None}
    for record, (run_id, deferrals) in reversed(_parked.items()):
        if (not run_ids or run_id in run_ids) and any(each.asked.tool_call_id in answers for each in deferrals):
            yield record
