"""A replay works on copies, in memory, of the program's checkpointers, stores and node caches.

The diversion is in the attribute lookup of their three base classes. It therefore covers every subclass and every
user: a graph, a server that passes its own through the config, and the program's direct calls such as `store.put(…)`.
While the hook only records, the same lookup notes what each read found, so that a copy can start from that.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

from langgraph.cache.base import BaseCache
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.store.base import BaseStore

from agent_hook import kit
from agent_hook.adapters.langgraph.storage import beside_copies, caches, checkpoints, stores
from agent_hook.adapters.langgraph.storage.copies import Copy, copy_of, is_direct
from agent_hook.adapters.langgraph.storage.databases import CONNECTIONS, connection_of
from agent_hook.kit import recorded

_Note: TypeAlias = Callable[[Any, Any, Any, Any], object]
"""Takes the storage, and the positional arguments, keyword arguments and result of one of its methods."""


def _of_read(note: Callable[[Any, Any, Any], None]) -> _Note:
    return kit.fails_open(lambda real, args, kwargs, found: note(real, [*args, *kwargs.values()][0], found))


def _note_write(real: Any, args: Any, kwargs: Any, result: Any) -> None:
    stores.note_write(real, *args, **kwargs)


def _divert(base: Any, kind: type[Copy], **notes: _Note) -> None:
    look_up = base.__getattribute__
    sync_names = {prefix + name: name for name in kind.methods for prefix in ("", "a")}
    harmless = set(dir(base)) - sync_names.keys()

    def get_attribute(real: Any, name: str) -> Any:
        found = look_up(real, name)
        if name in harmless or not (name in sync_names or beside_copies.may_reach_the_database(name, found)):
            return found
        if is_direct.get() or isinstance(real, Copy) or not kit.is_on():
            return found
        if beginning := recorded.beginning():
            beside_copies.keep_rows(connection_of(real), beginning)
            if name in sync_names:
                found = copy_of(real, kind, beginning).method(real, name)
            elif str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0] not in ("langgraph", "agent_hook"):
                found = beside_copies.used_by_program(real, name, found)
        if note := notes.get(sync_names.get(name, "")):
            return (_noting if name == sync_names[name] else _noting_async)(found, real, note)
        return found

    def set_attribute(real: Any, name: str, value: Any) -> None:
        super(base, real).__setattr__(name, value)  # A later base of the program's class may have its own.
        if name in CONNECTIONS and kit.is_on() and (beginning := recorded.beginning()):
            beside_copies.keep_rows(value, beginning)  # The program may use the connection before the object.

    base.__getattribute__, base.__setattr__ = get_attribute, set_attribute


def _noting(method: Any, real: Any, note: _Note) -> Any:
    @functools.wraps(method)
    def noting(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        note(real, args, kwargs, result)
        return result

    return noting


def _noting_async(method: Any, real: Any, note: _Note) -> Any:
    @functools.wraps(method)
    async def noting(*args: Any, **kwargs: Any) -> Any:
        result = await method(*args, **kwargs)
        note(real, args, kwargs, result)
        return result

    return noting


_divert(BaseCheckpointSaver, checkpoints.SaverCopy, get_tuple=_of_read(checkpoints.note_read))
_divert(BaseCache, caches.CacheCopy, get=_of_read(caches.note_read))
_divert(BaseStore, stores.StoreCopy, batch=_of_read(stores.note_read), put=_note_write, delete=_note_write)
