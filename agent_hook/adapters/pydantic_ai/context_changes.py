"""What a tool does to its run beside the state: the messages it queues, and the usage of the agents it runs."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic_ai import RunContext
from pydantic_ai.usage import RunUsage

from agent_hook.adapters.pydantic_ai.answers import keep, restore
from agent_hook.adapters.pydantic_ai.record import AgentCall
from agent_hook.protocol.values import Json
from agent_hook.replay.answer import Answer
from agent_hook.shield import shielded


@dataclass
class ToolAnswer(Answer):
    queued: list[tuple[Any, bool]] = field(default_factory=list)
    """Each pending message, and whether it belongs beside this call's result."""
    delegated: RunUsage | None = None

    @classmethod
    def read(cls, answer: Answer, described: dict[str, Json]) -> Self:
        made = cls(answer.result, answer.error)
        if "queued" in described:
            made.queued = restore(described["queued"], ("enqueue",))
        if "delegated" in described:
            made.delegated = RunUsage(**restore(described["delegated"], ("usage",)))
        return made


class ContextChanges:
    def __init__(self, call: AgentCall, context: RunContext[Any]) -> None:
        self._record, self._delegated = call.record, call.delegated
        self._context = context
        self._queue: list[Any] = [] if context.pending_messages is None else context.pending_messages
        self._queued: list[tuple[Any, bool]] = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        earlier = list(self._queue)
        try:
            yield
        finally:
            self._claim_queued(earlier)

    @shielded
    def _claim_queued(self, earlier: list[Any]) -> None:
        known = self._record.enqueued | {pending.enqueue_id for pending in earlier}
        for pending in list(self._queue):
            owner = pending._tool_call
            if pending.enqueue_id not in known and (owner is None or owner[0] == self._context.tool_call_id):
                self._record.enqueued.add(pending.enqueue_id)
                self._queued.append((replace(pending, _tool_call=None), owner is not None))

    def describe(self) -> dict[str, Json]:
        described = {"queued": keep(self._queued)} if self._queued else {}
        if self._delegated:
            total = sum(self._delegated, RunUsage())
            described["delegated"] = keep({name: count for name, count in vars(total).items() if count})
        return described

    def repeat(self, answer: ToolAnswer) -> None:
        context = self._context
        with self.watching():
            for pending, is_owned in answer.queued:
                owner = (context.tool_call_id, context.run_step) if is_owned else None
                self._queue.append(replace(pending, _tool_call=owner))
        if answer.delegated is not None:
            context.usage.incr(answer.delegated)
            self._delegated.append(answer.delegated)
            self._record.charge(answer.delegated)
