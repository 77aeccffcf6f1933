"""One run of the SDK's `Runner`, which may span several calls of it when it waits for approvals."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from agent_hook.adapters.framework_call import FrameworkCall
from agent_hook.adapters.openai_agents import graph
from agent_hook.adapters.openai_agents.listed_tools import list_tools
from agent_hook.adapters.openai_agents.seams import ABILITIES
from agent_hook.control import catalog
from agent_hook.control.stops import Stop
from agent_hook.engine.calls import Call
from agent_hook.engine.interventions import CallSite
from agent_hook.engine.recorded_run import ActiveRun
from agent_hook.errors import Refused
from agent_hook.process import switch
from agent_hook.process.session import Session
from agent_hook.protocol.events import Edge, Graph, Hold
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.values import Json, Path
from agent_hook.shield import shielded

RUN_IS_OVER = "the run makes no more requests"
_NO_CONTEXT = "this run has no context, and the SDK rebuilds its messages for each request; `set args.messages` there"


class AwaitingApproval(Exception):
    """Never raised: it ends the record of a call that stopped for an approval."""

    def __str__(self) -> str:
        return "a tool call waits for approval"


class AgentsRun(ActiveRun):
    result_is_compared = True
    replays_state = False
    """Until it has a context: the messages that stand in for one are compared as the model's input."""

    def __init__(self, session: Session, name: str, thread_id: str | None) -> None:
        super().__init__(session, name, thread_id=thread_id, parent=session.open_call())
        self.refusals = {"say": RUN_IS_OVER}
        self.step: SdkCall | None = None
        """The visit to the current agent."""
        self.context: Any = None
        self.said: list[str] = []
        """The user's messages that are not in the run's history yet."""
        self.heard = 0
        """How many of those the model has answered."""
        self.approved_arguments: dict[str, str] = {}
        """What `send approve` put in place of the model's arguments, by tool call id."""
        self.waiting_agent_tools: set[str] = set()
        """The ids of the calls to agents, used as tools, that stopped for an approval."""
        self.say = None if "say" in ABILITIES.lost else self.said.append
        self._edges: set[Edge] = set()
        self._agents: set[str] = set()
        self._editor: Call | None = None
        self._running_tools: set[Call] = set()

    def is_interrupt(self, error: BaseException) -> bool:
        return isinstance(error, AwaitingApproval)

    def site(self, stop: Stop) -> CallSite:
        return _EndOfRun(self, stop)

    def follow(self, context: Any) -> None:
        """Makes the program's context the state. A run resumed from saved text has a new one."""
        self.context = context
        if self.has_context:
            self.state, self._state_is_implied, self.replays_state = context, False, True

    @property
    def has_context(self) -> bool:
        return not isinstance(self.context, str | int | float | None)

    @property
    def state_refusals(self) -> dict[str, str]:
        return {} if self.has_context else {"set state": _NO_CONTEXT}

    def edit_state(self, path: Path, value: Json, writer: Call) -> None:
        if not self.has_context:
            raise Refused(_NO_CONTEXT)
        self._editor = writer
        try:
            super().edit_state(path, value, writer)
        finally:
            self._editor = None

    def snapshot(self, writer: Call, label: str | None = None) -> None:
        """A replay repeats the changes of the calls that it answers, so none may be put down to the wrong call."""
        if self.has_context and writer is not self._editor and label is None:
            if writer.kind == "model":  # The work of a guardrail, or of the stream's reader.
                writer = writer.parent or self
            if writer is self.step and self._running_tools:
                return
        super().snapshot(writer, label)

    @contextlib.contextmanager
    def running(self, tool: Call) -> Iterator[None]:
        self._running_tools.add(tool)
        try:
            yield
        finally:
            self._running_tools.discard(tool)

    @shielded
    def declare_agent(self, start: Any) -> None:
        """Draws an agent and all it leads to, unless it is drawn already."""
        if start.name in self._agents:
            return
        found = graph.read_graph(start, is_initial=not self._agents)
        self._agents |= {node.id for node in found.nodes if node.kind == "state"}
        self._declare_new(found)
        for agent in graph.reachable(start, through_tools=True):
            catalog.note("state", agent.name)
            list_tools(agent.tools, self)
            if isinstance(model := getattr(agent.model, "model", agent.model), str):
                catalog.note("model", model)

    @shielded
    def declare_tools(self, tools: Iterable[Any]) -> None:
        """The tools of an MCP server are known only once a request offers them."""
        found = graph.read_tools(self.step.name, tools) if self.step else Graph()
        if not self._edges.issuperset(found.edges):
            self._declare_new(found)
            list_tools(tools, self)

    def _declare_new(self, found: Graph) -> None:
        self._edges.update(found.edges)
        self.declare(found)

    def end_step(self, error: BaseException | None = None) -> None:
        step, self.step = self.step, None
        if step is not None:
            step.end(error)

    def end(self, error: BaseException | None = None) -> None:
        self.end_step(error)
        super().end(error)


class _EndOfRun(CallSite):
    call: AgentsRun

    def describe(self, hold: Hold) -> dict[str, str]:
        return {**super().describe(hold), **self.call.refusals, **self.call.state_refusals}


def current_run() -> AgentsRun | None:
    """The run whose loop the running code is in."""
    session = switch.started_session()
    call = session.open_call() if session else None
    return call.run_record if call is not None and isinstance(call.run_record, AgentsRun) else None


class SdkCall(FrameworkCall):
    run_record: AgentsRun
    timeout: float | None = None
    """The time that the SDK allows the work inside this call."""

    def __init__(self, run: AgentsRun, kind: str, name: str, args: dict[str, Any]) -> None:
        super().__init__(run.session, kind, name, args)
        self.defined_at = run.defined_at
        self.refusals = {**self.refusals, **run.state_refusals, **ABILITIES.lost}
        for outer in outwards(self.parent):
            if isinstance(outer, SdkCall) and outer.timeout is not None:
                self.warn(f"this hold counts against the {outer.timeout:g} s timeout of the tool {outer.name}")

    def is_interrupt(self, error: BaseException) -> bool:
        return isinstance(error, AwaitingApproval)

    def refuse(self, reason: str, *words: str) -> None:
        self.refusals = {**self.refusals, **dict.fromkeys(words, reason)}

    def warn(self, warning: str) -> None:
        self.warning = "; ".join(filter(None, [self.warning, warning]))
