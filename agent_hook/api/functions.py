"""A decorated function: its arguments by name, its types, and the calls made to it."""

import contextlib
import functools
import inspect
import typing
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from inspect import Parameter
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from agent_hook.capture.edits import Fields, build
from agent_hook.capture.locations import calling_line
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.schemas import is_plain_json, json_schema, type_hints
from agent_hook.capture.signatures import signature_of
from agent_hook.capture.walk import capture
from agent_hook.codec.describing import describe_types
from agent_hook.engine import streams
from agent_hook.engine.answer import Answer
from agent_hook.engine.calls import Call
from agent_hook.engine.chunks import revive_chunks
from agent_hook.errors import Refused
from agent_hook.protocol.deltas import delta, only_adds
from agent_hook.protocol.events import Failure, Tool
from agent_hook.protocol.paths import explain_missing
from agent_hook.protocol.values import Json, is_whole, tag_of
from agent_hook.shield import shielded
from agent_hook.storage.journal import Journal

if TYPE_CHECKING:
    from agent_hook.process.session import Session

_ANY_SIGNATURE = inspect.signature(lambda *args, **kwargs: None)
_CONTAINERS = frozenset({dict, list})


class Function:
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

    @functools.cached_property
    def hints(self) -> dict[str, Any]:
        return type_hints(inspect.unwrap(getattr(self.target, "func", self.target)))

    def argument_types(self) -> Fields:
        fields = Fields({name: self.hints.get(name, Any) for name in self.named})
        fields.open = self.takes_any_name
        return fields

    def new_call(self, session: "Session", args: tuple[Any, ...], kwargs: dict[str, Any]) -> "FunctionCall | None":
        parent = session.enclosing_call()
        if parent.stands_for(self.kind, self.name, self.target):
            return None
        if self.kind == "tool" and self._declared_in is not session.journal:
            self._declared_in = session.journal
            self._declare(session.journal)
        if self.is_method and args and self.kind == "tool":
            with contextlib.suppress(TypeError):
                self._last_receiver = weakref.ref(args[0])
        return FunctionCall(session, self, args, kwargs, parent)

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


