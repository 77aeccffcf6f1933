"""The engine's call for a request to a model."""

from functools import partial

from agent_hook.control.stops import Mode, Phase
from agent_hook.engine import placing, recording, specs, states
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow, Outcome
from agent_hook.engine.lifecycle import Attempt, lifecycle
from agent_hook.engine.stop_points import stop_point
from agent_hook.kit.handles import Pending
from agent_hook.kit.turns.messages import Messages
from agent_hook.protocol.events import Spent, Usage
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.values import Json


class ModelCall:
    reads_tools = True
    """Whether the tool calls in its messages are to be recorded from there."""

    def __init__(self, parent: Call, spec: specs.Model, messages: Messages) -> None:
        self.call = placing.new_call(spec, parent)
        self.messages = messages
        self.usage_in = spec.usage or read_usage
        self.received: Json = None
        """The provider's own reply. The call's result is another object once the user has changed it."""

    def run(self, attempt: Attempt, mode: Mode) -> Flow[Outcome]:
        return lifecycle(self.call, attempt, mode, self.disown_state_changes)

    def receive(self, reply: Json) -> Phase | None:
        self.disown_state_changes()
        self.received = reply
        return recording.succeed(self.call, reply)

    def receive_error(self, error: Exception, reply: Json) -> Phase | None:
        """`reply` is what had come of a stream, or the body of a response that tells of a failure."""
        self.keep_unfinished(reply)
        return recording.fail(self.call, error)

    def disown_state_changes(self) -> None:
        """They are the work of the stream's reader or of another task, and a replay must not make them twice."""
        states.snapshot(self.call.run_record, self.call.parent or self.call)

    def keep_unfinished(self, reply: Json) -> None:
        """A reply that the program never got whole was paid for all the same."""
        self.disown_state_changes()
        if reply is not None:
            self.received = reply
            recording.set_result(self.call, reply)
        self.call.usage = self.usage_in(reply)
        if self.call.usage is not None:
            recording.count_usage(self.call)

    def count_late(self, usage: Usage) -> None:
        spend_after_the_end(self.call, usage)

    def end(self, error: BaseException | None = None) -> None:
        recording.end(self.call, error)


def spend_after_the_end(call: Call, usage: Usage) -> None:
    call.usage = usage
    recording.spend(call.run_record, usage, of_reply=False)
    call.session.journal.write(Spent(call=call.id, usage=usage))


def hold(call: Call, phase: Phase | None) -> Pending[None]:
    return Pending(partial(stop_point, call, phase))
