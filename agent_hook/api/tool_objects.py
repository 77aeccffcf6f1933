"""The objects in which frameworks keep a tool's name beside its code. They lead to a function of any other name."""

import functools
import gc
import itertools
import re
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

from agent_hook.capture.locations import is_program_file
from agent_hook.capture.shapes import stored_attributes
from agent_hook.codec.classes import loaded_subclasses

TOOL_METHODS = frozenset(
    {"forward", "run", "_run", "arun", "_arun", "run_async", "execute", "_execute", "call", "invoke", "__call__"}
)
_CLASS_NAME = re.compile(r"Tool|Function")
_CODE_ATTRIBUTE = re.compile(r"_?(real_|async_)?(fn|func|function|coroutine|entrypoint|method|component)")
_MOST_WRAPPERS = 16


def tool_objects() -> dict[str, list[Any]]:
    """By the name that each has."""
    named = (cls for cls in loaded_subclasses(object) if _CLASS_NAME.search(cls.__name__))
    classes = {each for cls in named for each in loaded_subclasses(cls)}
    # One chain of iterators in C makes and drops the list of all objects. If another thread ran while that list
    # exists, a tuple that it is building would break.
    objects, again = itertools.tee(itertools.chain.from_iterable(map(gc.get_objects, [None])))
    found: dict[str, list[Any]] = {}
    for each in list(itertools.compress(objects, map(classes.__contains__, map(type, again)))):
        if not issubclass(type(each), type) and (name := text_of(each, "name")):
            found.setdefault(name, []).append(each)
    return found


def text_of(tool: Any, attribute: str) -> str | None:
    own = stored_attributes(tool)
    metadata = stored_attributes(own.get("metadata", own.get("_metadata")))
    places = own.get(attribute), own.get(f"_{attribute}"), metadata.get(attribute)
    return next((each for each in places if type(each) is str), None)


def functions_in(tool: Any) -> list[FunctionType]:
    """The program's own: the methods with which its class runs, and the functions that it was given."""
    given = (value for name, value in stored_attributes(tool).items() if _CODE_ATTRIBUTE.fullmatch(name))
    found = [*_methods_of(tool), *(function for value in given for function in _behind(value))]
    return [each for each in found if is_program_file(each.__code__.co_filename)]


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
