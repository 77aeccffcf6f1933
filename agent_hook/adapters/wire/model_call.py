"""A request to a model, and the engine's call for it."""

import copy
import weakref

from agent_hook.adapters.wire.replies import Replies, Served
from agent_hook.adapters.wire.request import Request
from agent_hook.control.stops import Mode, Phase
from agent_hook.engine import recording, states
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow, Outcome
from agent_hook.engine.lifecycle import Attempt, lifecycle, take_answer
from agent_hook.protocol.events import Spent, Usage
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.values import Json, Path, same
from agent_hook.shield import shielded

_LISTS_SENT_AGAIN = ("messages", "input", "tools")
_last_lists: weakref.WeakKeyDictionary[Call, dict[str, list[Json]]] = weakref.WeakKeyDictionary()


class ModelCall:
    reads_tools = True
    """Whether the tool calls in its messages are this adapter's to record."""
    served: Served | None = None
    """A recorded reply. It takes the way of a real one, so that the SDK parses it."""

    def __init__(self, parent: Call, request: Request) -> None:
        self.replies = Replies(request)
        self.call = recording.new_call(self.replies.describe(), parent)
        self.request = request
        self.dialect = request.dialect
        self.url = request.url
        self.received: Json = None
        """The provider's own reply. The call's result is another object once the user has changed it."""
        self.argument_edits: dict[Path, tuple[str, Json]] = {}
        """Of the tools that the reply asks for: by their place in it, the key and the new value."""

    def run(self, attempt: Attempt, mode: Mode) -> Flow[Outcome]:
        self._share_with_last_request()
        return lifecycle(self.call, attempt, mode, self.disown_state_changes)

    def begin_attempt(self) -> None:
        self.served = self.replies.head = self.replies.client_error = self.replies.rejection = None
        if (answer := take_answer(self.call)) is not None:
            self.served = self.replies.served(answer)

    def edited_reply(self) -> Json:
        reply = copy.deepcopy(self.call.result)
        for place, (key, arguments) in self.argument_edits.items():
            lookup(reply, place)[key] = arguments
        return reply

    @shielded
    def _share_with_last_request(self) -> None:
        """Capture skips what it has seen by identity, so fresh copies would all be walked again at every turn."""
        args, run = self.call.args, self.call.run_record
        earlier = _last_lists.get(run, {})
        lists = {key: args[key] for key in _LISTS_SENT_AGAIN if isinstance(args.get(key), list)}
        for key, items in lists.items():
            for at, (known, item) in enumerate(zip(earlier.get(key, ()), items, strict=False)):
                if same(known, item):
                    items[at] = known
        _last_lists[run] = {key: list(items) for key, items in lists.items()}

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
        self.call.usage = read_usage(reply, self.url)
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
