"""An adapter's view of one turn: the results that a request carries, the model call, and the tools that it asks for."""

import contextlib
import copy
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from agent_hook.control.stops import Mode, Phase
from agent_hook.engine import placing, recording, specs
from agent_hook.engine.flow import Flow, Outcome
from agent_hook.kit.handles import Handle, Pending
from agent_hook.kit.turns import held
from agent_hook.kit.turns.conversations import parent_of_turn
from agent_hook.kit.turns.enclosed import EnclosedCall
from agent_hook.kit.turns.ledger import ledger_of
from agent_hook.kit.turns.messages import Messages
from agent_hook.kit.turns.model_call import ModelCall
from agent_hook.kit.turns.reply_stream import ReplyStream
from agent_hook.kit.turns.tool_call import list_tools
from agent_hook.process import switch
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import Json, Path


class Turn(Handle):
    """Its `args` are the request and its `result` the reply, both as JSON.

    A request inside a framework's or a decorated model call is that call. Its turn never begins, and has no holds.
    """

    def __init__(self, model: ModelCall) -> None:
        super().__init__(model.call)
        self._model = model
        self._phase: Phase | None = None
        self._argument_edits: Mapping[Path, tuple[str, Json]] = {}

    def take(self, attempt: Callable[[], Flow[None]]) -> Pending[Outcome]:
        """Takes the request through its stop points. For a turn that has failed, this is a further attempt.

        `attempt` sends the request or uses `take_answer`, and then calls `receive`, `fail` or `open_stream`.
        """

        def attempt_and_stop() -> Flow[Phase | None]:
            self._phase = None
            try:
                yield from attempt()
            except BaseException:
                self._model.disown_state_changes()
                raise
            return self._phase

        def flow(mode: Mode) -> Flow[Outcome]:
            if self.has_begun:
                recording.begin_again(self._call)
            else:
                yield from ledger_of(self._call.session).answer(self._model)
            return (yield from self._model.run(attempt_and_stop, mode))

        return Pending(flow)

    def inside(self) -> AbstractContextManager[None]:
        return super().inside() if self.has_begun else contextlib.nullcontext()

    def receive(self, reply: Json) -> None:
        self._phase = self._model.receive(reply)

    def fail(self, error: Exception, reply: Json = None) -> None:
        """`reply` is the body of a response that tells of the failure."""
        self._phase = self._model.receive_error(error, reply)

    def open_stream(self, reply_so_far: Callable[[], Json]) -> ReplyStream:
        """The turn stays pending when `take` returns, and the stream ends it."""
        return ReplyStream(self._model, reply_so_far)

    def start_tools(self, fixed: Mapping[Path, str] | None = None) -> Flow[Mapping[Path, tuple[str, Json]]]:
        """Starts the tool calls that the reply asks for, and returns the edits to their arguments.

        Both are by each request's place in the reply. `fixed` has the reasons why some can no longer be edited.
        """
        self._argument_edits = yield from ledger_of(self._call.session).ask(self._model, fixed or {})
        return self._argument_edits

    def changed_reply(self) -> Json:
        """The reply with all the user's edits, or None if the program may have the one that was received."""
        if self._call.result is self._model.received and not self._argument_edits:
            return None
        reply = copy.deepcopy(self._call.result)
        for place, (key, arguments) in self._argument_edits.items():
            lookup(reply, place)[key] = arguments
        return reply

    def may_hold_at_a_tool(self) -> bool:
        """Whether a hold at a tool of this reply may yet edit its arguments."""
        is_stepping = self.may_hold() and self._call.session.gate.control.is_stepping
        return self._model.reads_tools and (is_stepping or self.may_hold("tool"))


def prepare_turn(spec: specs.Model, messages: Messages) -> Turn | None:
    """In the run of the conversation that the request carries on, unless a call is open. None with the hook off."""
    session = switch.session()
    if session is None:
        return None
    spec.warning = spec.warning or held.warning_for(spec.args)
    parent = placing.enclosing_call(session) if spec.is_embedding else parent_of_turn(session, spec.args)
    if parent.run_record.stop_tool is not None:
        from agent_hook.kit.turns.sampled import request_in_sample

        return Turn(request_in_sample(parent, spec, messages))
    outer = placing.enclosing_model_call(parent)
    model = (EnclosedCall if outer else ModelCall)(outer or parent, spec, messages)
    if model.reads_tools:
        list_tools(spec.args)
    return Turn(model)
