"""Ties a tool that a request offers to the program's function, for as long as the model's request for it is open."""

import functools
import json
import sys
import weakref
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from agent_hook.api import stand_ins
from agent_hook.api.caught_calls import BoundFunction
from agent_hook.api.tool_search import Search, does_nothing, place_of
from agent_hook.control import catalog
from agent_hook.errors import Refused
from agent_hook.protocol.values import Json
from agent_hook.shield import say

HOW_TO_REACH = "name its function with `agdbg run --tool`, or decorate it with @agent_hook.tool"


class Binding:
    """What is known of the code behind one name and schema."""

    is_doubted = False
    """The program answered the last request without calling it, so the next is also held in the model's reply."""
    is_confirmed = False
    """The program has called it for a request."""
    _was_announced = False

    def __init__(self, name: str, description: str, schema: Json) -> None:
        self.name = self.own_name = name
        self._description = description
        self._schema = schema
        self._found: list[weakref.ref[FunctionType]] = []
        self._rivals: list[str] = []
        self._searched_at: object = None

    @property
    def was_searched(self) -> bool:
        return self._searched_at is not None

    @property
    def functions(self) -> list[FunctionType]:
        return [function for each in self._found if (function := each()) is not None]

    def search(self, search: Search) -> None:
        best = search.best(self.name, self._description, self._schema)
        self._found = list(map(weakref.ref, best[0].functions)) if len(best) == 1 else []
        self.own_name = best[0].name if self._found else self.name
        self._rivals = [place_of(each.functions[0]) for each in best]
        self._searched_at = self._circumstances()
        # A function without a body often only declares a tool that other code carries out.
        self.is_doubted |= not self.is_confirmed and any(map(does_nothing, self.functions))

    def _circumstances(self) -> object:
        """This changes when a function that was found is redefined, or a module brings one that was not."""
        tops = [each.__globals__.get(each.__code__.co_qualname.partition(".")[0]) for each in self.functions]
        return list(map(id, tops)) if tops else len(sys.modules)

    def current_functions(self) -> list[FunctionType]:
        is_nested = any("<locals>" in each.__code__.co_qualname for each in self.functions)
        is_gone = len(self.functions) < len(self._found)
        if is_nested or is_gone or self.is_doubted or self._searched_at != self._circumstances():
            self.search(Search())
        return self.functions

    def describe(self, original: FunctionType) -> BoundFunction:
        return BoundFunction(self.name, original, self._schema if isinstance(self._schema, dict) else {})

    def announce(self) -> None:
        """Before the program gets the first armed request, since nothing but a call can prove the match."""
        if not (self._was_announced or self.is_doubted):
            self._was_announced = True
            place = place_of(self.functions[0])
            say(f"tool {self.name} is bound to {place}. It is held only if the program calls that function.")

    def attach(self, key: object, catch: stand_ins.Catch) -> list[FunctionType]:
        functions = self.current_functions()
        for function in functions:
            stand_ins.attach(function, key, self.describe, catch)
        return functions

    def __str__(self) -> str:
        if functions := self.functions:
            doubt = ", though the program may not call that" if self.is_doubted else ""
            return f"bound to {place_of(functions[0])}{doubt}"
        if len(self._rivals) > 1:
            return f"not bound: {' and '.join(sorted(self._rivals))} fit alike; choose with --tool"
        return "not bound: no function has its name and parameters; name one with --tool"


def binding_for(name: str, description: str, schema: Json) -> Binding:
    return _binding_for(name, description, json.dumps(schema, default=str))


@functools.lru_cache(maxsize=1024)
def _binding_for(name: str, description: str, schema: str) -> Binding:
    return Binding(name, description, json.loads(schema))


@dataclass
class OfferedTool(catalog.Found):
    """For `tools` and `call`."""

    name: str
    description: str
    schema: Json
    obstacle: str | None = None
    """Why it cannot be bound, whatever functions there are."""

    def _searched(self) -> Binding:
        """One search serves all the offered tools, since `tools` asks about each."""
        own = binding_for(self.name, self.description, self.schema)
        if not own.was_searched:
            search = Search()
            offered = [each for each in list(catalog.tools.values()) if isinstance(each, OfferedTool)]
            for binding in {own, *(binding_for(each.name, each.description, each.schema) for each in offered)}:
                if not binding.was_searched:
                    binding.search(search)
        return own

    @property
    def binding(self) -> str:  # type: ignore[override]
        return f"not bound: {self.obstacle}" if self.obstacle else str(self._searched())

    def describe(self) -> tuple[str, Any]:
        return self.description, self.schema

    def prepare(self, args: dict[str, Any]) -> Any:
        binding = self._searched()
        if self.obstacle or not (functions := binding.functions):
            raise Refused(f"{self.name} runs in the program's own code; {HOW_TO_REACH}")
        function = binding.describe(functions[0])
        if len(functions) > 1 or function.is_method:
            raise Refused(f"{self.name} needs objects that only the program can give it")
        return function.prepare(args)

    def __call__(self) -> "OfferedTool":
        return self
