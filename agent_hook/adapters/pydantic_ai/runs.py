"""`Agent.iter`, which `run`, `run_sync` and every streamed form go through."""

import contextlib
import sys
from collections.abc import AsyncIterator
from types import FrameType
from typing import Any

from pydantic_ai import Agent, AgentRun

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.loop_diagram import delegation
from agent_hook.adapters.pydantic_ai import deferred, nodes
from agent_hook.adapters.pydantic_ai.abilities import ABILITIES
from agent_hook.adapters.pydantic_ai.function_tools import declare_own_tools
from agent_hook.adapters.pydantic_ai.record import AgentRecord
from agent_hook.capture.locations import is_program_file
from agent_hook.process import switch
from agent_hook.shield import shielded


def install() -> None:
    if not ABILITIES.require(Agent, "iter", without="see its runs"):
        return

    @patch(Agent, "iter")
    def _(original: Any) -> Any:
        # Pydantic AI names an agent after the caller's variable, and looks past frames whose `self` is that agent.
        @contextlib.asynccontextmanager
        async def iter(self: Agent[Any, Any], *args: Any, **kwargs: Any) -> AsyncIterator[AgentRun[Any, Any]]:
            record = agent_run = None
            try:
                async with original(self, *args, **kwargs) as agent_run:
                    record = _open(self, agent_run)
                    with record.inside() if record else contextlib.nullcontext():
                        yield agent_run
                if record is not None:
                    await nodes.reach_end(record)
            except BaseException as error:
                if agent_run is None and (record := _begin(self, None)) is not None:
                    declare_own_tools(self, record)
                if record is not None:
                    await _close(record, error)
                raise
            if record is not None:
                await _close(record, None)

        return iter


@shielded
def _open(agent: Agent[Any, Any], agent_run: AgentRun[Any, Any]) -> AgentRecord | None:
    record = deferred.rejoin(agent_run) or _begin(agent, agent_run)
    if record is not None:
        record.follow(agent_run)
        declare_own_tools(agent, record)
    return record


@shielded
def _begin(agent: Agent[Any, Any], agent_run: AgentRun[Any, Any] | None) -> AgentRecord | None:
    session = switch.session()
    if session is None:
        return None
    record = AgentRecord(session, agent.name or "agent", agent_run.conversation_id if agent_run else None)
    if agent_run is not None:  # By this a replay tells apart the runs that begin side by side.
        record.args = {"user_prompt": agent_run.ctx.deps.prompt}
    if record.caller is not None and record.caller.kind == "tool":
        record.caller.record.declare(delegation(record.caller.name, record.name))
    record.defined_at = _caller_of_run_sync()
    record.begin()
    return record


def _caller_of_run_sync() -> str | None:
    """The line of the program lies beyond the event loop, where the search for it ordinarily stops."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != "run_sync":
        frame = frame.f_back
    caller = frame and frame.f_back
    if caller is None or not is_program_file(caller.f_code.co_filename):
        return None
    return f"{caller.f_code.co_filename}:{caller.f_lineno}"


async def _close(record: AgentRecord, error: BaseException | None) -> None:
    record.has_committed = True
    is_parked = False
    try:
        if record.step is not None:
            record.step.end(error)
        is_parked = error is None and bool(deferred.park(record))
        if not is_parked:
            await record.hold_async(record.last_phase(error))
    except BaseException as raised:
        error = raised
        raise
    finally:
        shielded(record.let_go)()
        if not is_parked:
            record.end(error)
