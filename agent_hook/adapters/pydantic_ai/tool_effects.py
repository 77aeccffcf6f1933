"""What a tool does to its run beside returning a result. A replay skips the tool, and so must do that again."""

import contextlib
import inspect
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.usage import RequestUsage, RunUsage

from agent_hook import kit
from agent_hook.adapters.pydantic_ai.adapter import ADAPTER
from agent_hook.kit.values import Json, keep, restore

_METHODS = ("enqueue", "emit", "load_capability", "cancel")
_is_in_use: ContextVar[bool] = ContextVar("agdbg_is_in_context_use", default=False)


class ToolEffects:
    """The owner of a tool call: it notes the tool's uses of its `RunContext`, and the usage of agents that it ran."""

    def __init__(self, context: RunContext[Any]) -> None:
        self.context = context
        self.uses: list[Json] = []
        self.delegated: list[RunUsage | RequestUsage] = []
        self._recorded_uses: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = []
        self._recorded_usage: RunUsage | None = None

    def save(self, error: BaseException | None) -> kit.Kept:
        if not isinstance(error, Exception | None):
            return {"uses": self.uses} if any(use["method"] == "cancel" for use in self.uses) else {}
        kept: kit.Kept = {"uses": self.uses} if self.uses else {}
        if self.delegated:
            total = sum(self.delegated, RunUsage())
            kept["delegated"] = keep({name: count for name, count in vars(total).items() if count})
        return kept

    def restore(self, kept: kit.Kept) -> None:
        for use in kept.get("uses", []):
            if use["method"] not in _METHODS:
                raise kit.Refused(f"a replay does not call ctx.{use['method']}")
            self._recorded_uses.append((use["method"], *restore(use["given"], "ctx", use["method"])))
        if "delegated" in kept:
            self._recorded_usage = RunUsage(**restore(kept["delegated"], "usage"))

    async def play(self, answer: kit.Answer) -> Any:
        if self._recorded_usage is not None:
            self.context.usage.incr(self._recorded_usage)
            charge(self.context, self._recorded_usage)
        for name, args, options in self._recorded_uses:
            if inspect.isawaitable(outcome := getattr(self.context, name)(*args, **options)):
                await outcome
        if answer.error is not None:
            raise answer.error
        return answer.result


def _tools_around() -> list[ToolEffects]:
    return [call.owner for call in kit.around() if isinstance(call.owner, ToolEffects)]


@kit.shielded
def charge(context: RunContext[Any], *spent: RunUsage | RequestUsage) -> None:
    """Tells the tools that run this agent with `usage=ctx.usage` what it adds to their own run's usage."""
    for tool in _tools_around():
        if tool.context.usage is context.usage:
            tool.delegated += spent


@kit.shielded
def _note(context: RunContext[Any], name: str, args: tuple[Any, ...], options: dict[str, Any]) -> None:
    for tool in _tools_around():
        if tool.context.pending_messages is context.pending_messages:  # An agent inside the tool has another queue.
            given = tuple(each.id if isinstance(each, AbstractCapability) else each for each in args)
            tool.uses.append({"method": name, "given": keep((given, options))})


@contextlib.contextmanager
def _one_use(context: RunContext[Any], name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Iterator[None]:
    """A use that another one sets off is not noted, because in a replay it happens again by itself."""
    is_nested = _is_in_use.get()
    _is_in_use.set(True)
    try:
        yield
    finally:
        _is_in_use.set(is_nested)
    if not is_nested:
        _note(context, name, args, options)


def _noted(original: Any) -> Any:
    def method(self: RunContext[Any], *args: Any, **options: Any) -> Any:
        with _one_use(self, original.__name__, args, options):
            return original(self, *args, **options)

    async def async_method(self: RunContext[Any], *args: Any, **options: Any) -> Any:
        with _one_use(self, original.__name__, args, options):
            return await original(self, *args, **options)

    return async_method if inspect.iscoroutinefunction(original) else method


for _name in _METHODS:
    if hasattr(RunContext, _name):  # A release without the method has no such use to replay.
        ADAPTER.patch(RunContext, _name, without=f"replay a tool's ctx.{_name}")(_noted)
