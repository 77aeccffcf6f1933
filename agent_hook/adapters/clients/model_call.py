"""A request to a model, as a call."""

import copy
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from agent_hook.adapters.clients.dialects import Dialect, ReportedError
from agent_hook.adapters.clients.exchange import Served, as_json
from agent_hook.adapters.clients.transcript import Transcript, unpack
from agent_hook.capture.edits import build
from agent_hook.capture.walk import capture
from agent_hook.codec.reviving import revive
from agent_hook.engine.answer import Answer
from agent_hook.engine.calls import Call
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure, Spent, Usage
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.values import Json, Path, is_whole, same
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.process.session import Session

_LISTS_SENT_AGAIN = ("messages", "input", "tools")
_last_lists: weakref.WeakKeyDictionary[Call, dict[str, list[Json]]] = weakref.WeakKeyDictionary()


class ModelCall(Call):
    args_are_copies = True
    reads_tools = True
    """Whether the tool calls in its messages are this adapter's to record."""
    served: Served | None = None
    """A recorded reply. It takes the way of a real one, so that the client parses it, and the call stays pending."""
    transcript: Transcript | None = None
    request_id: str | None = None
    _was_rejected = False

    def __init__(self, session: "Session", dialect: Dialect, body: dict[str, Any], lost: Mapping[str, str]) -> None:
        super().__init__(session, "model", str(body.get("model") or "model"), body)
        self.dialect = dialect
        self.refusals = self.lost = lost
        self.received: Json = None
        """The provider's own reply. `result` is another object once the user has changed it."""
        self.argument_edits: dict[Path, tuple[str, Json]] = {}
        """Of the tools that the reply asks for: by their place in it, the key and the new value."""

    def edited_reply(self) -> Json:
        reply = copy.deepcopy(self.result)
        for place, (key, arguments) in self.argument_edits.items():
            lookup(reply, place)[key] = arguments
        return reply

    def check_arguments(self, edited: dict[str, Any]) -> None:
        if bool(edited.get("stream")) != bool(self.args.get("stream")):
            raise Refused("args.stream cannot change: it decides what kind of object the program gets")
        for items in self._lists().values():  # The edit is made in place, and other calls share these items.
            items[:] = copy.deepcopy(items)

    def _lists(self) -> dict[str, list[Json]]:
        return {key: self.args[key] for key in _LISTS_SENT_AGAIN if isinstance(self.args.get(key), list)}

    def begin(self) -> None:
        self._share_with_last_request()
        self.served = self.transcript = self.request_id = None
        super().begin()
        if self.run_record.state_is_copy:  # Of the prompt, which a replay compares as `args`.
            self.run_record.replays_state = False

    @shielded
    def _share_with_last_request(self) -> None:
        """Capture skips what it has seen by identity, so fresh copies would all be walked again at every turn."""
        earlier, lists = _last_lists.get(self.run_record, {}), self._lists()
        for key, items in lists.items():
            for at, (known, item) in enumerate(zip(earlier.get(key, ()), items, strict=False)):
                if same(known, item):
                    items[at] = known
        _last_lists[self.run_record] = {key: list(items) for key, items in lists.items()}

    def result_type(self) -> Any:
        key = self.dialect.reply_key
        parts = {"type": "array", "items": {"type": "object", **self.dialect.part_schema}}
        return {"type": ["string", "object"], "required": [key], "properties": {key: parts}}

    def show(self, text: str) -> None:
        self.chunks.add_text(text)

    def receive(self, reply: Json) -> str:
        self._disown_state_changes()
        self.received = reply
        return self.succeed(reply)

    def receive_error(self, error: Exception, reply: Json) -> str | None:
        """`reply` is what had come of a stream, or what a `parse` method rejected."""
        self._disown_state_changes()
        self._was_rejected = reply is not None and self.transcript is None
        self.keep_unfinished(reply)
        return self.fail(error)

    def _disown_state_changes(self) -> None:
        """They are the work of the stream's reader or of another task, and a replay must not make them twice."""
        self.run_record.snapshot(self.parent or self)

    def set_result(self, result: Any) -> None:
        if result is not self.received:
            result = self.dialect.complete(result, str(self.args.get("model") or self.name))
        super().set_result(result)

    def keep_unfinished(self, reply: Json) -> None:
        """A reply that the program never got whole was paid for all the same."""
        if reply is not None:
            self.received = reply
            self.set_result(reply)
        self.usage = read_usage(reply)
        if self.usage is not None:
            self._count_usage()

    def count_late(self, usage: Usage) -> None:
        spend_after_the_end(self, usage)

    def end(self, error: BaseException | None = None) -> None:
        if self.frame.ended is None:
            self._disown_state_changes()
        super().end(error)

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        described: dict[str, Json] = {"request_id": capture(self.request_id)} if self.request_id else {}
        if self.transcript is not None:
            # The pieces of a credential are harmless to the redactor, so none is kept if the whole holds one.
            is_safe = self.chunks.for_replay()["chunks"] is not None and is_whole(self.captured_result)
            described["events"] = self.transcript.packed if is_safe else None
            if isinstance(error, ReportedError):  # It is one of the events.
                return described
            described |= {} if error is None or isinstance(error, Exception) else {"is_cut": True}
        elif error is not None:
            is_parsers = self._was_rejected and error is self.error
            return described | {"is_rejected": True} if is_parsers else super().describe_answer(error)
        return described | (super().describe_answer(error) if error else {})

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        error = super().revive(None, described, failure).error if "error" in described else None
        if error is not None and "events" not in described:
            return Answer(error=error)
        self._require_parsing()
        served = Served(revive(result, None, ("result",)), error, request_id=described.get("request_id"))
        if "events" in described:
            served.chunks = [*unpack(described["events"]), *(self.dialect.closing if failure is None else ())]
            served.is_cut = "is_cut" in described
        elif failure is not None and "is_rejected" not in described:
            raise Refused(f"its {failure.type} was not recorded whole")
        return served

    def scripted(self, given: Any) -> Answer:
        self._require_parsing()
        reply = self.dialect.complete(build(as_json(given), self.result_type(), ("result",)), self.name)
        return Served(reply)

    def _require_parsing(self) -> None:
        if reason := self.lost.get("return"):
            raise Refused(reason)

    def take_answer(self, answer: Answer) -> str | None:
        if not isinstance(answer, Served):
            return super().take_answer(answer)
        self.is_replayed, self.served, self.usage = True, answer, answer.usage
        return None


def spend_after_the_end(call: Call, usage: Usage) -> None:
    call.usage = usage
    call.run_record.count_usage(usage, of_reply=False)
    call.session.journal.write(Spent(call=call.id, usage=usage))
