"""The copy of a store. The replay's writes lie over the items that the recording read, and those over the real ones."""

import contextlib
import functools
from collections.abc import Iterable
from datetime import UTC
from typing import Any, TypeAlias

from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from agent_hook import kit
from agent_hook.adapters.langgraph.invocation import innermost_call, parts_around
from agent_hook.adapters.langgraph.storage.copies import Copy, Reading, directly, follow, follow_async, key_of
from agent_hook.adapters.langgraph.storage.databases import is_in_memory
from agent_hook.adapters.langgraph.tool_call import ToolCall
from agent_hook.kit.recorded import Beginning, note
from agent_hook.kit.values import keep, restore

_Place: TypeAlias = tuple[tuple[str, ...], str]
_EVERYTHING = 1_000_000
_LISTING = "namespaces of "


def note_read(real: Any, operations: Any, results: Any) -> None:
    """An item that is written before it is read counts as absent: the program cannot tell the difference."""
    for operation, result in zip(operations, results, strict=False):
        if isinstance(operation, SearchOp):
            for item in result:
                _note_item(real, item, item.value)
        elif isinstance(operation, GetOp | PutOp):
            _note_item(real, operation, result.value if result else None)
        else:
            note(_LISTING + key_of(real, operation), functools.partial(keep, [list(each) for each in result]))


@kit.fails_open
def note_write(real: Any, namespace: Any, key: Any, value: Any = None, *_: Any, **options: Any) -> None:
    """A tool's `put` or `delete` is part of its answer, so that a replay can make it on the copy."""
    for part in parts_around(innermost_call()):
        if isinstance(part, ToolCall):
            part.note_store_write(real, tuple(namespace), str(key), value)


def _note_item(real: Any, item: Any, value: Any) -> None:
    note(key_of(real, *_place(item)), lambda: None if value is None else keep([list(item.namespace), item.key, value]))


def _place(item: Any) -> _Place:
    return tuple(item.namespace), item.key


class StoreCopy(Copy):
    methods = ("batch", "get", "search", "put", "delete", "list_namespaces")

    def __init__(self, real: Any, beginning: Beginning) -> None:
        super().__init__(real, beginning)
        self._index = getattr(real, "index_config", None)
        self._written, self._recorded, self._ranked = InMemoryStore(), InMemoryStore(), InMemoryStore(index=self._index)
        self._unranked: list[PutOp] = []
        """Writes are embedded only once a search needs that, since embedding may be a request."""
        self._written_places: set[_Place] = set()
        for key, (first, *_) in beginning.notes.items():
            if key.startswith(f"{self.label}:") and first.data is not None:
                with contextlib.suppress(kit.Refused):  # It was not recorded whole, so the real item is used.
                    namespace, name, value = restore(first.data, "store")
                    self._ask(self._recorded, PutOp(tuple(namespace), name, value))

    def method(self, real: Any, name: str) -> Any:
        """`BaseStore` builds each of its methods on `batch`, which comes back here through the attribute lookup."""

        async def abatch(ops: Iterable[Any]) -> Any:
            return await follow_async(real, self._batch(real, ops))

        if name == "batch":
            return lambda ops: follow(real, self._batch(real, ops))
        return abatch if name == "abatch" else functools.partial(getattr(BaseStore, name), real)

    def _batch(self, real: Any, operations: Iterable[Any]) -> Reading:
        results = []
        for operation in operations:
            if isinstance(operation, GetOp):
                results.append((yield from self._get(real, operation)))
            elif isinstance(operation, SearchOp):
                results.append((yield from self._search(real, operation)))
            elif isinstance(operation, ListNamespacesOp):
                results.append((yield from self._list_namespaces(real, operation)))
            else:
                self._written_places.add(_place(operation))
                self._unranked.append(operation)
                results.append(self._ask(self._written, operation))
        return results

    def _ask(self, layer: InMemoryStore, operation: Any) -> Any:
        with self.lock, directly():
            return layer.batch([operation])[0]

    def _get(self, real: Any, operation: GetOp) -> Reading:
        if _place(operation) in self._written_places:
            return self._ask(self._written, operation)
        [item] = yield "batch", {"ops": [operation._replace(refresh_ttl=False)]}
        recorded = self._ask(self._recorded, operation)
        if recorded is not None and (item is None or item.value != recorded.value):
            return recorded
        return item if item is not None and self._was_there(real, item) else None

    def _was_there(self, real: Any, item: Any, listed: list[list[str]] | None = None) -> bool:
        """`listed` are the namespaces that the recording found, when the same listing is being made again."""
        if notes := self.notes_on(*_place(item)):
            return notes[0].data is not None
        if is_in_memory(real) or not self.beginning.notes:
            return True
        if listed is not None:
            return any(list(item.namespace[: len(each)]) == each for each in listed)
        # SQLite drops the fraction of a second, which would make an item of a later run look older than this one.
        created: float = item.created_at.replace(tzinfo=item.created_at.tzinfo or UTC).timestamp()
        return (created + 1 if created.is_integer() else created) <= self.beginning.time

    def _search(self, real: Any, operation: SearchOp, listed: list[list[str]] | None = None) -> Reading:
        end = operation.offset + operation.limit
        may_be_hidden = len(self._written_places) + len(self.beginning.notes)
        wide = operation._replace(offset=0, limit=end + may_be_hidden, refresh_ttl=False)
        [found] = yield "batch", {"ops": [wide]}
        is_ranked = bool(operation.query and self._index)
        items = {} if is_ranked else {_place(item): item for item in self._ask(self._recorded, wide)}
        for item in found:
            recorded = self._ask(self._recorded, GetOp(*_place(item)))
            if recorded is not None and recorded.value != item.value:
                if is_ranked:
                    items[_place(item)] = type(item)(**{**_fields(item), "value": recorded.value})
            elif self._was_there(real, item, listed):
                items[_place(item)] = item
        older = [item for place, item in items.items() if place not in self._written_places]
        while is_ranked and self._unranked:
            self._ask(self._ranked, self._unranked.pop(0))
        newer = self._ask(self._ranked if is_ranked else self._written, wide) if self._written_places else []
        # A database lists the newest first.
        merged = [*older, *newer] if is_in_memory(real) else [*reversed(newer), *older]
        if is_ranked:
            merged.sort(key=lambda item: float("inf") if item.score is None else -item.score)
        return merged[operation.offset : end]

    def _list_namespaces(self, real: Any, operation: ListNamespacesOp) -> Reading:
        """A namespace is listed only while it has an item, which takes a look at the items themselves."""
        visible, listed = InMemoryStore(), None
        if not operation.offset and (notes := self.notes_on(operation, prefix=_LISTING)):
            with contextlib.suppress(kit.Refused):  # The listing was not recorded whole, so the items' times decide.
                listed = restore(notes[0].data, "store")
        for item in (yield from self._search(real, SearchOp((), limit=_EVERYTHING), listed)):
            self._ask(visible, PutOp(item.namespace, item.key, {}))
        return self._ask(visible, operation)


def _fields(item: Any) -> dict[str, Any]:
    return {name: getattr(item, name) for name in ("namespace", "key", "created_at", "updated_at", "score")}
