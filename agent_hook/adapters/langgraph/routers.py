"""A router runs after its node's step has ended and is no call of its own, but it may ask with `interrupt()`."""

from collections.abc import AsyncIterator
from typing import Any

from agent_hook.adapters.langgraph.in_place import InterruptibleCall, can_rewind, rewind, save_answer
from agent_hook.adapters.langgraph.interrupt_requests import Inquiry
from agent_hook.adapters.langgraph.invocation import Invocation
from agent_hook.adapters.langgraph.node_code import added_up
from agent_hook.adapters.langgraph.seams import CONFIGURABLE, SCRATCHPAD
from agent_hook.shield import shielded


class _Routing(InterruptibleCall):
    """Has no record: what happens in it belongs to the call that its graph runs in."""

    live_attributes = ("_config", "_scratchpad")

    def __init__(self, invocation: Invocation, config: Any) -> None:
        around = invocation.parent
        super().__init__(around.session, "function", around.name, {}, parent=around)
        self.id, self.frame, self.where, self.invocation = around.id, around.frame, around.where, invocation
        self.is_checkpointed = invocation.is_checkpointed
        self._config = config
        self._scratchpad = config[CONFIGURABLE].get(SCRATCHPAD)

    def can_answer(self, inquiry: Inquiry) -> bool:
        return not inquiry.is_static and can_rewind(self._scratchpad)

    def start_over(self) -> list[Any]:
        answers: list[Any] = self._scratchpad.resume
        if self.answers is None:  # Its answers follow those of its node, which does not run again.
            self._first_answer = len(answers) - self.answers_read
        rewind(self._scratchpad, "interrupt_counter", to=self._first_answer)
        return answers

    def keep_answer(self, answer: Any) -> None:
        save_answer(self._config, answer)


class WatchedRouter:
    """Stands in a task's sequence for the writer that runs a router."""

    def __init__(self, invocation: Invocation, writer: Any) -> None:
        self._invocation = invocation
        self._writer = writer

    def invoke(self, given: Any, config: Any) -> Any:
        routing = shielded(_Routing)(self._invocation, config)
        if routing is None:
            return self._writer.invoke(given, config)
        with routing.inside():
            return routing.answering(lambda: self._writer.invoke(given, config))

    async def ainvoke(self, given: Any, config: Any) -> Any:
        routing = shielded(_Routing)(self._invocation, config)
        if routing is None:
            return await self._writer.ainvoke(given, config)
        with routing.inside():
            return await routing.answering_async(lambda: self._writer.ainvoke(given, config))

    async def atransform(self, chunks: AsyncIterator[Any], config: Any) -> AsyncIterator[Any]:
        if collected := [chunk async for chunk in chunks]:
            yield await self.ainvoke(added_up(collected), config)


def with_routers_watched(invocation: Invocation, writers: list[Any]) -> list[Any]:
    return [WatchedRouter(invocation, each) if _runs_router(each) else each for each in writers]


def _runs_router(writer: Any) -> bool:
    return type(getattr(getattr(writer, "func", None), "__self__", None)).__name__ == "BranchSpec"
