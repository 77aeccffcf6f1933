"""Makes a step of each visit to an agent: its turns, from the first to a handoff or the final output."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from agents.agent import Agent
from agents.items import InputItem
from agents.run_internal.run_steps import NextStepFinalOutput, NextStepHandoff, NextStepRunAgain, SingleStepResult

from agent_hook import kit
from agent_hook.adapters.openai_agents.adapter import adapter
from agent_hook.adapters.openai_agents.run import RUN_IS_OVER, AgentsRun, current_run

_Turn = Callable[..., Awaitable[SingleStepResult]]
_TURNS = {
    "agents.run": ("run_single_turn", "resolve_interrupted_turn"),
    "agents.run_internal.run_loop": ("run_single_turn_streamed", "resolve_interrupted_turn"),
}
_REFUSALS = {
    "set args": "an agent has no arguments; its request can be edited at `break model`",
    "return": "the SDK cannot skip an agent; `return` at its model call answers for it",
    "retry": "the SDK cannot run an agent's turns again; `retry` its model or tool call",
}


def _wrap_turn(original: _Turn) -> _Turn:
    parameters = list(inspect.signature(original).parameters)

    async def turn(*args: Any, **kwargs: Any) -> SingleStepResult:
        given = dict(zip(parameters, args, strict=False)) | kwargs
        if (run := current_run()) is None or (step := _visit(run, given)) is None:
            return await original(*args, **kwargs)
        if not step.has_begun:
            await step.before()
        try:
            with step.inside():
                result = await original(*args, **kwargs)
        except Exception as error:
            step.refuse(RUN_IS_OVER, "say", "return")
            await step.failed(error)
            raise
        _save_what_was_said(run, result, given)
        await _leave_if_done(run, step, result)
        return result

    return turn


@kit.shielded
def _visit(run: AgentsRun, given: Mapping[str, Any]) -> kit.Handle | None:
    """The visit that this turn belongs to, which may not have begun yet."""
    agent: Agent[Any] = given["bindings"].public_agent
    run.follow(given["context_wrapper"].context)
    run.declare_agent(agent)
    returns = agent.output_type if isinstance(agent.output_type, type) else Any
    run.step = run.step or kit.prepare(kit.Step(agent.name, returns=returns, refuses=_REFUSALS))
    return run.step


async def _leave_if_done(run: AgentsRun, step: kit.Handle, result: SingleStepResult) -> None:
    outcome = result.next_step
    if isinstance(outcome, NextStepHandoff):
        step.refuse("the handoff is made; edit the reply that asks for it, at `break model after`", "set result")
        await step.after({"handoff": outcome.new_agent.name})
        run.end_step()
    elif isinstance(outcome, NextStepFinalOutput):
        step.allow("return")
        await step.after(outcome.output)
        run.end_step()
        outcome.output = step.result
        if run.said:
            result.next_step = NextStepRunAgain()


@kit.shielded
def _save_what_was_said(run: AgentsRun, result: SingleStepResult, given: Mapping[str, Any]) -> None:
    heard, run.said[: run.heard], run.heard = run.said[: run.heard], [], 0
    if heard and given.get("server_conversation_tracker") is None:  # Otherwise the server keeps the history.
        items = [InputItem(given["bindings"].public_agent, {"role": "user", "content": text}) for text in heard]
        result.new_step_items = [*items, *result.new_step_items]
        if result.session_step_items is not None:
            result.session_step_items = [*items, *result.session_step_items]


for _module, _names in _TURNS.items():
    adapter.patch(_module, *_names, without="hold at an agent, see the context, or `say`", loses=("say",))(_wrap_turn)
