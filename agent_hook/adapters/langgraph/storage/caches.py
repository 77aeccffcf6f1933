"""The copy of a node cache. What the recording missed is missed again, although the recording then cached it."""

from typing import Any

from langgraph.cache.memory import InMemoryCache

from agent_hook.adapters.langgraph.storage.copies import Copy, Reading, follow, follow_async, key_of
from agent_hook.kit.recorded import Beginning, note


def note_read(real: Any, keys: Any, found: Any) -> None:
    for key in keys:
        note(key_of(real, key), lambda: key in found)  # noqa: B023 (it is called at once)


class _OwnCache(InMemoryCache[Any], Copy):
    """Being a `Copy` keeps its methods from being diverted in their turn."""


class CacheCopy(Copy):
    methods = ("get", "set", "clear")

    def __init__(self, real: Any, beginning: Beginning) -> None:
        super().__init__(real, beginning)
        self._written = _OwnCache(serde=real.serde)
        self._cleared: list[Any] = []

    def method(self, real: Any, name: str) -> Any:
        work = getattr(self, f"_{name.removeprefix('a')}")

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await follow_async(real, work(real, *args, **kwargs))

        return call_async if name.startswith("a") else lambda *args, **kwargs: follow(real, work(real, *args, **kwargs))

    def _get(self, real: Any, keys: Any) -> Reading:
        wanted = [key for key in keys if self._may_be_read(key)]
        found = (yield "get", {"keys": wanted}) if wanted else {}
        return {**found, **self._written.get(keys)}

    def _may_be_read(self, key: Any) -> bool:
        notes = self.notes_on(key)
        is_cleared = any(namespaces is None or key[0] in namespaces for namespaces in self._cleared)
        return not is_cleared and (not notes or notes[0].data)

    def _set(self, real: Any, pairs: Any) -> Reading:
        self._written.set(pairs)
        yield from ()

    def _clear(self, real: Any, namespaces: Any = None) -> Reading:
        self._cleared.append(namespaces)
        self._written.clear(namespaces)
        yield from ()
