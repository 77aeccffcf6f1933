"""Makes a run of each call of `Runner.run`, `run_sync` and `run_streamed`."""

import traceback
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Any, TypeAlias

from agents.exceptions import InputGuardrailTripwireTriggered, MaxTurnsExceeded
from agents.run_state import RunState

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.openai_agents import parked
from agent_hook.adapters.openai_agents.run import AgentsRun, AwaitingApproval
from agent_hook.adapters.openai_agents.seams import find
from agent_hook.adapters.openai_agents.tools import ToolCall
from agent_hook.capture.locations import calling_line, is_program_file
from agent_hook.process import switch
from agent_hook.shield import shielded

_Loop: TypeAlias = Callable[[], Awaitable[Any]]

_called_at: ContextVar[str | None] = ContextVar("agdbg_runner_called_at", default=None)
"""`run_streamed` works in a task of its own, whose stack has no line of the program."""


def install() -> None:
    if sdk := find("run", "AgentRunner.run", without="see runs that are not streamed"):
        patch(sdk.AgentRunner, "run")(_wrap_run)
    if sdk := find("run", "AgentRunner.run_streamed", "start_streaming", without="see streamed runs"):
        patch(sdk, "start_streaming")(_wrap_streaming)
        patch(sdk.AgentRunner, "run_streamed")(_noting_the_caller)


def _noting_the_caller(original: Any) -> Any:
    def start(*args: Any, **kwargs: Any) -> Any:
        token = _called_at.set(calling_line())
        try:
            return original(*args, **kwargs)
        finally:
            _called_at.reset(token)

    return start


def _wrap_run(original: Any) -> Any:
    async def run(self: Any, starting_agent: Any, input: Any, *rest: Any, **options: Any) -> Any:
        def loop() -> Any:
            return original(self, starting_agent, input, *rest, **options)

        record = _open(starting_agent, input, input if isinstance(input, RunState) else None, options)
        return await (loop() if record is None else _record(record, loop))

    return run


def _wrap_streaming(original: Any) -> Any:
    async def start_streaming(*args: Any, **options: Any) -> None:
        async def loop() -> Any:
            await original(*args, **options)
            return options.get("streamed_result")

        resumed = options.get("run_state") if options.get("is_resumed_state") else None
        record = _open(options.get("starting_agent"), options.get("starting_input"), resumed, options)
        await (loop() if record is None else _record(record, loop, _error_kept_for_the_reader))

    return start_streaming


@shielded
def _open(agent: Any, given: Any, resumed: RunState[Any] | None, options: Mapping[str, Any]) -> AgentsRun | None:
    session = switch.session()
    if session is None:
        return None
    if resumed is not None and (joined := parked.join(session, resumed)):
        return joined
    config = options.get("run_config")
    thread = (
        getattr(options.get("session"), "session_id", None)
        or options.get("conversation_id")
        or (config.get("group_id") if isinstance(config, dict) else getattr(config, "group_id", None))
    )
    run = AgentsRun(session, getattr(agent, "name", "run"), thread)
    if resumed is None:
        run.args = {"input": given}  # A replay tells runs that began side by side apart by it.
    run.defined_at = calling_line() or _called_at.get() or _line_that_runs_the_loop()
    if tool_call := _agent_tool_call(run):
        tool_call.awaits_approval = False
    run.begin()
    run.declare_agent(agent)
    return run


def _line_that_runs_the_loop() -> str | None:
    """For `run_sync(...)` and `asyncio.run(Runner.run(...))`."""
    lines = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
    return next((f"{filename}:{line}" for filename, line in lines if is_program_file(filename)), None)


async def _record(
    run: AgentsRun, loop: _Loop, kept_error: Callable[[Any], Exception | None] = lambda result: None
) -> Any:
    try:
        with run.inside():
            try:
                result = await loop()
            except Exception as error:
                await _finish(run, error)
                raise
            error_for_reader = kept_error(result)
            if error_for_reader is None and getattr(result, "interruptions", None):
                _hand_over(run, result)
                return result
            if error_for_reader is None:
                run.set_result(getattr(result, "final_output", None))
            await _finish(run, error_for_reader)
    except BaseException as error:
        run.end(error)
        raise
    run.end(error_for_reader)
    return result


async def _finish(run: AgentsRun, error: Exception | None) -> None:
    run.end_step(error)
    await run.hold_async(run.last_phase(error))


def _agent_tool_call(run: AgentsRun) -> ToolCall | None:
    """The call that this run serves, if its agent is used as a tool."""
    return run.parent if isinstance(run.parent, ToolCall) and run.parent.is_agent else None


def _hand_over(run: AgentsRun, result: Any) -> None:
    if tool_call := _agent_tool_call(run):
        # The SDK passes these approvals up to the outermost run, which is the one that the program resumes.
        tool_call.awaits_approval = True
        run.end(AwaitingApproval())
    elif not parked.park(run, result):
        run.end(AwaitingApproval())


@shielded
def _error_kept_for_the_reader(result: Any) -> Exception | None:
    """A streamed loop ends quietly on these, and `stream_events()` raises them."""
    tripped = next((each for each in result.input_guardrail_results if each.output.tripwire_triggered), None)
    if tripped is not None:
        return InputGuardrailTripwireTriggered(tripped)
    if result.max_turns is not None and result.current_turn > result.max_turns and result.final_output is None:
        return MaxTurnsExceeded(f"Max turns ({result.max_turns}) exceeded")
    return None
