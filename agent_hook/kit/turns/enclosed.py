"""A request made inside a framework's or a decorated model call, which is not to be counted again."""

from agent_hook.control.stops import Mode
from agent_hook.engine import specs
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow, Outcome
from agent_hook.engine.lifecycle import Attempt
from agent_hook.kit.turns.messages import Messages
from agent_hook.kit.turns.model_call import ModelCall, spend_after_the_end
from agent_hook.protocol.events import Usage
from agent_hook.protocol.usage import add_usage
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded


class EnclosedCall(ModelCall):
    """Its call never begins, so it has no record and no stop points. The outer call gets its usage, if it has none."""

    def __init__(self, outer: Call, spec: specs.Model, messages: Messages) -> None:
        super().__init__(outer, spec, messages)
        self._enclosing = outer
        self.call.where = outer.where
        self.reads_tools = outer.is_decorated  # A framework records its tools itself.

    def run(self, attempt: Attempt, mode: Mode) -> Flow[Outcome]:
        yield from attempt()
        outcome = Outcome(error=self.call.error)
        if not self.call.pending:
            self.end()
        return outcome

    def receive(self, reply: Json) -> None:
        self.call.pending = False
        self.keep_unfinished(reply)

    def receive_error(self, error: Exception, reply: Json) -> None:
        self.call.error = error
        self.receive(reply)

    def disown_state_changes(self) -> None:
        pass

    def keep_unfinished(self, reply: Json) -> None:
        self.call.result = self.received = reply
        self.call.usage = self.usage_in(reply)

    def end(self, error: BaseException | None = None) -> None:
        call = self.call
        if call.frame.ended is None:
            call.frame.ended, call.error = call.session.journal.seq, None
            if call.usage is not None:
                self.count_late(call.usage)

    @shielded
    def count_late(self, usage: Usage) -> None:
        self.call.usage, outer = usage, self._enclosing
        if outer.frame.ended is None:
            outer.usage_inside = add_usage(outer.usage_inside, usage)
        elif outer.usage is None:  # It returned the stream itself.
            spend_after_the_end(outer, usage)
