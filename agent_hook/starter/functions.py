"""A plain function. Each start is a run with one step, so that it can be held, stepped into and retried."""

import asyncio
import functools
import inspect
from collections.abc import Callable
from typing import Any

from agent_hook.api.decorators import step
from agent_hook.api.runs import run
from agent_hook.control import catalog
from agent_hook.errors import Refused
from agent_hook.kit.starting import Startable, Thread, fields_schema
from agent_hook.kit.values import Json, convert, signature_of, suggest, type_hints


def function_startable(function: Callable[..., Any]) -> Startable:
    inner = getattr(function, "func", function)
    name = getattr(inner, "__name__", "function")
    catalog.note("step", name)

    def call(arguments: inspect.BoundArguments, thread: Thread) -> Any:
        with run(name):
            result = _as_step(function)(*arguments.args, **arguments.kwargs)
            if inspect.iscoroutine(result):  # A sync decorator hides that the function is async.
                return asyncio.run(result)
            return list(result) if inspect.isgenerator(result) else result

    async def call_async(arguments: inspect.BoundArguments, thread: Thread) -> Any:
        async with run(name):
            result = _as_step(function)(*arguments.args, **arguments.kwargs)
            return [each async for each in result] if inspect.isasyncgen(result) else await result

    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return Startable(
        call_async if is_async else call,
        schema=functools.partial(_schema, function),
        read=functools.partial(_read, function, name),
        has_turns=False,
    )


def _as_step(function: Callable[..., Any]) -> Any:
    wrapper = step(function)
    del vars(wrapper)["__wrapped__"]  # It serves one run, so `reload` need not keep the function's parameters for it.
    return wrapper


def _parameters(function: Callable[..., Any]) -> dict[str, tuple[Any, Any]]:
    """The type and the default of each. They are read anew each time, because `reload` may have changed them."""
    hints = type_hints(getattr(function, "func", function))
    return {
        name: (hints.get(name, Any), each.default)
        for name, each in signature_of(function).parameters.items()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }


def _schema(function: Callable[..., Any]) -> Json:
    parameters = _parameters(function)
    defaults = {name: default for name, (_, default) in parameters.items() if default is not inspect.Parameter.empty}
    return fields_schema({name: hint for name, (hint, _) in parameters.items()}, defaults)


def _read(function: Callable[..., Any], name: str, given: Json) -> inspect.BoundArguments:
    """An object gives the arguments by name. Anything else is the first of them."""
    parameters, signature = _parameters(function), signature_of(function)
    first = next(iter(parameters), None)
    if not isinstance(given, dict):
        if first is None:
            raise Refused(f"{name} takes no arguments")
        given = {first: given}
    takes_more = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    for key in () if takes_more else given.keys() - parameters.keys():
        raise Refused(f"{name} has no parameter {key}{suggest(key, parameters)} (it has: {', '.join(parameters)})")
    values = {key: convert(value, parameters.get(key, (Any,))[0], (key,)) for key, value in given.items()}
    by_place = [each for each in signature.parameters.values() if each.kind is each.POSITIONAL_ONLY]
    args = [values.pop(each.name, each.default) for each in by_place]
    try:
        return signature.bind(*(each for each in args if each is not inspect.Parameter.empty), **values)
    except TypeError as error:
        raise Refused(f"{name}: {error}") from None
