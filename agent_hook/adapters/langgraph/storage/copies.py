"""Which copy stands for a checkpointer, store or cache, and how a copy reads the real one."""

import contextlib
import threading
from collections import Counter
from collections.abc import AsyncIterator, Generator, Iterator
from contextvars import ContextVar
from typing import Any, ClassVar, TypeAlias

from langgraph.store.base import GetOp

from agent_hook.adapters.langgraph.storage.databases import GuessedPlace, attributes_of, digest, label_of, place_of
from agent_hook.kit.recorded import Beginning, Found, tell

Reading: TypeAlias = Generator[tuple[str, dict[str, Any]], Any, Any]
"""Work that yields the name and arguments of each read of the real storage, so that it serves sync and async calls."""

is_direct: ContextVar[bool] = ContextVar("agdbg_langgraph_direct", default=False)
"""True while a copy reads the real storage, whose methods may call one another."""

_lock = threading.Lock()


class Copy:
    methods: ClassVar[tuple[str, ...]]
    """The methods that it takes over, each with its async twin."""

    def __init__(self, real: Any, beginning: Beginning) -> None:
        self.beginning = beginning
        self.lock = threading.RLock()
        self.first = real  # A copy may be filed under the address of this object, which must not be reused.
        self.label = _recorded_label(real, beginning)

    def notes_on(self, *place: Any, prefix: str = "") -> list[Found]:
        return self.beginning.notes.get(f"{prefix}{self.label}:{digest(place)}", [])

    def method(self, real: Any, name: str) -> Any:
        """What the program gets in place of `real`'s method."""
        raise NotImplementedError


def key_of(real: Any, *place: Any) -> str:
    """What a note on a place is filed under. It is a digest, since a thread's id or an item's key may be a secret."""
    return f"{label_of(real)}:{digest(place)}"


def _recorded_label(real: Any, beginning: Beginning) -> str:
    """A database that has moved since the recording is taken for the first of its class that no other copy has."""
    own = label_of(real, beginning.copies.setdefault(label_of, Counter()))
    labels = dict.fromkeys(key.partition(":")[0] for key in beginning.notes)
    taken = {each.label for each in list(beginning.copies.values()) if isinstance(each, Copy)}
    free = (each for each in labels if each.partition("@")[0] == type(real).__name__ and each not in taken)
    return own if own in labels else next(free, own)


def copy_of(real: Any, kind: type[Copy], beginning: Beginning) -> Copy:
    place = place_of(real)
    key = kind, place, type(real) if isinstance(place, GuessedPlace) else None
    with _lock:
        if key not in beginning.copies:
            beginning.copies[key] = kind(real, beginning)
        copy: Copy = beginning.copies[key]
    if isinstance(place, GuessedPlace) and not _is_clone(real, copy.first):
        tell("not compared", f"whether each {type(real).__name__} has the same database; they share one copy")
    return copy


def _is_clone(one: Any, other: Any) -> bool:
    """A graph gives a clone of its checkpointer another serializer."""
    own, others = attributes_of(one), attributes_of(other)
    parts = (name for name, part in own.items() if name != "serde" and not isinstance(part, int | float | str | None))
    return all(own[name] is others.get(name) for name in parts)


@contextlib.contextmanager
def directly() -> Iterator[None]:
    token = is_direct.set(True)
    try:
        yield
    finally:
        is_direct.reset(token)


@contextlib.contextmanager
def _reading(name: str, arguments: dict[str, Any]) -> Iterator[Any]:
    """Gives what an empty database would answer, which stands if Postgres was never set up."""
    try:
        with directly():
            yield [None if isinstance(each, GetOp) else [] for each in arguments["ops"]] if name == "batch" else []
    except Exception as error:
        if type(error).__name__ != "UndefinedTable":
            raise


def follow(real: Any, reading: Reading) -> Any:
    found = None
    while True:
        try:
            name, arguments = reading.send(found)
        except StopIteration as stop:
            return stop.value
        with _reading(name, arguments) as found:
            answer = _call(getattr(real, name), arguments)
            found = list(answer) if isinstance(answer, Iterator) else answer


async def follow_async(real: Any, reading: Reading) -> Any:
    found = None
    while True:
        try:
            name, arguments = reading.send(found)
        except StopIteration as stop:
            return stop.value
        with _reading(name, arguments) as found:
            answer = _call(getattr(real, f"a{name}"), arguments)
            found = [each async for each in answer] if isinstance(answer, AsyncIterator) else await answer


def _call(method: Any, arguments: dict[str, Any]) -> Any:
    return method(*arguments.values()) if len(arguments) == 1 else method(**arguments)
