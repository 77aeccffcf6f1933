"""A function that is bound to a tool without a decorator, and the calls made to it."""

import dataclasses
import dis
import functools
import inspect
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from agent_hook.api.contexts import Contexts
from agent_hook.api.functions import Function, FunctionCall
from agent_hook.api.tool_parameters import hidden_parameters, packed_parameter, properties_of
from agent_hook.capture.edits import Fields
from agent_hook.capture.shapes import IMMUTABLE_TYPES, members_of
from agent_hook.engine import specs
from agent_hook.engine.calls import Call
from agent_hook.engine.position import current_branch
from agent_hook.errors import Refused
from agent_hook.protocol.values import Json


class BoundFunction(Function):
    def __init__(self, name: str, target: FunctionType, schema: dict[str, Json] | None = None) -> None:
        """`schema` is the one that a model was offered."""
        super().__init__("tool", name, target)
        self._schema = schema
        self.offered = properties_of(schema)
        self.hidden = hidden_parameters(target, None if schema is None else self.offered)
        """These are passed on without being recorded."""
        self.unread = self.hidden - _names_read(target.__code__) if self.hidden else self.hidden
        packed = packed_parameter(target, self.offered)
        self.packed = packed[0] if packed else None
        self._model = packed[1] if packed else None
        self.named = [name for name in self.named if name not in self.hidden and name != self.packed]
        self.defaults = {name: default for name, default in self.defaults.items() if name in self.named}

    def argument_types(self) -> Fields:
        shared = {key: part for key, part in (self._schema or {}).items() if key in ("$defs", "definitions")}
        declared = {name: part | shared for name, part in self.offered.items() if isinstance(part, dict)} | self.hints
        if self._model is not None:
            declared |= {name: field.annotation for name, field in self._model.model_fields.items()}
        fields = Fields({name: declared.get(name, Any) for name in (*self.named, *self.offered)})
        fields.open = self.takes_any_name and self._schema is None
        return fields

    def prepare(self, args: dict[str, Json]) -> tuple[dict[str, Any], Callable[[], Any]]:
        if needed := sorted({*self.hidden, *filter(None, [self.packed])}):
            raise Refused(f"{self.name} needs {', '.join(needed)}, which only the program can give it")
        return super().prepare(args)

    def hides(self, keyword: str) -> bool:
        """A framework may also pass its own objects through `**kwargs`."""
        is_expected = keyword in self.named or keyword in self.offered or keyword in (self.packed, self.rest)
        return keyword in self.hidden or not (is_expected or self._schema is None)

    def caught_call(
        self, parent: Call, args: tuple[Any, ...], kwargs: dict[str, Any], request: specs.Spec | None = None
    ) -> "CaughtCall":
        """Python has already filled in its defaults. `request` is the model's, which this call carries out."""
        call = Call(parent.session, self._spec, parent, current_branch(parent.session.journal.seq))
        caught = CaughtCall(self, call, args, kwargs)
        call.where = self.defined_at
        if request is not None:
            call.warning, call.spec.other_names = request.warning, request.other_names
        call.borrowed_args = tuple(name for name, default in self.defaults.items() if call.args[name] is default)
        return caught


@functools.lru_cache(maxsize=256)
def _names_read(code: CodeType) -> frozenset[str]:
    """One instruction can load two variables."""
    loaded = [each.argval for each in dis.get_instructions(code) if "LOAD_FAST" in each.opname]
    return frozenset(code.co_cellvars).union(*([each] if isinstance(each, str) else each for each in loaded))


class CaughtCall(FunctionCall):
    __slots__ = ("_contexts", "_hidden", "_packed")

    def __init__(self, function: BoundFunction, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(function, call, args, kwargs)
        self._hidden = {name: call.args.pop(name) for name in list(call.args) if function.hides(name)}
        self._packed = None if function.packed is None else (function.packed, call.args.pop(function.packed))
        if self._packed is not None:
            call.args |= members_of(self._packed[1])
        writable = {
            name: value
            for name, value in self._hidden.items()
            if name not in function.unread and type(value) not in IMMUTABLE_TYPES
        }
        self._contexts = Contexts(function.name, writable) if writable else None
        if self._contexts is not None:
            call.spec = dataclasses.replace(
                call.spec,
                effects=_both(call.spec.effects, self._contexts),
                skip_warning=f"whatever {function.name} would write to {', '.join(writable)} is not written",
            )

    @property
    def call(self) -> Call:
        return self._call

    def _invoke(self) -> Any:
        if self._contexts is not None:
            self._contexts.look_before()
        return super()._invoke()

    def _invoke_plain(self) -> Any:
        if self._contexts is not None:
            self._contexts.look_before()
        return super()._invoke_plain()

    def _edited_arguments(self) -> dict[str, Any]:
        edited = self._hidden | self._call.args
        if self._packed is not None:
            name, given = self._packed
            fields = {field: edited.pop(field) for field in members_of(given) if field in edited}
            edited[name] = fields if isinstance(given, dict) else given.model_copy(update=fields)
        return edited

    def run(self) -> Any:
        """Returns what calling the function would: a result, a coroutine or a generator."""
        target = self._function.target
        if inspect.isasyncgenfunction(target):
            return self.stream_async()
        if inspect.isgeneratorfunction(target):
            return self.stream()
        return self.run_async() if inspect.iscoroutinefunction(target) else self.run_plain()


def _both(own: specs.Effects | None, contexts: Contexts) -> specs.Effects:
    assert own is not None

    def restore(kept: specs.Kept) -> None:
        own.restore(kept)
        contexts.restore(kept)

    return specs.Effects(lambda error: own.save(error) | contexts.save(error), restore)
