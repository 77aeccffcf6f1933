"""The objects in which frameworks keep a tool's name beside its code. They lead to a function of any other name."""

import functools
import re
from collections.abc import Iterable, Iterator
from types import FunctionType, MethodType
from typing import Any

from agent_hook.capture.locations import is_program_file
from agent_hook.capture.shapes import stored_attributes
from agent_hook.codec.classes import instances_of, loaded_subclasses

TOOL_METHODS = frozenset(
    {"forward", "run", "_run", "arun", "_arun", "run_async", "execute", "_execute", "call", "invoke", "__call__"}
)
_CLASS_NAME = re.compile(r"Tool|Function")
_CODE_ATTRIBUTE = re.compile(
    r"_?(real_|async_)?(fn|func|function|coroutine|call|callable|handler|entrypoint|method|component)"
)
_MOST_WRAPPERS = 16


def tool_objects() -> dict[str, list[Any]]:
    """By the name that each has."""
    named = (cls for cls in loaded_subclasses(object) if _CLASS_NAME.search(cls.__name__))
    classes = {each for cls in named for each in loaded_subclasses(cls)}
    # The hook's own description of a call has a name and a function too, but is no tool of the program's.
    classes -= {each for each in classes if str(each.__module__).startswith("agent_hook.")}
    found: dict[str, list[Any]] = {}
    for each in instances_of(classes):
        if not issubclass(type(each), type) and (name := texts_of(each).get("name")):
            found.setdefault(name, []).append(each)
    return found


def texts_of(tool: Any) -> dict[str, str]:
    """By attribute, with those of its metadata."""
    own = stored_attributes(tool)
    metadata = stored_attributes(own.get("metadata", own.get("_metadata")))
    return {name.removeprefix("_"): text for name, text in (*metadata.items(), *own.items()) if type(text) is str}


def functions_in(tool: Any) -> list[FunctionType]:
    """The program's own: the methods with which its class runs, and the functions that it or a part of it was given."""
    if own := _of_the_program([*_methods_of(tool), *_given_to(tool)]):
        return own
    parts = (each for each in stored_attributes(tool).values() if type(each).__module__ != "builtins")
    given = [(part, functions) for part in parts if (functions := _of_the_program(_given_to(part)))]
    name = texts_of(tool).get("name")  # A part with another name is another tool, which this one only wraps.
    return [each for part, functions in given if texts_of(part).get("name", name) == name for each in functions]


def _of_the_program(functions: Iterable[FunctionType]) -> list[FunctionType]:
    return [each for each in functions if is_program_file(each.__code__.co_filename)]


def _given_to(owner: Any) -> Iterator[FunctionType]:
    for name, value in stored_attributes(owner).items():
        if type(name) is str and _CODE_ATTRIBUTE.fullmatch(name):
            yield from _behind(value)


def _methods_of(owner: Any) -> Iterator[FunctionType]:
    for name in sorted(TOOL_METHODS):
        method = next((vars(cls)[name] for cls in type(owner).__mro__ if name in vars(cls)), None)
        if type(method) is FunctionType and type(inner := _unwrapped(method)) is FunctionType:
            yield inner


def _behind(value: Any) -> Iterator[FunctionType]:
    inner = _unwrapped(value)
    yield from [inner] if type(inner) is FunctionType else _methods_of(inner)


def _unwrapped(value: Any) -> Any:
    for _ in range(_MOST_WRAPPERS):
        if type(value) is MethodType:
            value = value.__func__
        elif type(value) is functools.partial:
            value = value.func
        elif "__wrapped__" in (attributes := stored_attributes(value)):
            value = attributes["__wrapped__"]
        else:
            break
    return value
