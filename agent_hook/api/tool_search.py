"""Finds the function behind a tool that a request offers. It reads the program's objects, and runs none of its code."""

import builtins
import gc
import inspect
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from agent_hook.api.stand_ins import is_copy, own_code
from agent_hook.capture.locations import is_hook_file, is_program_file
from agent_hook.capture.signatures import annotations_of
from agent_hook.protocol.values import Json

_TOOL_METHODS = frozenset(
    {"forward", "run", "_run", "arun", "_arun", "run_async", "execute", "_execute", "call", "invoke", "__call__"}
)
_CONTEXT_NAME = re.compile(r"(\w*_)?(ctx|context)(_variables)?|agent|runtime|run_manager")
_JSON_TYPES = {
    "str": {"string"},
    "int": {"integer", "number"},
    "float": {"integer", "number"},
    "bool": {"boolean"},
    "list": {"array"},
    "dict": {"object"},
}


def live_functions() -> list[FunctionType]:
    """Every function refers to the builtins. Listing all objects would break tuples that threads are building."""
    found = [*gc.get_referrers(vars(builtins)), *(_members_of_modules() if gc.get_freeze_count() else ())]
    return list(dict.fromkeys(each for each in found if type(each) is FunctionType and not is_copy(each)))


def _members_of_modules() -> Iterator[Any]:
    """A server that forks its workers may call `gc.freeze`, which hides what it had imported from the collector."""
    for module in [each for each in list(sys.modules.values()) if type(each) is ModuleType]:
        for value in list(vars(module).values()):
            for member in list(vars(value).values()) if issubclass(type(value), type) else [value]:
                if type(member) in (FunctionType, staticmethod, classmethod):
                    yield member
                    yield getattr(member, "__wrapped__", None)


def place_of(function: FunctionType) -> str:
    return f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"


def properties_of(schema: Json) -> dict[str, Json]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}


def _parameters(function: FunctionType) -> dict[str, bool]:
    """Each named one after `self`, and whether it is required. Not `inspect.signature`, which a framework may set."""
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    first_optional = code.co_argcount - len(function.__defaults__ or ())
    optional = {*names[first_optional : code.co_argcount], *(function.__kwdefaults__ or ())}
    return {name: name not in optional for name in names[names[:1] in (("self",), ("cls",)) :]}


def _type_name(function: FunctionType, parameter: str) -> str:
    annotation = annotations_of(function).get(parameter, "")
    return annotation if isinstance(annotation, str) else getattr(annotation, "__name__", "")


def injected_parameters(function: FunctionType, offered: Collection[str] = ()) -> frozenset[str]:
    """Those through which a framework passes its own objects, which are no input of the model's."""
    return frozenset(
        name
        for name in _parameters(function)
        if name not in offered and (_CONTEXT_NAME.fullmatch(name) or "Context" in _type_name(function, name))
    )


def _fits(function: FunctionType, properties: Mapping[str, Json]) -> bool:
    parameters = _parameters(function)
    if not properties.keys() <= parameters.keys():
        return False
    given = properties.keys() | injected_parameters(function, properties)
    if any(is_required and name not in given for name, is_required in parameters.items()):
        return False
    for name, part in properties.items():
        offered = part.get("type") if isinstance(part, dict) else None
        accepted = _JSON_TYPES.get(_type_name(function, name))
        if isinstance(offered, str) and accepted and offered.lower() not in accepted:
            return False
    return True


def _class_of(method: FunctionType) -> type | None:
    *path, _ = method.__code__.co_qualname.split(".")
    owner: Any = method.__globals__.get(path[0]) if path else None
    for name in path[1:]:
        owner = inspect.getattr_static(owner, name, None)
    return owner if issubclass(type(owner), type) else None


def _class_text(owner: type, attribute: str) -> str:
    fields = inspect.getattr_static(owner, "__pydantic_fields__", None)
    field = fields.get(attribute) if type(fields) is dict else None
    value = field.default if field else inspect.getattr_static(owner, attribute, None)
    return value if type(value) is str else ""


def _agree(own: str | None, description: str) -> bool:
    first_line = " ".join((own or "").strip().partition("\n")[0].split())
    return bool(first_line) and first_line in " ".join(description.split())


@dataclass
class Candidate:
    functions: list[FunctionType]
    """The closures of one definition, or the sync and async methods of one class."""
    is_class: bool
    has_the_description: bool


class Search:
    """One look at the functions that are alive, which serves any number of tools."""

    def __init__(self) -> None:
        self._functions = live_functions()
        declarations = (getattr(each, "__agent_hook__", None) for each in self._functions)
        self._marked = {id(inspect.unwrap(each.target)) for each in declarations if each and each.kind == "tool"}

    def best(self, name: str, description: str, schema: Json) -> list[Candidate]:
        """The match is sure only if there is exactly one."""
        if not isinstance(schema, dict) and schema is not None:
            return []
        candidates: dict[int, Candidate] = {}
        for function, owner in self._named(name):
            filename = function.__code__.co_filename
            if is_hook_file(filename) or id(function) in self._marked or not _fits(function, properties_of(schema)):
                continue
            agrees = _agree(_class_text(owner, "description") if owner else function.__doc__, description)
            if agrees or is_program_file(filename):  # Libraries are full of functions called `search` or `time`.
                key = id(owner or own_code(function))
                candidates.setdefault(key, Candidate([], owner is not None, agrees)).functions.append(function)
        # A tool's class may pass its arguments on to a function of the same name, so the class comes first.
        ranks = [(each.has_the_description, each.is_class) for each in candidates.values()]
        return [each for each, rank in zip(candidates.values(), ranks, strict=True) if rank == max(ranks)]

    def _named(self, name: str) -> Iterator[tuple[FunctionType, type | None]]:
        for function in self._functions:
            own_name = function.__code__.co_name
            if own_name == name:
                yield function, None
            elif own_name in _TOOL_METHODS and (owner := _class_of(function)) and _class_text(owner, "name") == name:
                yield function, owner
