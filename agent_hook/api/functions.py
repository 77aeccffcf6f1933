"""A decorated function: its arguments by name, its types, and the calls made to it."""

import contextlib
import functools
import inspect
import typing
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from inspect import Parameter
from types import CoroutineType
from typing import Any

from agent_hook.capture.edits import Fields, build
from agent_hook.capture.locations import calling_line
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.schemas import is_plain_json, json_schema, type_hints
from agent_hook.capture.signatures import signature_of
from agent_hook.capture.walk import capture
from agent_hook.engine import drivers, placing, specs
from agent_hook.engine.calls import Call, Host
from agent_hook.engine.position import current_branch
from agent_hook.errors import Refused
from agent_hook.protocol.events import Tool
from agent_hook.protocol.paths import explain_missing
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded
from agent_hook.storage.journal import Journal

_ANY_SIGNATURE = inspect.signature(lambda *args, **kwargs: None)
_SPECS = {"function": specs.Spec, "step": specs.Step, "model": specs.Model, "tool": specs.Tool}


class Function:
    # Beside a `cached_property`, only an attribute with a slot is quick to reach.
    __slots__ = (
        "__dict__", "__weakref__", "_declared_in", "_spec", "defaults", "is_method", "kind", "positional",
        "returns_coroutine", "target",
    )  # fmt: skip

    def __init__(self, kind: str, name: str, target: Callable[..., Any]) -> None:
        self.kind = kind
        self.name = name
        self.target = target
        self.streams = inspect.isgeneratorfunction(target) or inspect.isasyncgenfunction(target)
        try:
            parameters = list(signature_of(target).parameters.values())
        except ValueError:
            parameters = list(_ANY_SIGNATURE.parameters.values())
        self.is_method = bool(parameters) and parameters[0].name in ("self", "cls")
        parameters = parameters[self.is_method :]
        self.positional = [each.name for each in parameters if each.kind <= Parameter.POSITIONAL_OR_KEYWORD]
        self.positional_only = sum(each.kind is Parameter.POSITIONAL_ONLY for each in parameters)
        self.rest = next((each.name for each in parameters if each.kind is Parameter.VAR_POSITIONAL), "*")
        self.takes_any_name = any(each.kind is Parameter.VAR_KEYWORD for each in parameters)
        self.named = [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        self.defaults = {each.name: each.default for each in parameters if each.default is not Parameter.empty}
        code = getattr(inspect.unwrap(target), "__code__", None)
        self.defined_at = code and f"{code.co_filename}:{code.co_firstlineno}"
        self.wraps_async = inspect.iscoroutinefunction(inspect.unwrap(target))
        self.returns_coroutine: bool | None = None
        """What its last call did. None before the first."""
        self._declared_in: Journal | None = None
        self._last_receiver: Callable[[], Any] = lambda: None
        self._spec = self._new_spec()

    @functools.cached_property
    def hints(self) -> dict[str, Any]:
        return type_hints(inspect.unwrap(getattr(self.target, "func", self.target)))

    def argument_types(self) -> Fields:
        fields = Fields({name: self.hints.get(name, Any) for name in self.named})
        fields.open = self.takes_any_name
        return fields

    def result_type(self) -> Any:
        declared = self.hints.get("return", Any)
        if not self.streams:
            return declared
        chunk = next(iter(typing.get_args(declared)), Any)
        return list[str] | str if chunk is str else list[chunk]  # type: ignore[valid-type]

    def _new_spec(self) -> specs.Spec:
        """One serves all its calls, which differ only in their arguments."""
        return _SPECS[self.kind](
            self.name,
            function=self.target,
            schema=self.argument_types,
            returns=self.result_type,
            edits_in_place=True,
            effects=specs.Effects(self._save_whether_awaited, self._restore_whether_awaited),
            compares_result=True,
            is_own_call=True,
        )

    def _save_whether_awaited(self, error: BaseException | None) -> specs.Kept:
        return {"awaited": True} if self.returns_coroutine else {}

    def _restore_whether_awaited(self, kept: specs.Kept) -> None:
        self.returns_coroutine = kept.get("awaited", False)

    def arrange(
        self, given: int, receiver: tuple[Any, ...], named: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Arguments by name, as those of a call in which the program had `given` so many by position."""
        by_position, keywords = max(given - len(receiver), self.positional_only), dict(named)
        leading = [keywords.pop(name) for name in self.positional[:by_position]]
        rest = keywords.pop(self.rest, ()) if by_position > len(self.positional) else ()
        return (*receiver, *leading, *rest), keywords

    def asking(self, given: tuple[Any, ...], args: dict[str, Any], model: str | None) -> specs.Asking:
        from agent_hook.api.sampled_functions import asking

        return asking(self.target, functools.partial(self.arrange, len(given)), given[: self.is_method], args, model)

    def new_call(self, session: Host, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "FunctionCall | None":
        parent = placing.open_call(session) or placing.enclosing_call(session)
        if parent.kind == self.kind and placing.stands_for(parent, self.kind, self.name, self.target):
            return None
        if self.kind == "tool" and self._declared_in is not session.journal:
            self._declared_in = session.journal
            self._declare(session.journal)
        if self.is_method and args and self.kind == "tool":
            with contextlib.suppress(TypeError):
                self._last_receiver = weakref.ref(args[0])
        return FunctionCall(self, Call(session, self._spec, parent, current_branch(session.journal.seq)), args, kwargs)

    @shielded
    def _declare(self, journal: Journal) -> None:
        description, schema = self.describe()
        returns = self.hints.get("return", Any)
        declared = Tool(
            name=safe_text(self.name),
            description=capture(description),
            schema=capture(schema),
            checked=[name for name in self.named if name in self.hints and is_plain_json(self.hints[name])],
            result_schema=capture(json_schema(returns)) if not self.streams and is_plain_json(returns) else None,
        )
        journal.write(declared)

    # As a `catalog.Tool`.

    def describe(self) -> tuple[str, Json]:
        properties = {name: dict(json_schema(hint)) for name, hint in self.argument_types().items()}
        definitions = {key: part for each in properties.values() for key, part in each.pop("$defs", {}).items()}
        for name, default in self.defaults.items():
            properties[name]["default"] = default
        required = [name for name in self.named if name not in self.defaults]
        schema = {"type": "object", "properties": properties, "required": required}
        return inspect.getdoc(self.target) or "", schema | ({"$defs": definitions} if definitions else {})

    def prepare(self, args: dict[str, Json]) -> tuple[dict[str, Any], Callable[[], Any]]:
        types = self.argument_types()
        for name in args:
            if name not in types and not types.open:
                raise Refused(explain_missing(dict(types), name, self.name).replace("no key", "no argument"))
        if missing := [name for name in self.named if name not in args and name not in self.defaults]:
            raise Refused(f"{self.name} needs {', '.join(missing)}")
        receiver = [self._last_receiver()] if self.is_method else []
        if self.is_method and receiver[0] is None:
            raise Refused(f"{self.name} is a method, and the program has not called it on an object that still lives")
        live = {name: build(value, types.get(name, Any), ("args", name)) for name, value in args.items()}
        keywords = dict(live)
        leading = [keywords.pop(name, self.defaults.get(name)) for name in self.positional[: self.positional_only]]

        def invoke() -> Any:
            outcome = self.target(*receiver, *leading, **keywords)
            if inspect.isasyncgen(outcome):
                return _collect(outcome)
            return list(outcome) if self.streams else outcome

        return live, invoke


async def _collect(chunks: AsyncGenerator[Any, Any]) -> list[Any]:
    return [chunk async for chunk in chunks]


async def _ready(result: Any, error: Exception | None = None) -> Any:
    if error is not None:
        raise error
    return result


class FunctionCall:
    """One call of a decorated function, with its arguments as the program gave them."""

    __slots__ = ("_call", "_function", "_given")

    def __init__(self, function: Function, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        # Not `Signature.bind`: a call with a wrong argument is just what the user needs to see recorded.
        given = args[1:] if function.is_method else args
        named = dict(zip(function.positional, given))  # noqa: B905 (a keyword would double this line's cost)
        if len(given) > len(function.positional):
            named[function.rest] = given[len(function.positional) :]
        if kwargs:
            named |= kwargs
        if function.defaults:
            call.borrowed_args = tuple(name for name in function.defaults if name not in named)
            named |= {name: function.defaults[name] for name in call.borrowed_args}
        call.args, call.is_decorated = named, True
        if function.kind == "model":
            call.sampler = functools.partial(function.asking, args)
        # Past this, two `new_call`s, their shield and the decorator's wrapper.
        call.where = calling_line(hook_frames=5) or function.defined_at
        self._call, self._function, self._given = call, function, (args, kwargs)

    def _invoke(self) -> Any:
        args, kwargs = self._as_edited() if self._call.args_edited else self._given
        return self._function.target(*args, **kwargs)

    def _as_edited(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        function, args = self._function, self._given[0]
        return function.arrange(len(args), args[: function.is_method], self._edited_arguments())

    def _edited_arguments(self) -> dict[str, Any]:
        return dict(self._call.args)

    def run_plain(self) -> Any:
        """For a function that is not `async`, but may return a coroutine, as one under a decorator does."""
        call, function = self._call, self._function
        if function.returns_coroutine is None and function.wraps_async:
            call.refusals = {"return": f"{call.name} wraps an async function; its first call shows whether to await it"}
        try:
            result = drivers.run(call, self._invoke_plain)
        except Exception as error:
            if function.returns_coroutine and call.is_replayed:  # It was raised where the result was awaited.
                return _ready(None, error)
            raise
        if call.pending:  # The result is a coroutine, whose outcome is the call's.
            first, call.native = [result], None
            return drivers.run_async(call, lambda: first.pop() if first else self._invoke())
        return _ready(result) if function.returns_coroutine and (call.is_made_up or call.is_replayed) else result

    def _invoke_plain(self) -> Any:
        call, function = self._call, self._function
        args, kwargs = self._as_edited() if call.args_edited else self._given
        value = function.target(*args, **kwargs)
        function.returns_coroutine = type(value) is CoroutineType
        if call.refusals:
            call.refusals = {}
        if function.returns_coroutine:
            call.native = value
            return drivers.HANDED_OVER
        return value

    def run_async(self) -> Awaitable[Any]:
        return drivers.run_async(self._call, self._invoke)

    def stream(self) -> Generator[Any, Any, Any]:
        return drivers.stream(self._call, self._invoke)

    def stream_async(self) -> AsyncGenerator[Any, Any]:
        return drivers.stream_async(self._call, self._invoke)
