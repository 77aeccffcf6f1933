"""A model or tool call that an action makes for a record, or for all the records of a file."""

import copy
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from agent_hook.adapters.framework_call import FrameworkCall
from agent_hook.capture.scalars import safe_text
from agent_hook.errors import Refused
from agent_hook.protocol.events import Usage
from agent_hook.protocol.records import RECORD_ID

if TYPE_CHECKING:
    from agent_hook.session import Session

STATE_IS_STORED = {"set state": "the state is a copy of the store; hold at a model or tool call and `set result`"}
in_hand: ContextVar[str | list[str] | None] = ContextVar("agdbg_records", default=None)
"""The id of the record that is being worked on, or those of a whole file."""


class RecordCall(FrameworkCall):
    refusals = STATE_IS_STORED

    def __init__(self, session: "Session", config: dict[str, Any], data: Any, prompt: str | None) -> None:
        is_tool = config.get("model_vendor") == "tool"
        args = {"data": data} if is_tool else {"prompt": prompt, "data": data}
        name = str(config.get("model_name"))
        super().__init__(session, "tool" if is_tool else "model", name, {**args, RECORD_ID: in_hand.get()})

    def check_arguments(self, edited: dict[str, Any]) -> None:
        if edited.keys() != self.args.keys() or edited[RECORD_ID] != self.args[RECORD_ID]:
            raise Refused(f"only {' and '.join(f'args.{name}' for name in self.args if name != RECORD_ID)} can change")
        # Its parts are those of the record itself, which later actions read.
        self.args["data"] = copy.deepcopy(self.args["data"])

    def ask(self, send: Callable[[Any, str], Any], prompt: str, last_usage: Callable[[], Any]) -> Any:
        earlier = last_usage()
        result = send(self.args["data"], self.args.get("prompt", prompt))
        if self.kind == "model" and isinstance(used := last_usage(), dict) and used is not earlier:
            self.usage = Usage(
                input_tokens=used.get("input_tokens"),
                output_tokens=used.get("output_tokens"),
                model=safe_text(self.name),
            )
        return result