class FunctionCall(Call):
    result_is_compared = is_decorated = True
    _is_awaited = False
    _defaulted: tuple[str, ...] = ()
    _stand_in: Answer | None = None

    def __init__(
        self, session: "Session", function: Function, args: tuple[Any, ...], kwargs: dict[str, Any], parent: Call
    ) -> None:
        # Not `Signature.bind`: a call with a wrong argument is just what the user needs to see recorded.
        given = args[1:] if function.is_method else args
        named = dict(zip(function.positional, given))  # noqa: B905 (a keyword would double this line's cost)
        if len(given) > len(function.positional):
            named[function.rest] = given[len(function.positional) :]
        if kwargs:
            named |= kwargs
        if function.defaults:
            self._defaulted = tuple(name for name in function.defaults if name not in named)
            named |= {name: function.defaults[name] for name in self._defaulted}
        super().__init__(session, function.kind, function.name, named, parent=parent)
        # Past this, two `new_call`s, their shield and the decorator's wrapper.
        self.where = calling_line(hook_frames=5) or function.defined_at
        self._function = function
        self._given = args, kwargs

    def argument_types(self) -> Any:
        return self._function.argument_types()

    def is_interrupt(self, error: BaseException) -> bool:
        return self.parent is not None and self.parent.is_interrupt(error)

    def check_arguments(self, edited: dict[str, Any]) -> None:
        # A default belongs to the function, so this call takes the edited copy of it.
        self.args |= {name: edited[name] for name in self._defaulted if name in edited}

    def run_plain(self) -> Any:
        """For a function that is not `async`, but may return a coroutine, as one under a decorator does."""
        function = self._function
        if function.returns_coroutine is None and function.wraps_async:
            self.refusals = {"return": f"{self.name} wraps an async function; its first call shows whether to await it"}
        try:
            result = self.run(self._invoke_plain)
        except Exception as error:
            if function.returns_coroutine and self.is_replayed:  # It was raised where the result was awaited.
                return _ready(None, error)
            raise
        return _ready(result) if function.returns_coroutine and self.was_answered_by_hand else result

    def _invoke_plain(self) -> Any:
        result = self.invoke()
        is_coroutine = self._function.returns_coroutine = type(result) is CoroutineType
        if is_coroutine or self.refusals or self._is_awaited:
            # Not on a retry, which is already being awaited.
            self.goes_on_when_awaited = is_coroutine and not self._is_awaited
            self._is_awaited |= self.goes_on_when_awaited
            self.refusals = {}
        return result

    def result_type(self) -> Any:
        declared = self._function.hints.get("return", Any)
        if not self._function.streams:
            return declared
        return list[next(iter(typing.get_args(declared)), Any)]  # type: ignore[misc]

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        if not self._function.streams or (self.was_answered_by_hand and not self.is_replayed):
            described = super().describe_answer(error) | self._additions_to_arguments()
            return described | {"awaited": True} if self._function.returns_coroutine else described
        if error or self.result is None:
            return self.chunks.for_replay() | (super().describe_answer(error) if error else {})
        returned = capture(self.result)
        return self.chunks.for_replay() | {"returned": returned, "types": describe_types(self.result, returned)}

    def _additions_to_arguments(self) -> dict[str, Json]:
        """Any other change may have moved objects about, which their values do not tell.

        A model's prompt is too long to walk twice, and a change to it is one to the state.
        """
        before, state = self.captured_args, self.run_record.state
        if self.kind != "tool" or _CONTAINERS.isdisjoint(map(type, before.values())):
            return {}
        live = {name: value for name, value in self.args.items() if name in before and value is not state}
        before, after = {name: before[name] for name in live}, capture(live)
        operations = delta(before, after)
        if not operations or not all(only_adds(each, before) and is_whole(each[-1]) for each in operations):
            return {}
        return {"arguments": {"changes": operations, "types": describe_types(live, after, before)}}

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        if not self._function.streams:
            self._function.returns_coroutine = described.get("awaited", False)
            if tag_of(result) == "opaque" and "Stream" in result["type"]:
                raise Refused(
                    f"it returned a stream ({result['type']}), which was read after it had ended; "
                    "yield the chunks from it, or take its decorator off, and record again"
                )
            return super().revive(result, described, failure)
        if "chunks" not in described:  # It was skipped with `return`.
            whole = super().revive(result, described, failure)
            return Answer(error=whole.error, chunks=whole.result or [])
        error = super().revive(None, described, failure).error if "error" in described else None
        returned = super().revive(described.get("returned"), described, None).result
        return Answer(returned, error, revive_chunks(described))

    def scripted(self, given: Any) -> Answer:
        if not self._function.streams:
            return Answer(given)
        return Answer(chunks=[given] if isinstance(given, str) else list(given))

    def take_answer(self, answer: Answer) -> str | None:
        if not self._function.streams:
            return super().take_answer(answer)
        self.is_replayed, self.usage, self._stand_in = True, answer.usage, answer
        return None

    def invoke(self) -> Any:
        function = self._function
        if self._stand_in is not None:
            answer, self._stand_in = self._stand_in, None
            stand_in = streams.stand_in_async if inspect.isasyncgenfunction(function.target) else streams.stand_in
            return stand_in(self, answer)
        args, kwargs = self._given
        if self.args_edited:
            receiver = args[: function.is_method]
            by_position = max(len(args) - len(receiver), function.positional_only)
            keywords = dict(self.args)
            leading = [keywords.pop(name) for name in function.positional[:by_position]]
            rest = keywords.pop(function.rest, ()) if by_position > len(function.positional) else ()
            args, kwargs = (*receiver, *leading, *rest), keywords
        return function.target(*args, **kwargs)

    def stream(self) -> Generator[Any, Any, Any]:
        return streams.stream(self, self.invoke)

    def stream_async(self) -> AsyncGenerator[Any, Any]:
        return streams.stream_async(self, self.invoke)
