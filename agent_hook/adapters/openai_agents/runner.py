"""Makes a run of each call of `Runner.run`, `run_sync` and `run_streamed`."""

import traceback
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Any, TypeVar

from agents.agent import Agent
from agents.exceptions import InputGuardrailTripwireTriggered, MaxTurnsExceeded
from agents.result import RunResult, RunResultStreaming
from agents.run_state import RunState

from agent_hook import kit
from agent_hook.adapters.openai_agents import parked, sessions
from agent_hook.adapters.openai_agents.adapter import adapter
from agent_hook.adapters.openai_agents.run import AgentsRun, AwaitingApproval
from agent_hook.adapters.openai_agents.tools import ToolCall
from agent_hook.kit import values

_Result = TypeVar("_Result", RunResult, RunResultStreaming)

_called_at: ContextVar[str | None] = ContextVar("agdbg_runner_called_at", default=None)
"""`run_streamed` works in a task of its own, whose stack has no line of the program."""


@adapter.patch("agents.run:AgentRunner", "run", without="see runs that are not streamed")
def _wrap_run(original: Callable[..., Awaitable[RunResult]]) -> Callable[..., Awaitable[RunResult]]:
    async def run(self: object, starting_agent: Agent[Any], input: object, *rest: Any, **options: Any) -> RunResult:
        def loop() -> Awaitable[RunResult]:
            return original(self, starting_agent, input, *rest, **options)

        record = _open(starting_agent, input, input if isinstance(input, RunState) else None, options)
        return await (loop() if record is None else _record(record, loop))

    return run


@adapter.patch("agents.run:AgentRunner", "run_streamed", without="tell where a streamed run began", still_holds=True)
def _noting_the_caller(original: Callable[..., RunResultStreaming]) -> Callable[..., RunResultStreaming]:
    def start(*args: Any, **kwargs: Any) -> RunResultStreaming:
        token = _called_at.set(values.calling_line())
        try:
            return original(*args, **kwargs)
        finally:
            _called_at.reset(token)

    return start


@adapter.patch("agents.run", "start_streaming", without="see streamed runs")
def _wrap_streaming(original: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]:
    async def start_streaming(*, streamed_result: RunResultStreaming, **options: Any) -> None:
        async def loop() -> RunResultStreaming:
            await original(streamed_result=streamed_result, **options)
            return streamed_result

        resumed = options.get("run_state") if options.get("is_resumed_state") else None
        record = _open(options["starting_agent"], options.get("starting_input"), resumed, options)
        await (loop() if record is None else _record(record, loop))

    return start_streaming


@kit.shielded
def _open(
    agent: Agent[Any], given: object, resumed: RunState[Any] | None, options: Mapping[str, Any]
) -> AgentsRun | None:
    sessions.watch(options.get("session"))
    if resumed is not None and (joined := parked.join(resumed)):
        return joined
    config = options.get("run_config")
    spec = kit.Run(
        getattr(agent, "name", "run"),
        {"input": given} if resumed is None else {},  # By this, a replay tells apart runs that began side by side.
        where=_called_at.get() or _line_that_runs_the_loop(),
        thread_id=sessions.id_of(options.get("session"))
        or options.get("conversation_id")
        or (config.get("group_id") if isinstance(config, dict) else getattr(config, "group_id", None)),
        replays_state=False,  # Until there is a context, the state is the model's input, which is compared anyway.
    )
    if (handle := kit.prepare(spec)) is None:
        return None
    run = AgentsRun(handle)
    if tool_call := _agent_tool_call(run):
        tool_call.awaits_approval = False
    handle.begin()
    run.declare_agent(agent)
    return run


def _line_that_runs_the_loop() -> str | None:
    """For `run_sync(...)` and `asyncio.run(Runner.run(...))`."""
    lines = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
    return next((f"{filename}:{line}" for filename, line in lines if values.is_program_file(filename)), None)


async def _record(run: AgentsRun, loop: Callable[[], Awaitable[_Result]]) -> _Result:
    try:
        with run.handle.inside():
            result = await loop()
    except BaseException as error:
        await _finish(run, error)
        raise
    kept_error = _error_kept_for_the_reader(result) if isinstance(result, RunResultStreaming) else None
    if kept_error is not None or not result.interruptions:
        await _finish(run, kept_error, result.final_output)
    elif tool_call := _agent_tool_call(run):
        # The SDK passes these approvals up to the outermost run, which is the one that the program resumes.
        tool_call.awaits_approval = True
        run.end(AwaitingApproval())
    elif parked.park(run, result, result.interruptions) is None:
        run.end(AwaitingApproval())
    return result


async def _finish(run: AgentsRun, error: BaseException | None, output: Any = None) -> None:
    run.end_step(error)
    await (run.handle.after(output) if error is None else run.handle.failed(error))
    run.end(error)


def _agent_tool_call(run: AgentsRun) -> ToolCall | None:
    """The call that this run serves, if its agent is used as a tool."""
    owner = run.handle.parent and run.handle.parent.owner
    return owner if isinstance(owner, ToolCall) and owner.is_agent else None


@kit.shielded
def _error_kept_for_the_reader(result: RunResultStreaming) -> Exception | None:
    """A streamed loop ends quietly on these, and `stream_events()` raises them."""
    tripped = next((each for each in result.input_guardrail_results if each.output.tripwire_triggered), None)
    if tripped is not None:
        return InputGuardrailTripwireTriggered(tripped)
    if result.max_turns is not None and result.current_turn > result.max_turns and result.final_output is None:
        return MaxTurnsExceeded(f"Max turns ({result.max_turns}) exceeded")
    return None
