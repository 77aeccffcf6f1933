"""What comes with an event, and whether the callbacks of its transition can take it."""

import contextlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from agent_hook.capture.schemas import convert, json_schema, type_hints
from agent_hook.capture.signatures import signature_of
from agent_hook.protocol.values import Json

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass
class Payload:
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: Json) -> Self:
        if data is None or isinstance(data, dict):
            return cls(kwargs=dict(data or {}))
        return cls(tuple(data) if isinstance(data, list) else (data,))

    @property
    def shown(self) -> dict[str, Any]:
        named = {name: value for name, value in self.kwargs.items() if not name.startswith("_")}
        return {"args": list(self.args), **named} if self.args else named


class Callbacks:
    """Those that one transition calls, guards included."""

    def __init__(
        self, functions: Iterable[Callable[..., Any]], *, supplied: frozenset[str] | None = None, is_open: bool = False
    ) -> None:
        """With `supplied`, the library passes those names itself and gives each callback only what it asks for.

        `is_open` means that they may get the payload, or more than it, in ways that no signature shows.
        """
        self._supplied = supplied
        self.is_open = is_open
        self._signatures: list[tuple[Callable[..., Any], inspect.Signature]] = []
        for function in () if is_open else functions:
            with contextlib.suppress(TypeError, ValueError):  # Some built-ins have none.
                self._signatures.append((function, signature_of(function)))

    def parameters(self) -> Iterator[tuple[inspect.Parameter, int | None, Any]]:
        """Each that a payload could fill, with its position and its type."""
        for function, signature in self._signatures:
            hints = type_hints(function)
            for position, (name, parameter) in enumerate(signature.parameters.items()):
                if parameter.kind not in _VARIADIC and name not in (self._supplied or ()):
                    yield parameter, position if parameter.kind in _POSITIONAL else None, hints.get(name, Any)

    def misfit(self, payload: Payload) -> str | None:
        for function, signature in self._signatures:
            args, kwargs = payload.args, payload.kwargs
            if self._supplied is not None:
                positional = [name for name, each in signature.parameters.items() if each.kind in _POSITIONAL]
                args = args[: len(positional)]
                offered = (self._supplied | kwargs.keys()) - set(positional[: len(args)])
                kwargs = dict.fromkeys(offered & signature.parameters.keys())
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:
                return f"{getattr(function, '__name__', 'a callback')}({', '.join(signature.parameters)}): {error}"
        return None

    def typed(self, event: str, payload: Payload) -> Payload:
        """JSON as the types that the callbacks name. Raises `Refused`."""
        args, kwargs = list(payload.args), dict(payload.kwargs)
        for parameter, position, annotation in self.parameters():
            if annotation is Any:
                continue
            if parameter.name in kwargs:
                kwargs[parameter.name] = convert(payload.kwargs[parameter.name], annotation, (event, parameter.name))
            elif position is not None and position < len(args):
                args[position] = convert(payload.args[position], annotation, (event, parameter.name))
        return Payload(tuple(args), kwargs)


def payload_schema(choices: Sequence[Callbacks]) -> Json:
    """For an event that may take any of these transitions. None when no callback asks for anything."""
    properties: dict[str, Json] = {}
    shared: dict[str, Json] = {}
    needed = []
    for callbacks in choices:
        parameters = list(callbacks.parameters())
        needed.append({parameter.name for parameter, _, _ in parameters if parameter.default is parameter.empty})
        for parameter, _, annotation in parameters:
            schema = dict(json_schema(annotation))
            shared |= schema.pop("$defs", {})
            properties[parameter.name] = properties.get(parameter.name) or schema
    if not properties:
        return {"type": "object"} if any(callbacks.is_open for callbacks in choices) else None
    required = [name for name in properties if all(name in names for names in needed)]
    return {"type": "object", "properties": properties, "required": required} | ({"$defs": shared} if shared else {})
