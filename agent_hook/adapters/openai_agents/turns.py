"""Makes a step of each visit to an agent: its turns, from the first to a handoff or the final output."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from agents.items import InputItem

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.openai_agents.run import RUN_IS_OVER, AgentsRun, SdkCall, current_run
from agent_hook.adapters.openai_agents.seams import find
from agent_hook.shield import shielded

_TURNS = {
    "run": ("run_single_turn", "resolve_interrupted_turn"),
    "run_internal.run_loop": ("run_single_turn_streamed", "resolve_interrupted_turn"),
}
_OUTCOMES = ("NextStepFinalOutput", "NextStepHandoff", "NextStepRunAgain")


class _Visit(SdkCall):
    def __init__(self, run: AgentsRun, agent: Any) -> None:
        super().__init__(run, "step", agent.name, {})
        self._output_type = agent.output_type if isinstance(agent.output_type, type) else Any
        self.refuse("an agent has no arguments; its request can be edited at `break model`", "set args")
        self.refuse("the SDK cannot skip an agent; `return` at its model call answers for it", "return")
        self.refuse("the SDK cannot run an agent's turns again; `retry` its model or tool call", "retry")

    def result_type(self) -> Any:
        return self._output_type

    def hand_off(self, agent: Any) -> str:
        self.refuse("the handoff is made; edit the reply that asks for it, at `break model after`", "set result")
        return self.succeed({"handoff": agent.name})

    def answer(self, output: Any) -> str:
        self.refusals = {word: reason for word, reason in self.refusals.items() if word != "return"}
        return self.succeed(output)

    def fail(self, error: BaseException) -> str | None:
        self.refuse(RUN_IS_OVER, "say", "return")
        return super().fail(error)


def install() -> None:
    without, loses = "hold at an agent, see the context, or `say`", ("say", "set state")
    outcomes = find("run_internal.run_steps", *_OUTCOMES, without=without, loses=loses)
    for module, names in _TURNS.items() if outcomes else ():
        if sdk := find(module, *names, without=without, loses=loses):
            for name in names:
                patch(sdk, name)(lambda original: _wrap_turn(original, outcomes))


def _wrap_turn(original: Any, outcomes: Any) -> Any:
    parameters = list(inspect.signature(original).parameters)

    async def turn(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(parameters, args, strict=False)) | kwargs
        run = current_run()
        agent = run and _prepare(run, given)
        if run is None or agent is None:
            return await original(*args, **kwargs)
        result = await _take_turn(run, agent, lambda: original(*args, **kwargs))
        _save_what_was_said(run, agent, result, given)
        await _leave_if_done(run, result, outcomes)
        return result

    return turn


@shielded
def _prepare(run: AgentsRun, given: Mapping[str, Any]) -> Any:
    agent = given["bindings"].public_agent
    run.follow(given["context_wrapper"].context)
    run.declare_agent(agent)
    return agent


async def _take_turn(run: AgentsRun, agent: Any, turn: Callable[[], Awaitable[Any]]) -> Any:
    is_first = run.step is None
    step = run.step = run.step or _Visit(run, agent)
    if is_first:
        step.begin()
    with step.inside():
        try:
            if is_first:
                await step.hold_async("before")
            return await turn()
        except Exception as error:
            await step.hold_async(step.fail(error))
            raise


async def _leave_if_done(run: AgentsRun, result: Any, outcomes: Any) -> None:
    step = run.step
    outcome: Any = getattr(result, "next_step", None)
    is_final = isinstance(outcome, outcomes.NextStepFinalOutput)
    if not isinstance(step, _Visit) or not (is_final or isinstance(outcome, outcomes.NextStepHandoff)):
        return
    with step.inside():
        await step.hold_async(step.answer(outcome.output) if is_final else step.hand_off(outcome.new_agent))
    run.end_step()
    if is_final and run.said:
        result.next_step = outcomes.NextStepRunAgain()
    elif is_final:
        outcome.output = step.result


@shielded
def _save_what_was_said(run: AgentsRun, agent: Any, result: Any, given: Mapping[str, Any]) -> None:
    heard, run.said[: run.heard], run.heard = run.said[: run.heard], [], 0
    if heard and given.get("server_conversation_tracker") is None:  # Otherwise the server keeps the history.
        items = [InputItem(agent, {"role": "user", "content": text}) for text in heard]
        result.new_step_items = [*items, *result.new_step_items]
        if result.session_step_items is not None:
            result.session_step_items = [*items, *result.session_step_items]
