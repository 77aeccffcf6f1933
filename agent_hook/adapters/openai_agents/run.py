"""One run of the SDK's `Runner`, which may span several calls of it when it waits for approvals."""

import weakref
from collections.abc import Iterable
from typing import Any

from agents.agent import Agent
from agents.tool import FunctionTool, Tool

from agent_hook import kit
from agent_hook.adapters.openai_agents import function_tools, graph
from agent_hook.adapters.openai_agents.adapter import adapter

RUN_IS_OVER = "the run makes no more requests"
_NO_CONTEXT = "this run has no context, and the SDK rebuilds its messages for each request; `set args.messages` there"


class AwaitingApproval(Exception):
    """Ends the record of a call that stopped for an approval. The program never sees it."""

    def __str__(self) -> str:
        return "a tool call waits for approval"


class AgentsRun:
    def __init__(self, handle: kit.RunHandle) -> None:
        self.handle = handle
        self.step: kit.Handle | None = None
        """The visit to the current agent."""
        self.context: Any = None
        self.said: list[str] = []
        """The user's messages that are not in the run's history yet."""
        self.heard = 0
        """How many of those the model has answered."""
        self.running_tools = 0
        self.approved_arguments: dict[str, str] = {}
        """What `send approve` put in place of the model's arguments, by tool call id."""
        self.waiting_agent_tools: set[str] = set()
        """The ids of the calls to agents, used as tools, that stopped for an approval."""
        outer = current_run()
        self.asked: set[str | None] = outer.asked if outer else set()
        """The ids of the calls whose approvals `break interrupt` could hold, in the runs of its agent tools too."""
        self._edges: set[kit.Edge] = set()
        self._agents: set[str] = set()

        spec = handle.spec
        spec.owner, spec.say, spec.credit = self, self.said.append, self._credit
        spec.refuses, spec.control_flow, spec.compares_result = {"say": RUN_IS_OVER}, (AwaitingApproval,), True
        self.follow(None)

    def follow(self, context: Any) -> None:
        """Makes the program's context the state. A run that is resumed from saved text has a new context."""
        self.context = context
        self.handle.spec.refuses_inside = adapter.lost | ({} if self.has_context else {"set state": _NO_CONTEXT})
        if self.has_context:
            self.handle.follow_state(context, replays=True)

    @property
    def has_context(self) -> bool:
        return not isinstance(self.context, str | int | float | None)

    def _credit(self, call: kit.CallView) -> kit.CallView | None:
        """A replay repeats the changes of the calls that it answers, so none may be put down to the wrong call."""
        if not self.has_context:
            return call
        if call.kind == "model":  # Only a guardrail, or the reader of a stream, changes the context meanwhile.
            call = call.parent or call
        return None if self.running_tools and kit.Handle.of(call) == self.step else call

    @kit.shielded
    def declare_agent(self, start: Agent[Any]) -> None:
        """Draws an agent and all that it leads to, unless it is drawn already."""
        if start.name in self._agents:
            return
        found = graph.read_graph(start, is_initial=not self._agents)
        self._agents |= {node.id for node in found.nodes if node.kind == "state"}
        self._declare(found)
        for agent in graph.reachable(start, through_tools=True):
            self.handle.offer_name("state", agent.name)
            self._offer(agent.tools)
            if isinstance(model := getattr(agent.model, "model", agent.model), str):
                self.handle.offer_name("model", model)

    @kit.shielded
    def declare_tools(self, tools: list[Tool]) -> None:
        """The tools of an MCP server are known only once a request offers them."""
        found = graph.read_tools(self.step.name, tools) if self.step else kit.Graph()
        if not self._edges.issuperset(found.edges):
            self._declare(found)
            self._offer(tools)

    def _declare(self, found: kit.Graph) -> None:
        self._edges.update(found.edges)
        self.handle.declare(found)

    def _offer(self, tools: Iterable[Tool]) -> None:
        this_run = weakref.ref(self)

        def find_context() -> Any:
            run = current_run() or this_run()
            return run and run.context

        functions = (tool for tool in tools if isinstance(tool, FunctionTool))
        self.handle.offer_tools(function_tools.listing(tool, find_context) for tool in functions)

    def end_step(self, error: BaseException | None = None) -> None:
        step, self.step = self.step, None
        if step is not None:
            step.end(error)

    def end(self, error: BaseException | None = None) -> None:
        self.end_step(error)
        self.handle.end(error)


def current_run() -> AgentsRun | None:
    """The run whose loop the running code is in."""
    call = kit.current()
    owner = call.run.owner if call else None
    return owner if isinstance(owner, AgentsRun) else None
