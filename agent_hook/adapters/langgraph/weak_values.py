"""Keeps what a late `send` needs of a finished call, without keeping the program's objects alive."""

import copy
import dataclasses
import datetime
import decimal
import enum
import functools
import inspect
import pathlib
import uuid
import weakref
from collections import ChainMap
from collections.abc import Callable
from typing import Any

from agent_hook import kit
from agent_hook.adapters.langgraph.topology import with_subgraphs
from agent_hook.kit.values import is_program_file, is_pydantic_model

_PLAIN = (
    str, bytes, int, float, type(None), type, enum.Enum, uuid.UUID, decimal.Decimal, pathlib.PurePath,
    datetime.date, datetime.time, datetime.timedelta,
)  # fmt: skip
_DEEPEST = 8
_STORAGE = ("checkpointer", "store", "cache", "config")


def weakly(value: Any, name: str, depth: int = 0) -> Callable[[], Any]:
    """A function that gives the value back, or raises `Refused` once the program has let go of an object in it.

    Plain data is kept. Containers, dataclasses and Pydantic models are made again from their members.
    """
    if isinstance(value, _PLAIN):
        return lambda: value
    cls, gone = type(value), f"the program has let go of {name} ({type(value).__name__}), which the thread needs"
    remake = _remaker(value, name, depth + 1) if depth < _DEEPEST else None
    reference = weakref.ref(value) if cls.__weakrefoffset__ else None

    def get() -> Any:
        if reference is not None and (alive := reference()) is not None:
            return alive
        if remake is None:
            raise kit.Refused(f"{gone}. `break interrupt` holds the next one while the program's call is under way")
        return remake()

    return get


def weak_graph(graph: Any) -> Callable[[], Any]:
    """A server may compile its graph for each request, so the graph's code is kept, without its storage and config.

    Code that is bound to the program's objects, such as a closure over a connection, is not kept.
    """
    if any(map(_is_bound_to_objects, _functions_of(graph))):
        return weakly(graph, "the graph")
    storage = weakly({name: getattr(graph, name) for name in _STORAGE}, "graph")
    bare = _with_attributes(graph, dict.fromkeys(_STORAGE))
    return lambda: _with_attributes(bare, storage())


def _with_attributes(graph: Any, attributes: dict[str, Any]) -> Any:
    clone = copy.copy(graph)
    vars(clone).update(attributes)
    return clone


def _functions_of(graph: Any) -> list[Any]:
    nodes = [node.bound for each, _ in with_subgraphs(graph, None) for node in each.nodes.values()]
    tools = [tool for node in nodes for tool in getattr(node, "tools_by_name", {}).values()]
    return [getattr(each, name, None) for each in (*nodes, *tools) for name in ("func", "afunc", "coroutine")]


def _is_bound_to_objects(function: Any) -> bool:
    if isinstance(function, functools.partial):
        return getattr(function.func, "__name__", "") != "run_in_executor"  # LangGraph's own async form of a sync node.
    function = inspect.unwrap(function)
    code = getattr(function, "__code__", None)
    if code is None or not is_program_file(code.co_filename):
        return False
    return bool(function.__closure__) or inspect.ismethod(function)


def _remaker(value: Any, name: str, depth: int) -> Callable[[], Any] | None:
    cls = type(value)

    def members(items: Any) -> Callable[[], dict[Any, Any]]:
        held = {key: weakly(part, f"{name}.{key}", depth) for key, part in items}
        return lambda: {key: part() for key, part in held.items()}

    if cls in (dict, ChainMap):
        return members(value.items())
    if cls in (list, tuple, set, frozenset):
        items = members(enumerate(value))
        return lambda: cls(items().values())
    if hasattr(cls, "__del__"):
        return None
    if is_pydantic_model(cls) and not value.__pydantic_private__:
        fields = members(value)
        return lambda: cls.model_construct(**fields())
    if dataclasses.is_dataclass(value):
        names = {*getattr(value, "__dict__", ()), *(each.name for each in dataclasses.fields(value))}
        attributes = members((key, getattr(value, key)) for key in names if hasattr(value, key))
        return lambda: _instance(cls, attributes())
    return None


def _instance(cls: type, attributes: dict[str, Any]) -> Any:
    made: Any = object.__new__(cls)
    for key, part in attributes.items():
        object.__setattr__(made, key, part)
    return made
