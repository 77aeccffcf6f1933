"""A request made inside a framework's or a decorated model call, which is not to be counted again."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from agent_hook.adapters.clients.dialects import Dialect
from agent_hook.adapters.clients.model_call import ModelCall, spend_after_the_end
from agent_hook.api.functions import FunctionCall
from agent_hook.engine.calls import Call
from agent_hook.protocol.events import Usage
from agent_hook.protocol.replies import read_usage
from agent_hook.shield import shielded


class EnclosedCall(ModelCall):
    """Has no record and no stop points of its own. Its usage goes to the outer call, should that have none."""

    def __init__(self, outer: Call, dialect: Dialect, body: dict[str, Any], lost: Mapping[str, str]) -> None:
        super().__init__(outer.session, dialect, body, lost)
        self._enclosing = outer
        self.where = outer.where
        self.reads_tools = isinstance(outer, FunctionCall)  # A framework records its tools itself.

    def begin(self) -> None:
        pass

    def _arrive(self, phase: str | None, mode: str) -> None:
        return None

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        yield

    def show(self, text: str) -> None:
        pass

    def _disown_state_changes(self) -> None:
        pass

    def set_result(self, result: Any) -> None:
        self.result = result

    def fail(self, error: BaseException) -> None:
        self.pending, self.error = False, error

    def _count_usage(self) -> None:
        self.usage = self.usage or read_usage(self.result)

    def end(self, error: BaseException | None = None) -> None:
        if self.frame.ended is None:
            self.frame.ended, self.error = self.session.journal.seq, None
            if self.usage is not None:
                self.count_late(self.usage)

    @shielded
    def count_late(self, usage: Usage) -> None:
        self.usage, outer = usage, self._enclosing
        if outer.frame.ended is None:
            earlier = outer.usage_inside or Usage()
            outer.usage_inside = Usage(
                input_tokens=(earlier.input_tokens or 0) + (usage.input_tokens or 0),
                output_tokens=(earlier.output_tokens or 0) + (usage.output_tokens or 0),
                cache_read_tokens=(earlier.cache_read_tokens or 0) + (usage.cache_read_tokens or 0) or None,
                cache_write_tokens=(earlier.cache_write_tokens or 0) + (usage.cache_write_tokens or 0) or None,
                model=usage.model,
            )
        elif outer.usage is None:  # It returned the stream itself.
            spend_after_the_end(outer, usage)
