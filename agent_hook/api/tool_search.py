"""Finds the function behind a tool that a request offers. It reads the program's objects, and runs none of its code."""

import builtins
import dis
import gc
import inspect
import itertools
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from agent_hook.api.stand_ins import own_code
from agent_hook.api.tool_parameters import Fit, fit_of, properties_of
from agent_hook.capture.locations import is_hook_file, is_program_file
from agent_hook.capture.stubs import is_copy
from agent_hook.control.tool_objects import TOOL_METHODS, functions_in, texts_of, tool_objects
from agent_hook.protocol.values import Json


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


def does_nothing(function: FunctionType) -> bool:
    """Whether its body is only a docstring, `pass`, `...` or `raise NotImplementedError`."""
    code = own_code(function)
    used = [each for each in dis.get_instructions(code) if each.opname.startswith(("LOAD", "RETURN_CONST"))]
    return all(each.argval in (None, "NotImplementedError") for each in used)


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
    """The closures of one definition, or the sync and async code of one tool."""
    rank: tuple[int, ...]
    name: str
    """What the program calls the tool, which may be only the end of what the model is offered."""


class Search:
    """One look at the functions and the tool objects that are alive, which serves any number of tools."""

    def __init__(self) -> None:
        self._functions = live_functions()
        self._objects = tool_objects()
        self._names_of: dict[FunctionType, set[str]] = {}
        for name, tools in self._objects.items():
            for function in itertools.chain.from_iterable(map(functions_in, tools)):
                self._names_of.setdefault(function, set()).add(name)
        declarations = (getattr(each, "__agent_hook__", None) for each in self._functions)
        self._marked = {id(inspect.unwrap(each.target)) for each in declarations if each and each.kind == "tool"}

    def best(self, name: str, description: str, schema: Json) -> list[Candidate]:
        """The match is sure only if there is exactly one."""
        if not isinstance(schema, dict) and schema is not None:
            return []
        properties = properties_of(schema)
        # A function that takes only `**kwargs` may be a mere wrapper, so one of the tool's own name goes before it.
        candidates = (
            self._in_objects(self._objects.get(name, ()), description, properties, Fit.NEEDS_MORE)
            or self._by_name(name, description, properties)
            or self._in_objects(self._objects.get(name, ()), description, properties, Fit.KEYWORDS)
            or self._in_objects(self._with_prefix(name), description, properties, Fit.NEEDS_MORE)
        )
        return [each for each in candidates if each.rank == max(other.rank for other in candidates)]

    def _fit(self, function: FunctionType, properties: dict[str, Json]) -> Fit:
        is_taken = is_hook_file(function.__code__.co_filename) or id(function) in self._marked
        return Fit.NONE if is_taken else fit_of(function, properties)

    def _with_prefix(self, name: str) -> Iterator[Any]:
        """A framework may offer `refund` of the group `Shop` as `Shop-refund`. The object must know that group."""
        for gap in re.finditer(r"[-_.]+", name):
            prefix, rest = name[: gap.start()], name[gap.end() :]
            yield from (tool for tool in self._objects.get(rest, ()) if prefix in texts_of(tool).values())

    def _in_objects(
        self, tools: Iterable[Any], description: str, properties: dict[str, Json], least: Fit
    ) -> list[Candidate]:
        candidates: dict[frozenset[int], Candidate] = {}
        for tool in tools:
            name = texts_of(tool)["name"]
            # A call of code that serves several tools would not show which of them it is.
            own = [each for each in functions_in(tool) if self._names_of.get(each) == {name}]
            if functions := [each for each in own if self._fit(each, properties) >= least]:
                agrees = _agree(texts_of(tool).get("description"), description)
                key = frozenset(id(own_code(each)) for each in functions)
                found = candidates.setdefault(key, Candidate([], (agrees,), name))
                found.functions = list(dict.fromkeys([*found.functions, *functions]))
        return list(candidates.values())

    def _by_name(self, name: str, description: str, properties: dict[str, Json]) -> list[Candidate]:
        candidates: dict[int, Candidate] = {}
        for function, owner in self._named(name):
            fit = self._fit(function, properties)
            agrees = _agree(_class_text(owner, "description") if owner else function.__doc__, description)
            # Libraries are full of functions called `search` or `time`.
            is_own = is_program_file(function.__code__.co_filename)
            if (fit is Fit.EXACT and (agrees or is_own)) or (fit is Fit.NEEDS_MORE and agrees and is_own):
                # A tool's class may pass its arguments on to a function of the same name, so the class comes first.
                rank = not does_nothing(function), fit, agrees, owner is not None
                found = candidates.setdefault(id(owner or own_code(function)), Candidate([], rank, name))
                found.functions.append(function)
        return list(candidates.values())

    def _named(self, name: str) -> Iterator[tuple[FunctionType, type | None]]:
        for function in self._functions:
            own_name = function.__code__.co_name
            if own_name == name:
                yield function, None
            elif own_name in TOOL_METHODS and (owner := _class_of(function)) and _class_text(owner, "name") == name:
                yield function, owner
