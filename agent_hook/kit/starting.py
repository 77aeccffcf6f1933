"""How `start` runs one of a framework's objects, under `agdbg run FILE.py:OBJECT`. See `Adapter.starts`."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import KW_ONLY, dataclass
from typing import Any, Protocol

from agent_hook.capture.schemas import json_schema
from agent_hook.capture.walk import capture
from agent_hook.errors import Refused
from agent_hook.protocol.values import Json, is_whole, untyped


@dataclass(eq=False)
class Thread:
    """A conversation. Each of its runs is one turn."""

    id: str
    run: "Callable[[Any, Thread], Future[None]]"
    """Sets off `Startable.run` with these arguments, as `start` does."""
    memory: Any = None
    """The adapter's own: what one turn leaves for the next."""
    context: Any = None
    """An instance of `Startable.context`."""
    is_finished: bool = True
    """False where a next turn would build on half a run. An adapter clears it when a run stops to wait."""
    is_from_storage: bool = False
    """It began before this process, so a replay could not run it again."""
    runs_under_way: int = 0
    last_run: "Future[None] | None" = None


@dataclass
class SavedThread:
    id: str
    status: str
    """`waiting`, `failed`, `unfinished`, `finished` or `foreign`."""
    saved: str
    detail: str = ""


class SavedThreads(Protocol):
    """Threads that outlive the process. These are called on a thread of the hook, and may raise `Refused`."""

    place: str
    """Where they are, without any password."""

    def ids(self) -> list[str]:
        """The latest first."""

    def describe(self, ids: list[str]) -> list[SavedThread]:
        """Those of them that exist."""

    def load(self, thread: Thread) -> int:
        """Records the thread's history as a run, parks what it waits for, and returns that run's `seq`."""

    def copy(self, step: int, new_thread: Callable[[str], Thread]) -> Thread:
        """A copy of a thread as it was before that step. `new_thread` is given the original's id."""


def fields_schema(types: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Json]:
    """For a form with these fields, each given as a type or a JSON Schema."""
    properties: dict[str, Json] = {}
    definitions: dict[str, Json] = {}
    for name, annotation in types.items():
        part = dict(json_schema(annotation))
        definitions |= part.pop("$defs", {})
        if name not in defaults:
            properties[name] = part
        elif is_whole(default := capture({name: defaults[name]})[name]):  # Otherwise the form could only spoil it.
            properties[name] = part | {"default": untyped(default)}
    required = [name for name in types if name not in defaults]
    return {"type": "object", "properties": properties, "required": required, "$defs": definitions}


def _text_of(given: Json) -> str:
    text = given["prompt"] if isinstance(given, dict) and given.keys() == {"prompt"} else given
    if not isinstance(text, str):
        raise Refused('this agent takes text: start TEXT, or start {"prompt": "…"}')
    return text


def _prompt_schema() -> Json:
    return fields_schema({"prompt": str}, {})


@dataclass
class Startable:
    run: Callable[[Any, Thread], Any]
    """Runs one turn with this input, and returns what to show. A coroutine function runs on the process's one loop."""
    _: KW_ONLY
    schema: Callable[[], Json] = _prompt_schema
    """The JSON Schema of an object, from which the form is filled."""
    read: Callable[[Json], Any] = _text_of
    """What the user typed, to the input of `run`. It may raise `Refused`."""
    context: Any = None
    """The type of what a run needs beside its input, which the user gives with `--context`."""
    has_turns: bool = True
    """False if a run remembers nothing of the one before."""
    threads: SavedThreads | None = None
