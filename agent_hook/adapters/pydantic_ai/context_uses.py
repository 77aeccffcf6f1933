"""What a tool asks of its `RunContext`, noted so that a replay, which skips the tool, can ask it again."""

import contextlib
import inspect
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.pydantic_ai.abilities import ABILITIES
from agent_hook.codec.describing import keep
from agent_hook.codec.reviving import restore
from agent_hook.errors import Refused
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded

_METHODS = ("enqueue", "emit", "load_capability", "cancel")

Use = tuple[str, tuple[Any, ...], dict[str, Any]]
_noting: ContextVar["ContextUses | None"] = ContextVar("agdbg_context_uses", default=None)


def install() -> None:
    for name in _METHODS:
        if ABILITIES.require(RunContext, name, without=f"replay a tool's ctx.{name}"):
            patch(RunContext, name)(_noted)


def _noted(original: Any) -> Any:
    def method(self: RunContext[Any], *args: Any, **options: Any) -> Any:
        with _one_use(self, (original.__name__, args, options)):
            return original(self, *args, **options)

    async def async_method(self: RunContext[Any], *args: Any, **options: Any) -> Any:
        with _one_use(self, (original.__name__, args, options)):
            return await original(self, *args, **options)

    return async_method if inspect.iscoroutinefunction(original) else method


@contextlib.contextmanager
def _one_use(context: RunContext[Any], use: Use) -> Iterator[None]:
    uses = _noting.get()
    with noting(None):  # What this use sets off happens again by itself.
        yield
    if uses is not None:
        uses.note(context, use)


@contextlib.contextmanager
def noting(uses: "ContextUses | None") -> Iterator[None]:
    outer = _noting.get()
    _noting.set(uses)
    try:
        yield
    finally:
        _noting.set(outer)


class ContextUses:
    def __init__(self, context: RunContext[Any]) -> None:
        self.context = context
        self.kept: list[Json] = []

    @shielded
    def note(self, context: RunContext[Any], use: Use) -> None:
        name, args, options = use
        if context.pending_messages is self.context.pending_messages:  # Not the run of an agent inside the tool.
            given = tuple(each.id if isinstance(each, AbstractCapability) else each for each in args)
            self.kept.append({"method": name, "given": keep((given, options))})

    @property
    def cancels_the_run(self) -> bool:
        return any(use["method"] == "cancel" for use in self.kept)

    async def repeat(self, uses: list[Use]) -> None:
        for name, args, options in uses:
            outcome = getattr(self.context, name)(*args, **options)
            if inspect.isawaitable(outcome):
                await outcome


def revive_uses(kept: list[Json]) -> list[Use]:
    if unknown := [use["method"] for use in kept if use["method"] not in _METHODS]:
        raise Refused(f"a replay does not call ctx.{unknown[0]}")
    return [(use["method"], *restore(use["given"], "ctx", use["method"])) for use in kept]
