"""A router runs after its node's step has ended and is no call of its own, but it may ask with `interrupt()`."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import Any

from agent_hook import kit
from agent_hook.adapters.langgraph.in_place import Asker, can_rewind, count_questions, rewind, save_answer
from agent_hook.adapters.langgraph.interrupt_requests import InterruptRequest
from agent_hook.adapters.langgraph.invocation import Invocation, current_router
from agent_hook.adapters.langgraph.node_code import added_up
from agent_hook.adapters.langgraph.seams import CONFIGURABLE, SCRATCHPAD


class _Routing(Asker):
    """One run of a router. It has no record: what happens in it belongs to the call that its graph runs in."""

    noun = "router"
    _first_answer: int | None = None

    def __init__(self, invocation: Invocation, config: Any) -> None:
        self.handle, self.invocation = invocation.parent, invocation
        self.is_checkpointed = invocation.is_checkpointed
        self._config = config
        self._scratchpad = config[CONFIGURABLE].get(SCRATCHPAD)
        count_questions(self._scratchpad)

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        outer = current_router.get()
        current_router.set(self)
        try:
            yield
        finally:
            current_router.set(outer)

    def can_answer(self, request: InterruptRequest) -> bool:
        return not request.is_static and can_rewind(self._scratchpad)

    def start_over(self) -> list[Any]:
        answers: list[Any] = self._scratchpad.resume
        if self._first_answer is None:  # The router's answers follow those of its node, which does not run again.
            self._first_answer = len(answers) - max(0, self.times_asked - 1)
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
        routing = _new_routing(self._invocation, config)
        if routing is None:
            return self._writer.invoke(given, config)
        with routing.inside():
            return routing.answering(lambda: self._writer.invoke(given, config))

    async def ainvoke(self, given: Any, config: Any) -> Any:
        routing = _new_routing(self._invocation, config)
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


_new_routing = kit.shielded(_Routing)
