"""One agent run, with what the adapter must remember between dreadnode's calls."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from dreadnode.agents.agent import Agent
from dreadnode.agents.reactions import Reaction
from dreadnode.agents.tools import ToolCall
from dreadnode.generators.exceptions import Stop
from dreadnode.generators.message import Message

from agent_hook import kit
from agent_hook.adapters.dreadnode import diagram
from agent_hook.adapters.dreadnode.adapter import ADAPTER
from agent_hook.adapters.dreadnode.messages import make_message, make_messages, show_message
from agent_hook.kit.values import Json, Path, edit

CONTROL_FLOW = (Reaction, Stop)
_NO_MORE_REQUESTS = "this run makes no more requests, so the model would never see it"


@kit.shielded
def run_of(agent: Agent) -> "WatchedRun | None":
    """Finds the agent's run that the running code is in. One agent may have several at once."""
    owners = (call.owner for call in kit.around())
    return next((run for run in owners if isinstance(run, WatchedRun) and run.agent is agent), None)


def run_around(call: kit.Handle) -> "WatchedRun | None":
    """Generators and tools also work without an agent, and then have none."""
    return run if isinstance(run := call.run.owner, WatchedRun) else None


class WatchedRun:
    def __init__(self, handle: kit.RunHandle, agent: Agent) -> None:
        self.handle = handle
        self.agent = agent
        self.diagram = kit.LoopDiagram(diagram.loop(), calls_tools=diagram.STEP)
        self.messages: list[Message] = []
        """This is the loop's own list, from its first step on."""
        self.step_number = 0
        self.step: kit.Handle | None = None
        self.held_seconds = 0.0
        """How long the user has held this step."""
        self.is_asking = False
        """Whether a generation made now is the loop's own, rather than a hook's or a summary."""
        self.request: kit.Handle | None = None
        self.has_asked = False
        """Whether this step's request has been made."""
        self.is_stalled = self.is_ending = False
        self.unsent: list[str] = []
        """What the user said, until a request takes it."""
        self.unkept: list[Message] = []
        """What the user said and the model has seen, until the trajectory takes it."""
        self.handled: list[ToolCall] = []
        """The step's requests for tools that are recorded as calls."""
        spec = handle.spec
        spec.owner, spec.say, spec.write_state, spec.on_start = self, self._say, self._write_state, self._on_start

    def follow(self, messages: list[Message]) -> None:
        self.messages = messages
        self.handle.follow_state(self._state)

    def end(self, error: BaseException | None = None) -> None:
        """Also drops the program's objects, since tasks that the run started may outlive it."""
        if self.step is not None:
            self.step.end(error)
        self.handle.end(error)
        self.handle.follow_state(None)
        self.handle.let_go()
        self.agent = self.step = self.request = None
        self.messages, self.handled = [], []

    @contextlib.contextmanager
    def counting_as_held(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.held_seconds += time.monotonic() - began

    def _state(self) -> dict[str, Any]:
        return {"messages": [show_message(message) for message in self.messages]}

    def _write_state(self, path: Path, value: Json, writer: kit.CallView) -> None:
        if self.is_ending:
            raise kit.Refused(_NO_MORE_REQUESTS)
        if self.request is not None and self.request.is_pending:
            raise kit.Refused("this request was already built from the messages; set args.messages changes it")
        edited = edit(self._state(), path, value, kit.Fields(messages=Any), in_place=False)
        self.messages[:] = make_messages(edited["messages"], self.messages, ("state", "messages"))

    def _say(self, text: str) -> None:
        if "say" in ADAPTER.lost:
            raise kit.Refused(ADAPTER.lost["say"])
        if self.is_ending or not self.messages:
            raise kit.Refused(_NO_MORE_REQUESTS)
        is_unsent = self.request is not None and self.request.is_pending
        is_about_to_ask = self.step is not None and self.step.is_pending and not self.has_asked
        if self.step_number >= self.agent.max_steps and not (is_unsent or is_about_to_ask):
            raise kit.Refused(
                f"step {self.step_number} is the last that max_steps allows, so the model would never see it"
            )
        self.unsent.append(text)
        self._send_what_was_said()

    def _on_start(self, call: kit.CallView) -> None:
        if kit.Handle.of(call) == self.request:
            self._send_what_was_said()

    def _send_what_was_said(self) -> None:
        """Adds it to the conversation and to the loop's request, if one is about to be sent."""
        if not self.unsent or self.request is None or not self.request.is_pending:
            return
        said = [make_message({"role": "user", "content": text}, ("say",)) for text in self.unsent]
        self.unsent = []
        self.messages += said
        self.unkept += said
        (self.step or self.handle).snapshot()
        self.request.change_args(messages=[*self.request.args["messages"], *map(show_message, said)])
