"""A model or tool call that an action makes for a record, or for all the records of a file."""

import copy
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from agent_actions import FileUDFResult
from agent_actions.llm.providers.usage_tracker import get_last_usage

from agent_hook.adapters.framework_call import FrameworkCall
from agent_hook.capture.scalars import safe_text
from agent_hook.errors import Refused
from agent_hook.protocol.events import Usage
from agent_hook.protocol.records import RECORD_ID

if TYPE_CHECKING:
    from agent_hook.process.session import Session

STATE_IS_STORED = {"set state": "the state is a copy of the store; hold at a model or tool call and `set result`"}
in_hand: ContextVar[str | list[str] | None] = ContextVar("agdbg_records", default=None)
"""The id of the record that is being worked on, or those of a whole file."""


class RecordCall(FrameworkCall):
    refusals = STATE_IS_STORED
    _returned: tuple[dict[str, Any], Any] | None = None
    """What is shown for a file tool's result, and the result itself."""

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

    def make(self, send: Callable[[Any, str], Any], prompt: str) -> Any:
        result = self.run(lambda: self._send(send, prompt))
        if self._returned is not None and result is self._returned[0]:
            return self._returned[1]
        is_of_a_file = isinstance(self.args[RECORD_ID], list) and isinstance(result, dict) and "outputs" in result
        return FileUDFResult(result["outputs"]) if is_of_a_file else result

    def _send(self, send: Callable[[Any, str], Any], prompt: str) -> Any:
        earlier = get_last_usage()
        result = send(self.args["data"], self.args.get("prompt", prompt))
        if self.kind == "model" and isinstance(used := get_last_usage(), dict) and used is not earlier:
            self.usage = Usage(
                input_tokens=used.get("input_tokens"),
                output_tokens=used.get("output_tokens"),
                model=safe_text(self.name),
            )
        if isinstance(result, FileUDFResult):  # Neither capture nor an edit looks inside a library's object.
            self._returned = {"outputs": result.outputs}, result
            return self._returned[0]
        return result
