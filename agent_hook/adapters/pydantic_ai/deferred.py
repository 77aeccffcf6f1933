"""Approvals and external tools: held inside the program's call under `break interrupt`, and otherwise parked."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_ai import AgentRun, DeferredToolRequests, DeferredToolResults, ToolApproved, ToolDenied
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.tool_manager import ToolManager

from agent_hook import kit
from agent_hook.adapters.pydantic_ai import diagram
from agent_hook.adapters.pydantic_ai.adapter import ADAPTER
from agent_hook.adapters.pydantic_ai.answers import read_arguments
from agent_hook.adapters.pydantic_ai.streamed_requests import StreamedRequest
from agent_hook.adapters.pydantic_ai.watched_run import WatchedRun, run_of
from agent_hook.kit.values import build

_EXTERNAL_EVENTS = {"result": {}, "retry": {"type": "string"}, "fail": {"type": "string"}}
_AFTER_TEXT = (
    "`break interrupt` could not hold this: run_stream had ended the run at the reply's text, before the call. "
    "run_stream_events does not"
)


def _interrupts(run: WatchedRun, requests: DeferredToolRequests) -> dict[str, kit.Interrupt]:
    """Returns them by the id of their tool call."""
    return {
        asked.tool_call_id: _interrupt(
            run, asked, group is requests.approvals, requests.metadata.get(asked.tool_call_id)
        )
        for group in (requests.approvals, requests.calls)
        for asked in group
    }


def _interrupt(run: WatchedRun, asked: ToolCallPart, is_approval: bool, metadata: Any) -> kit.Interrupt:
    name, args, tool = asked.tool_name, read_arguments(asked), run.tools.get(asked.tool_name)
    validator = tool.args_validator if tool else None
    validation_context = run.context and run.context.validation_context

    def check(event: kit.Event) -> None:
        build(event.data, Any, (event.type,))  # This refuses placeholders.
        if event.type != "approve" or "args" not in event.data or validator is None:
            return
        if "pydantic_ai.gated_invocation" in (metadata or {}):
            raise kit.Refused("Pydantic AI takes no new arguments for a call through a gate tool")
        try:
            validator.validate_python(event.data["args"], context=validation_context)
        except ValidationError as error:
            raise kit.complaint(error) from None

    interrupt = (
        kit.Approval(name, args, schema=tool and tool.tool_def.parameters_json_schema, check=check)
        if is_approval
        else kit.Interrupt(_EXTERNAL_EVENTS, {"tool": name, "args": args}, name=name, check=check)
    )
    if metadata:
        interrupt.prompt["metadata"] = metadata
    return interrupt


def _as_answer(event: kit.Event) -> Any:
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


def _as_event(answer: Any, is_approval: bool) -> kit.Event:
    if isinstance(answer, ModelRetry | ToolFailed):
        return kit.Event("retry" if isinstance(answer, ModelRetry) else "fail", answer.message)
    if not is_approval:
        return kit.Event("result", answer)
    if answer is False or isinstance(answer, ToolDenied):
        return kit.Event("reject", {"reason": answer.message} if answer else None)
    args = getattr(answer, "override_args", None)
    return kit.Event("approve", None if args is None else {"args": args})


# Held inside the program's call.


@ADAPTER.patch(
    "pydantic_ai.agent.abstract:_FinalResultCut",
    "_defers_to_handlers",
    without="hold approvals and deferred tools under run_stream",
)
def _streaming_on(original: Any) -> Any:
    """`run_stream` stops at a deferred call, unless something may answer it."""

    async def defers_to_handlers(self: Any, *rest: Any, **options: Any) -> bool:
        if await original(self, *rest, **options):
            return True
        if (run := run_of(getattr(self, "run_context", None))) is None:
            return False
        is_held = run.handle.may_hold("interrupt")
        return run.request.reads_past_deferrals(is_held) if isinstance(run.request, StreamedRequest) else is_held

    return defers_to_handlers


@ADAPTER.patch(ToolManager, "resolve_deferred_tool_calls", without="hold its approvals and deferred tools")
def _resolving(original: Any) -> Any:
    async def resolve(self: ToolManager[Any], requests: DeferredToolRequests, *rest: Any, **options: Any) -> Any:
        results = await _ask(run, requests) if (run := run_of(self.ctx)) else None
        if results is None:
            return await original(self, requests, *rest, **options)
        if (left := requests.remaining(results)) and (handled := await original(self, left, *rest, **options)):
            results.update(handled)
        return results

    return resolve


async def _ask(run: WatchedRun, requests: DeferredToolRequests) -> DeferredToolResults | None:
    if not (run.handle.is_in_replay or run.handle.may_hold("interrupt")):
        return None
    interrupts = kit.shielded(_interrupts)(run, requests) or {}
    events = await (run.step or run.handle).ask(*interrupts.values())
    results = DeferredToolResults()
    for (call_id, interrupt), event in zip(interrupts.items(), events, strict=True):
        if event is not None:
            answers = results.approvals if isinstance(interrupt, kit.Approval) else results.calls
            answers[call_id] = _as_answer(event)
    run.approved_by_hand = set(results.approvals)
    return results if results.approvals or results.calls else None


async def hold_after_approval(run: WatchedRun, asked: ToolCallPart, deferral: CallDeferred) -> Any:
    """Pydantic AI asks only once a turn, so an approved tool that then defers would end the run unheld."""
    requests = DeferredToolRequests(calls=[asked], metadata={asked.tool_call_id: deferral.metadata or {}})
    if (results := await _ask(run, requests)) is None:
        raise deferral
    answer = results.calls[asked.tool_call_id]
    if isinstance(answer, Exception):
        raise answer
    return answer


# Parked until the program resumes.


@dataclass
class _Stopped:
    run: WatchedRun
    run_id: str
    interrupts: dict[str, kit.Interrupt]


@kit.shielded
def park(run: WatchedRun) -> bool:
    """Returns whether the run ended on deferred tools, and so stays open."""
    result = run.agent_run.result if run.agent_run is not None else None
    if result is None or not isinstance(result.output, DeferredToolRequests):
        return False
    stopped = _Stopped(run, result.run_id, _interrupts(run, result.output))
    was_cut_off = run.is_run_stream and run.step is not None and run.step.name == diagram.REQUEST
    parked = kit.park(run.handle, stopped, ApprovalRequired() if result.output.approvals else CallDeferred())
    for interrupt in stopped.interrupts.values():
        interrupt.warning = _AFTER_TEXT if was_cut_off and run.handle.may_hold("interrupt") else None
        parked.add(interrupt)
    return True


@kit.shielded
def rejoin(agent_run: AgentRun[Any, Any]) -> WatchedRun | None:
    """Finds the parked run that this one resumes.

    Call ids may repeat between runs, so run ids decide, unless a web front end dropped them from the history.
    """
    results: DeferredToolResults | None = getattr(agent_run.next_node, "deferred_tool_results", None)
    if results is None:
        return None
    answers, history = {**results.approvals, **results.calls}, agent_run.all_messages()
    reply = next((index for index in reversed(range(len(history))) if isinstance(history[index], ModelResponse)), 0)
    run_ids = {message.run_id for message in history[reply:]} - {None}
    for parked in kit.parked(_Stopped):
        stopped: _Stopped = parked.key
        answered = {call_id: each for call_id, each in stopped.interrupts.items() if call_id in answers}
        if answered and (not run_ids or stopped.run_id in run_ids):
            for call_id, interrupt in answered.items():
                parked.settle(interrupt, _as_event(answers[call_id], isinstance(interrupt, kit.Approval)))
            if parked.close():
                return stopped.run
    return None
