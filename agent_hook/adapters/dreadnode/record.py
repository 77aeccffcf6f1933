"""One agent run as the debugger knows it, and what its steps and calls have in common."""

import time
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from dreadnode.agents.reactions import Reaction
from dreadnode.generators.exceptions import Stop

from agent_hook.adapters.dreadnode import diagram
from agent_hook.adapters.dreadnode.abilities import ABILITIES
from agent_hook.adapters.dreadnode.messages import make_message, make_messages, show_message
from agent_hook.adapters.framework_call import FrameworkCall
from agent_hook.adapters.loop_diagram import LoopDiagram
from agent_hook.capture.edits import Fields, edit
from agent_hook.engine.calls import Call
from agent_hook.engine.recorded_run import ActiveRun
from agent_hook.errors import Refused
from agent_hook.process import switch
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.values import Json, Path
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.adapters.dreadnode.generations import Generation
    from agent_hook.process.session import Session

_NO_MORE_REQUESTS = "this run makes no more requests, so the model would never see it"


@shielded
def record_of(agent: Any) -> "AgentRecord | None":
    """The agent's run that the running code is in. One agent may have several at once."""
    session = switch.started_session()
    around = outwards(session.open_call()) if session else ()
    return next((call for call in around if isinstance(call, AgentRecord) and call.agent is agent), None)


class AgentRecord(ActiveRun):
    replays_state = False  # The loop makes its messages from the calls, and each request is compared.

    def __init__(self, session: "Session", agent: Any, goal: Any) -> None:
        super().__init__(session, agent.name or "agent", state={}, parent=session.open_call())
        self.agent, self.args, self.say = agent, {"goal": goal}, self._say
        self.state = None
        self.messages: list[Any] = []
        """The loop's own list, from its first step on."""
        self.step_number = 0
        self.step: AgentCall | None = None
        self.held_seconds = 0.0
        """In this step."""
        self.is_asking = False
        """Whether a generation made now is the loop's own, rather than a hook's or a summary."""
        self.request: Generation | None = None
        self.is_stalled = self.is_ending = False
        self.unsent: list[str] = []
        """What the user said, until a request takes it."""
        self.unkept: list[Any] = []
        """What the user said and the model has seen, until the trajectory takes it."""
        self.handled: list[Any] = []
        """The step's requests for tools that are recorded as calls."""
        self._diagram = LoopDiagram(diagram.loop(), calls_tools=diagram.STEP)

    def follow(self, messages: list[Any]) -> None:
        self.messages, self.state = messages, self._shown_state

    def _shown_state(self) -> dict[str, Any]:
        return {"messages": [show_message(message) for message in self.messages]}

    @shielded
    def end(self, error: BaseException | None = None) -> None:
        super().end(error)
        self.agent = self.state = self.step = self.request = self.say = None
        self.messages, self.handled = [], []

    def count(self, kind: str, name: str) -> None:
        if kind != "step" or name == diagram.STEP:  # So that `steps` is what `max_steps` limits.
            super().count(kind, name)

    def draw_tools(self, names: Collection[str]) -> None:
        self._diagram.draw_tools(self, names)

    def edit_state(self, path: Path, value: Json, writer: Call) -> None:
        if self.is_ending:
            raise Refused(_NO_MORE_REQUESTS)
        if self.request is not None and self.request.pending:
            raise Refused("this request was already built from the messages; set args.messages changes it")
        edited = edit(self._shown_state(), path, value, Fields(messages=Any), in_place=False)
        self.messages[:] = make_messages(edited["messages"], self.messages, ("state", "messages"))
        self.record_edit(writer)

    def _say(self, text: str) -> None:
        if "say" in ABILITIES.lost:
            raise Refused(ABILITIES.lost["say"])
        if self.is_ending or self.state is None:
            raise Refused(_NO_MORE_REQUESTS)
        is_unsent = self.request is not None and self.request.pending
        is_about_to_ask = self.step is not None and self.step.pending and not self.step.has_asked
        if self.step_number >= self.agent.max_steps and not (is_unsent or is_about_to_ask):
            raise Refused(f"step {self.step_number} is the last that max_steps allows, so the model would never see it")
        self.unsent.append(text)
        if self.request is not None and is_unsent:
            self.request.add(self.take_unsent())

    def take_unsent(self) -> list[Any]:
        """What the user said, as messages that are now part of the conversation."""
        said = [make_message({"role": "user", "content": text}, ("say",)) for text in self.unsent]
        self.unsent = []
        self.messages += said
        self.unkept += said
        return said


class AgentCall(FrameworkCall):
    """Generators and tools also work without an agent, and then have no `record`."""

    has_asked = False
    """Of a step: whether its request has been made."""

    def __init__(self, parent: Call, kind: str, name: str, args: dict[str, Any]) -> None:
        super().__init__(parent.session, kind, name, args, parent=parent)
        self.record = parent.run_record if isinstance(parent.run_record, AgentRecord) else None
        self.warning, self.defined_at = parent.run_record.warning, parent.run_record.where

    def is_interrupt(self, error: BaseException) -> bool:
        return isinstance(error, Reaction | Stop)

    async def hold_async(self, phase: str | None) -> None:
        record = self.record
        if record is None:
            return await super().hold_async(phase)
        before, began = record.held_seconds, time.monotonic()
        try:
            return await super().hold_async(phase)
        finally:
            record.held_seconds = before + time.monotonic() - began
