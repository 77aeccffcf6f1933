"""One agent run, with what the adapter must remember between Pydantic AI's calls."""

import contextlib
from collections.abc import Iterator
from typing import Any, Protocol

from pydantic_ai import AgentRun, RunContext
from pydantic_ai.messages import ModelMessage
from pydantic_ai.toolsets import ToolsetTool

from agent_hook import kit
from agent_hook.adapters.pydantic_ai import diagram
from agent_hook.kit.values import Json, Path, edit

_running: dict[int, "WatchedRun"] = {}
"""The key is the identity of a run's message queue, which its graph and its contexts share. A `run_id` may repeat."""


def run_of(holder: object) -> "WatchedRun | None":
    """Finds the run behind a `RunContext`, or behind a graph's state."""
    return _running.get(id(getattr(holder, "pending_messages", None)))


class OpenRequest(Protocol):
    """The model request that a run is making."""

    is_answered: bool

    @property
    def is_unsent(self) -> bool: ...

    @property
    def is_output(self) -> bool: ...

    def add_user_message(self, text: str, history: list[ModelMessage]) -> None: ...


class WatchedRun:
    """It outlives an `AgentRun` that ends on deferred tools, so that the program's resume can join it."""

    def __init__(self, handle: kit.RunHandle) -> None:
        self.handle = handle
        self.diagram = kit.LoopDiagram(diagram.loop(), calls_tools=diagram.TOOLS)
        self.agent_run: AgentRun[Any, Any] | None = None
        self.step: kit.Handle | None = None
        self.request: OpenRequest | None = None
        self.is_run_stream = False
        self.has_committed = False
        """Whether the outcome is settled, so that no request can follow."""
        self.approved_by_hand: set[str] = set()

    def follow(self, agent_run: AgentRun[Any, Any], *, is_run_stream: bool) -> None:
        spec = self.handle.spec
        self.agent_run, self.is_run_stream, self.has_committed = agent_run, is_run_stream, False
        spec.say, spec.write_state = self._say, self._write_state
        spec.timeout = "the run's timeout=" if agent_run.ctx.deps.deadline is not None else None
        _running[id(agent_run.ctx.state.pending_messages)] = self
        self.handle.follow_state(self._state)
        self.handle.snapshot()

    def let_go(self) -> None:
        """Drops the program's objects, so that a parked run keeps none of them alive."""
        if self.agent_run is not None:
            _running.pop(id(self.agent_run.ctx.state.pending_messages), None)
            self.handle.snapshot()
        self.handle.follow_state(None)
        self.agent_run = self.step = self.request = self.handle.spec.say = self.handle.spec.write_state = None

    @property
    def context(self) -> RunContext[Any] | None:
        """What a tool would be given now. There is none before the first request."""
        return self.agent_run.ctx.deps.tool_manager.ctx if self.agent_run is not None else None

    @property
    def tools(self) -> dict[str, ToolsetTool[Any]]:
        """The tools that the latest request offered."""
        return (self.agent_run.ctx.deps.tool_manager.tools if self.agent_run is not None else None) or {}

    def _state(self) -> dict[str, Any]:
        assert self.agent_run is not None
        return {"deps": self.agent_run.ctx.deps.user_deps, "messages": self.agent_run.ctx.state.message_history}

    def _write_state(self, path: Path, value: Json, writer: kit.CallView) -> None:
        request = self.request
        # A replay that has answered the request repeats the edits that the user made after it.
        if request is not None and request.is_unsent and not request.is_answered and path[1:2] != ("deps",):
            raise kit.Refused("this request was already built from the history; set args.messages changes it")
        live, kept = self._state(), self._state()
        edit(live, path, value, kit.Fields(deps=Any, messages=list[ModelMessage]), in_place=True)
        if live["deps"] is not kept["deps"] or live["messages"] is not kept["messages"]:
            raise kit.Refused("a run keeps the deps and the list it was given; only what is mutable inside can change")

    def _say(self, text: str) -> None:
        is_failing = self.step is not None and self.step.error is not None
        if self.agent_run is None or self.has_committed or is_failing or (self.request and self.request.is_output):
            raise kit.Refused("this run makes no more requests, so the model would never see it")
        if self.request is not None and self.request.is_unsent:
            self.request.add_user_message(text, self.agent_run.all_messages())
        else:
            self.agent_run.enqueue(text)


@contextlib.contextmanager
def ending_on_error(call: kit.Handle) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        call.end(error)
        raise
