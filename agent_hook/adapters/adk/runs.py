"""Runs, their steps, and the confirmations with which ADK ends a run early."""

import contextlib
from collections.abc import AsyncGenerator, Callable
from typing import Any

from google.adk.agents import BaseAgent
from google.adk.plugins import BasePlugin
from google.adk.runners import Runner
from google.adk.workflow import BaseNode, _node_runner
from google.genai import types

from agent_hook import kit
from agent_hook.adapters.adk import tools
from agent_hook.adapters.adk.adapter import adapter
from agent_hook.adapters.adk.invocation import Invocation, diagram_of
from agent_hook.kit import clocks, unseen
from agent_hook.kit.spans import spanning

_CONFIRM = "adk_request_confirmation"
_OTHER_REQUESTS = {"adk_request_credential": "credentials", "adk_request_input": "input"}
Events = AsyncGenerator[Any, None]


class _Plugin(BasePlugin):  # type: ignore[misc]
    async def before_model_callback(self, *, callback_context: Any, llm_request: Any, **_: Any) -> None:
        _offer_tools(callback_context, llm_request)

    async def after_model_callback(self, *, callback_context: Any, **_: Any) -> None:
        found, agent = kit.enclosing(Invocation), callback_context.agent_name
        if found is not None and (turn := found.owner.turns.pop(agent, None)):
            turn.answered(agent)

    async def before_tool_callback(self, *, tool: Any, **_: Any) -> None:
        tools.watch(tool)


@kit.shielded
def _offer_tools(context: Any, request: Any) -> None:
    if (found := kit.enclosing(Invocation)) is not None:
        found.run.offer_tools([tools.listing(name, tool) for name, tool in request.tools_dict.items()])
        found.owner.draw_tools(found.run, context.agent_name, list(request.tools_dict))
        found.owner.turns[context.agent_name] = unseen.ModelTurn()


@adapter.patch(Runner, "run_async", without="see its runs")
def _running(original: Any) -> Any:
    async def run_async(self: Any, **options: Any) -> Events:
        run = kit.prepare(lambda: _describe_run(self, options))
        source = original(self, **options) if run is None else _confirming(run, original, self, options)
        async with contextlib.aclosing(spanning(run, source, _result_in)) as events:
            async for event in events:
                yield event

    return run_async


@adapter.patch(Runner, "run_live", without="warn of a live session", still_holds=True)
def _running_live(original: Any) -> Any:
    async def run_live(*args: Any, **options: Any) -> Events:
        if kit.is_on():
            unseen.tell("ADK's run_live is not covered: expect no breakpoint to hold its model or its tools")
        async with contextlib.aclosing(original(*args, **options)) as events:
            async for event in events:
                yield event

    return run_live


def _describe_run(runner: Any, options: dict[str, Any]) -> kit.Run:
    if runner.plugin_manager.get_plugin("agdbg") is None:
        runner.plugin_manager.register_plugin(_Plugin("agdbg"))
    invocation = Invocation()
    return kit.Run(
        runner.agent.name,
        {"message": _text_of(options.get("new_message"))},
        owner=invocation,
        thread_id=options.get("session_id"),
        graph=diagram_of(runner.agent),
        implies_state=False,
        write_state=invocation.write_state,
    )


def _text_of(content: Any) -> str | None:
    return (
        "".join(part.text for part in getattr(content, "parts", None) or () if part.text and not part.thought) or None
    )


def _result_in(event: Any) -> Any:
    return None if event.partial else _text_of(event.content) or event.output


async def _confirming(run: kit.Handle, original: Any, runner: Any, options: dict[str, Any]) -> Events:
    """Where the user may answer a confirmation, its events wait until it is clear whether the program must see them."""
    while True:
        withheld: list[Any] = []
        async with contextlib.aclosing(original(runner, **options)) as events:
            async for event in events:
                for wanted in filter(None, (_OTHER_REQUESTS.get(each.name) for each in event.get_function_calls())):
                    unseen.tell_unheld("interrupt", f"ADK's request for {wanted}, which goes to the program")
                is_asking = event.actions.requested_tool_confirmations or _requests_in([event])
                if withheld or (is_asking and (run.may_hold("interrupt") or run.is_in_replay)):
                    withheld.append(event)
                else:
                    yield event
        requests = _requests_in(withheld)
        answers = await run.ask(*map(_approval_for, requests), as_one=True) if requests else []
        responses = [_response(run.owner, *pair) for pair in zip(requests, answers, strict=True) if pair[1]]
        for event in withheld:
            if not (responses and (event.actions.requested_tool_confirmations or _requests_in([event]))):
                yield event
        if not responses:
            return
        options = options | {"new_message": types.Content(role="user", parts=responses), "state_delta": None}


def _requests_in(events: list[Any]) -> list[Any]:
    return [call for event in events for call in event.get_function_calls() if call.name == _CONFIRM]


def _approval_for(request: Any) -> kit.Approval:
    asked = request.args["originalFunctionCall"]
    return kit.Approval(asked["name"], asked.get("args", {}), check=_has_no_reason)


def _has_no_reason(event: kit.Event) -> None:
    if event.data.get("reason"):
        raise kit.Refused("ADK does not tell the model why a call was rejected; use `send reject` alone")


def _response(invocation: Invocation, request: Any, answer: Any) -> Any:
    if (args := answer.data.get("args")) is not None:
        invocation.approved_args[request.args["originalFunctionCall"]["id"]] = args
    confirmation = {"confirmed": answer.type == "approve"}
    return types.Part(function_response=types.FunctionResponse(id=request.id, name=_CONFIRM, response=confirmation))


def _stepping(is_step: Callable[[Any], bool]) -> Callable[[Any], Any]:
    def replacement(original: Any) -> Any:
        async def step(self: Any, *args: Any, **options: Any) -> Events:
            context = args[0] if args else options.get("parent_context", options.get("ctx"))
            call = kit.prepare(lambda: _describe_step(self, context) if is_step(self) else None)
            async with contextlib.aclosing(spanning(call, original(self, *args, **options), _result_in)) as events:
                async for event in events:
                    if call is not None:
                        call.owner.invocation.save_edits_with(event)
                    yield event

        return step

    return replacement


class _Visit:
    """The owner of a step."""

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation


def _describe_step(node: Any, context: Any) -> kit.Step | None:
    if (found := kit.enclosing(Invocation)) is None:
        return None
    invocation: Invocation = found.owner
    invocation.session = context.session
    found.run.follow_state(lambda: invocation.session.state)
    return kit.Step(node.name, owner=_Visit(invocation))


# An agent in a workflow passes through both methods.
adapter.patch(BaseAgent, "run_async", without="see its agents")(_stepping(lambda agent: True))
adapter.patch(BaseNode, "run", without="see its nodes")(_stepping(lambda node: not isinstance(node, BaseAgent)))
adapter.replace(_node_runner, "asyncio", clocks.ASYNCIO, without="stop a node's timeout in a hold", still_holds=True)
