"""A request to a model, as a call."""

import copy
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from agent_hook.adapters.clients.dialects import Dialect
from agent_hook.calls import Call
from agent_hook.errors import Refused
from agent_hook.protocol.events import Spent, Usage
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.values import Json, same
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.session import Session

_LISTS_SENT_AGAIN = ("messages", "input", "tools")
_last_lists: weakref.WeakKeyDictionary[Call, dict[str, list[Json]]] = weakref.WeakKeyDictionary()


class ModelCall(Call):
    args_are_copies = True
    reads_tools = True
    """Whether the tool calls in its messages are this adapter's to record."""

    def __init__(self, session: "Session", dialect: Dialect, body: dict[str, Any], lost: Mapping[str, str]) -> None:
        super().__init__(session, "model", str(body.get("model") or "model"), body)
        self.dialect = dialect
        self.refusals = self.lost = lost
        self.received: Json = None
        """The provider's own reply. `result` is another object once the user has changed it."""

    def check_arguments(self, edited: dict[str, Any]) -> None:
        if bool(edited.get("stream")) != bool(self.args.get("stream")):
            raise Refused("args.stream cannot change: it decides what kind of object the program gets")
        for items in self._lists().values():  # The edit is made in place, and other calls share these items.
            items[:] = copy.deepcopy(items)

    def _lists(self) -> dict[str, list[Json]]:
        return {key: self.args[key] for key in _LISTS_SENT_AGAIN if isinstance(self.args.get(key), list)}

    def begin(self) -> None:
        self._share_with_last_request()
        super().begin()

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
        self.received = reply
        return self.succeed(reply)

    def set_result(self, result: Any) -> None:
        if result is not self.received:
            result = self.dialect.complete(result, str(self.args.get("model") or self.name))
        super().set_result(result)

    def count_unfinished(self, reply: Json) -> None:
        """A reply that the program never got whole was paid for all the same."""
        self.usage = read_usage(reply)
        if self.usage is not None:
            self._count_usage()

    def count_late(self, usage: Usage) -> None:
        spend_after_the_end(self, usage)


def spend_after_the_end(call: Call, usage: Usage) -> None:
    call.usage = usage
    call.run_record.count_usage(usage, of_reply=False)
    call.session.journal.write(Spent(call=call.id, usage=usage))
