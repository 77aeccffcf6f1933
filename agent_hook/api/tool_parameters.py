"""How a function's parameters take the arguments that a tool's schema describes."""

import enum
import inspect
import re
from collections.abc import Collection, Mapping
from types import FunctionType
from typing import Any

from agent_hook.capture.shapes import is_pydantic_model
from agent_hook.capture.signatures import annotations_of
from agent_hook.protocol.values import Json

_CONTEXT_NAME = re.compile(r"(\w*_)?(ctx|context)(_variables)?|agent|runtime|run_manager")
_JSON_TYPES = {
    "str": {"string"},
    "int": {"integer", "number"},
    "float": {"integer", "number"},
    "bool": {"boolean"},
    "list": {"array"},
    "dict": {"object"},
}


class Fit(enum.IntEnum):
    NONE = 0
    KEYWORDS = 1
    """It takes some of the arguments only through `**kwargs`."""
    NEEDS_MORE = 2
    """It also needs something that neither the model gives nor a framework's context explains."""
    EXACT = 3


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


def _is_context(function: FunctionType, parameter: str) -> bool:
    return bool(_CONTEXT_NAME.fullmatch(parameter)) or "Context" in _type_name(function, parameter)


def packed_parameter(function: FunctionType, offered: Collection[str]) -> tuple[str, Any] | None:
    """The name and the class of a parameter that takes all the arguments as one Pydantic model."""
    parameters = _parameters(function)
    if parameters.keys() >= set(offered):
        return None
    for name in parameters:
        annotation = annotations_of(function).get(name)
        model: Any = function.__globals__.get(annotation) if isinstance(annotation, str) else annotation
        if is_pydantic_model(model) and model.model_fields.keys() == set(offered):
            return name, model
    return None


def _left_over(function: FunctionType, offered: Collection[str]) -> dict[str, bool]:
    packed = packed_parameter(function, offered)
    filled = packed[:1] if packed else offered
    return {name: is_required for name, is_required in _parameters(function).items() if name not in filled}


def hidden_parameters(function: FunctionType, offered: Collection[str] | None) -> frozenset[str]:
    """Those that a framework or a `partial` fills. Where no schema is known, only a context is taken for one."""
    return frozenset(
        name
        for name, is_required in _left_over(function, offered or ()).items()
        if _is_context(function, name) or (is_required and offered is not None)
    )


def fit_of(function: FunctionType, properties: Mapping[str, Json]) -> Fit:
    for name, part in properties.items():
        offered = part.get("type") if isinstance(part, dict) else None
        accepted = _JSON_TYPES.get(_type_name(function, name))
        if isinstance(offered, str) and accepted and offered.lower() not in accepted:
            return Fit.NONE
    if not (properties.keys() <= _parameters(function).keys() or packed_parameter(function, properties)):
        return Fit.KEYWORDS if function.__code__.co_flags & inspect.CO_VARKEYWORDS else Fit.NONE
    needed = [name for name, is_required in _left_over(function, properties).items() if is_required]
    return Fit.EXACT if all(_is_context(function, name) for name in needed) else Fit.NEEDS_MORE
