"""Keeps a replay from writing to what a framework stores between runs, where its adapter has no copy of that."""

import contextlib
import functools
import inspect
import pkgutil
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

from agent_hook.kit.adapter import is_on
from agent_hook.kit.recorded import replayer

Diversion = Callable[[Any, str, Any], Any]
"""From an object, the name of an attribute and its value, what the program gets."""


def divert(base: Any, diversion: Diversion, names: Container[str] | None = None) -> None:
    """It is in the attribute lookup, so it covers every subclass and the program's own calls."""
    look_up = base.__getattribute__

    def get_attribute(storage: Any, name: str) -> Any:
        found = look_up(storage, name)
        return diversion(storage, name, found) if (names is None or name in names) and is_on() else found

    base.__getattribute__ = get_attribute


class Guard:
    def __init__(self, writes: Mapping[str, Sequence[str]], harmless: tuple[str, ...] = ("InMemory",)) -> None:
        """Will stop a replay before these methods of each `module:Class`.

        An object is spared if the name of its class, or of a base, begins as `harmless`.
        """
        self._pending = dict(writes)
        self._harmless = harmless

    def apply(self) -> None:
        for place in list(self._pending):
            self._apply(place)

    def apply_where_found(self) -> None:
        """For an adapter's `on_fall_back`, since another version may lack some of the classes."""
        for place in list(self._pending):
            with contextlib.suppress(ImportError, AttributeError):
                self._apply(place)

    def _apply(self, place: str) -> None:
        divert(pkgutil.resolve_name(place), self._diversion, frozenset(self._pending.pop(place)))

    def _diversion(self, storage: Any, name: str, method: Any) -> Any:
        is_harmless = any(each.__name__.startswith(self._harmless) for each in type(storage).__mro__)
        return method if is_harmless else guarded(storage, name, method)


def guarded(storage: Any, name: str, method: Any) -> Any:
    if replayer() is None:
        return method

    @functools.wraps(method)
    def write(*args: Any, **options: Any) -> Any:
        _stop_before(type(storage).__name__, name)
        return method(*args, **options)

    @functools.wraps(method)
    async def write_async(*args: Any, **options: Any) -> Any:
        return await write(*args, **options)

    return write_async if inspect.iscoroutinefunction(method) else write


def _stop_before(storage: str, method: str) -> None:
    replay = replayer()
    if replay is None:
        return
    if not replay.runs_for_real() and storage.lower() not in map(str.lower, replay.settings.allow):
        replay.stop_outside(
            f"{storage}.{method} would change what the program has stored, and a replay touches nothing real. Give "
            f'it storage in memory, or a spare copy and --allow {storage} (in a test, allow="{storage}")'
        )
    replay.really_ran(f"writes to the program's {storage}")
