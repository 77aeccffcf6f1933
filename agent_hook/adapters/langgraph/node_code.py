"""Runs a node's own code exactly as LangGraph's sequence would have.

That is one runnable, or several when the node is a chain such as `prompt | model`.
"""

import functools
from collections.abc import AsyncIterator, Sequence
from typing import Any


class NodeCode:
    def __init__(self, runnables: Sequence[Any]) -> None:
        self._first, *self._rest = runnables

    @property
    def function(self) -> Any:
        found = getattr(self._first, "func", None) or getattr(self._first, "afunc", None)
        return found if callable(found) else None

    def placeholders(self) -> list["_Placeholder"]:
        return [_Placeholder()] * len(self._rest)

    def invoke(self, value: Any, config: Any, **options: Any) -> Any:
        value = self._first.invoke(value, config, **options)
        for number, runnable in enumerate(self._rest, 2):
            value = runnable.invoke(value, _numbered(config, number))
        return value

    async def ainvoke(self, value: Any, config: Any, **options: Any) -> Any:
        value = await self._first.ainvoke(value, config, **options)
        for number, runnable in enumerate(self._rest, 2):
            value = await runnable.ainvoke(value, _numbered(config, number))
        return value

    async def collect(self, value: Any, config: Any, **options: Any) -> Any:
        """Streams, for `astream_events`, and adds the chunks up as the writers do before they start."""
        chunks = self._first.astream(value, config, **options)
        for number, runnable in enumerate(self._rest, 2):
            chunks = runnable.atransform(chunks, _numbered(config, number))
        return added_up([chunk async for chunk in chunks])


class _Placeholder:
    """Keeps the place of a runnable in the sequence, since callbacks are tagged with positions."""

    def invoke(self, value: Any, config: Any) -> Any:
        return value

    async def ainvoke(self, value: Any, config: Any) -> Any:
        return value

    def atransform(self, chunks: AsyncIterator[Any], config: Any) -> AsyncIterator[Any]:
        return chunks


def _numbered(config: Any, number: int) -> Any:
    callbacks = config["callbacks"].copy()
    callbacks.tags = [f"seq:step:{number}" if tag == "seq:step:1" else tag for tag in callbacks.tags]
    return {**config, "callbacks": callbacks}


def added_up(chunks: list[Any]) -> Any:
    return functools.reduce(_added, chunks) if chunks else None


def _added(total: Any, chunk: Any) -> Any:
    try:
        return total + chunk
    except TypeError:
        return chunk
