"""One agent run as the debugger knows it, and what its steps and calls have in common."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from pydantic_ai import AgentRun, RunContext
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    RetryModelRequest,
    SkipModelRequest,
    SkipToolExecution,
)
from pydantic_ai.messages import ModelMessage
from pydantic_ai.toolsets import ToolsetTool
from pydantic_ai.usage import RequestUsage, RunUsage

from agent_hook.adapters.framework_call import FrameworkCall
from agent_hook.adapters.loop_diagram import LoopDiagram
from agent_hook.adapters.pydantic_ai import diagram
from agent_hook.adapters.pydantic_ai.answers import describe_failure, revive_failure
from agent_hook.capture.edits import Fields, edit
from agent_hook.engine.answer import Answer, stop_for_lack
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import follow_async
from agent_hook.engine.recorded_run import ActiveRun
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.values import Json, Path

if TYPE_CHECKING:
    from agent_hook.adapters.pydantic_ai.nodes import NodeStep
    from agent_hook.adapters.pydantic_ai.requests import ModelCall
    from agent_hook.process.session import Session

_CONTROL_FLOW = (ApprovalRequired, CallDeferred, RetryModelRequest, SkipModelRequest, SkipToolExecution)
_RUN_TIMEOUT = "the run's timeout= keeps ticking while it is held"

_running: dict[int, "AgentRecord"] = {}
"""By the identity of the run's message queue, which its graph and all its contexts share. A `run_id` may repeat."""


def record_of(holder: Any) -> "AgentRecord | None":
    """The record behind a `RunContext`, or behind a graph's state."""
    return _running.get(id(getattr(holder, "pending_messages", None)))


class AgentRecord(ActiveRun):
    """It outlives its `AgentRun` when that ends on deferred tools, so that the program's resume can join it."""

    result_is_compared = True

    def __init__(self, session: "Session", name: str, thread_id: str | None) -> None:
        super().__init__(session, name, state={}, thread_id=thread_id, parent=session.open_call())
        self.state = None
        self.agent_run: AgentRun[Any, Any] | None = None
        self.step: NodeStep | None = None
        self.request: ModelCall | None = None
        self.has_committed = False
        """Whether the outcome is settled, so that no request can follow."""
        self.approved_by_hand: set[str] = set()
        self._diagram = LoopDiagram(diagram.loop(), calls_tools=diagram.TOOLS)
        caller = next((each for each in outwards(self.parent) if isinstance(each, AgentCall)), None)
        self.caller: AgentCall | None = caller
        """The call of another agent that this one works for."""
        self.outer_warning = caller.record.warning if caller else None
        if caller is not None and caller.timeout is not None:
            self.outer_warning = f"the timeout of the tool {caller.name}, which runs this agent, keeps ticking"

    def follow(self, agent_run: AgentRun[Any, Any]) -> None:
        graph = agent_run.ctx
        self.agent_run, self.has_committed, self.say = agent_run, False, self._say
        self.state = lambda: {"deps": graph.deps.user_deps, "messages": graph.state.message_history}
        self.warning = _RUN_TIMEOUT if graph.deps.deadline is not None else self.outer_warning
        _running[id(graph.state.pending_messages)] = self
        self.snapshot(self)

    def let_go(self) -> None:
        """Keeps none of the program's objects alive."""
        if self.agent_run is not None:
            _running.pop(id(self.agent_run.ctx.state.pending_messages), None)
        self.snapshot(self)
        self.agent_run = self.state = self.step = self.request = self.say = self.result = None

    @property
    def context(self) -> RunContext[Any] | None:
        """What a tool would be given now. There is none before the first request."""
        return self.agent_run.ctx.deps.tool_manager.ctx if self.agent_run is not None else None

    @property
    def tools(self) -> dict[str, ToolsetTool[Any]]:
        """Those offered in the latest request."""
        return (self.agent_run.ctx.deps.tool_manager.tools if self.agent_run is not None else None) or {}

    def is_interrupt(self, error: BaseException) -> bool:
        return isinstance(error, _CONTROL_FLOW)

    def draw_tools(self, names: Iterable[str]) -> None:
        self._diagram.draw_tools(self, names)

    def charge(self, *spent: RunUsage | RequestUsage) -> None:
        """Tells the tools that run this agent with `usage=ctx.usage` what it adds to their own run's usage."""
        outer = self.caller.record.agent_run if self.caller is not None else None
        if self.caller and outer and self.agent_run and outer.ctx.state.usage is self.agent_run.ctx.state.usage:
            self.caller.delegated += spent
            self.caller.record.charge(*spent)

    def edit_state(self, path: Path, value: Json, writer: Call) -> None:
        request = self.request
        if request is not None and request.is_unsent and not request.is_being_revived and path[1:2] != ("deps",):
            raise Refused("this request was already built from the history; set args.messages changes it")
        live, kept = self.live_state(), self.live_state()
        edit(live, path, value, Fields(deps=Any, messages=list[ModelMessage]), in_place=True)
        if live["deps"] is not kept["deps"] or live["messages"] is not kept["messages"]:
            raise Refused("a run keeps the deps and the list it was given; only what is mutable inside can change")
        self.record_edit(writer)

    def _say(self, text: str) -> None:
        is_failing = self.step is not None and self.step.error is not None
        if self.agent_run is None or self.has_committed or is_failing or (self.request and self.request.is_output):
            raise Refused("this run makes no more requests, so the model would never see it")
        if self.request is not None and self.request.is_unsent:
            self.request.add_user_message(text, self.agent_run.all_messages())
        else:
            self.agent_run.enqueue(text)


class AgentCall(FrameworkCall):
    timeout: float | None = None
    """A tool's own. Its holds lie outside it, but those of an agent that it runs do not."""

    def __init__(self, record: AgentRecord, kind: str, name: str, args: dict[str, Any], parent: Call) -> None:
        super().__init__(record.session, kind, name, args, parent=parent)
        self.record = record
        self.delegated: list[RunUsage | RequestUsage] = []
        self.warning, self.defined_at = record.warning, record.where

    def is_interrupt(self, error: BaseException) -> bool:
        return isinstance(error, _CONTROL_FLOW)

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        return {"error": describe_failure(error)} if isinstance(error, Exception) else super().describe_answer(error)

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        if failure is not None:
            return Answer(error=revive_failure(failure, described.get("error")))
        return super().revive(result, described, None)

    async def run_dry(self, problem: str) -> NoReturn:
        """The recorded call was given up here. Unless that happens again in time, the replay stops."""
        await follow_async(stop_for_lack(self, problem, "awaiting"))
        raise EOFError(problem)

    @contextlib.contextmanager
    def ending_on_error(self) -> Iterator[None]:
        """For a call that spans several of the framework's, so that no one `with` can hold it."""
        try:
            yield
        except BaseException as error:
            self.end(error)
            raise

    def warn(self, warning: str) -> None:
        self.warning = "; ".join(filter(None, [self.record.warning, warning]))
