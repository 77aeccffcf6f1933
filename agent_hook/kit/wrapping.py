"""The wrappers behind `Adapter.wrap`: one for each kind of function."""

import inspect
from collections.abc import Callable, Generator, Mapping
from typing import Any

from agent_hook.api.decorators import yielding_from
from agent_hook.engine import placing, specs
from agent_hook.engine.specs import Spec
from agent_hook.errors import Refused
from agent_hook.kit.approvals import Approval
from agent_hook.kit.calls import prepare
from agent_hook.kit.handles import Handle, Invoke, RunHandle
from agent_hook.process import switch
from agent_hook.protocol.nesting import past_functions
from agent_hook.shield import shielded

_Apply = Callable[[dict[str, Any]], Mapping[str, Any]]
Describe = Callable[..., Spec | Approval | None]


def _edited_call(
    original: Any, apply: _Apply | None, args: tuple[Any, ...], kwargs: dict[str, Any], edited: dict[str, Any]
) -> inspect.BoundArguments:
    bound = inspect.signature(original).bind(*args, **kwargs)
    parameters = bound.signature.parameters
    changed = dict(apply(edited) if apply else edited)
    others = {name: changed.pop(name) for name in list(changed) if name not in parameters}
    rest = next((name for name, each in parameters.items() if each.kind is each.VAR_KEYWORD), None)
    if others and rest is None:
        raise Refused(f"{original.__name__} takes no {next(iter(others))}, so this edit could not reach the call")
    if others and rest is not None:
        bound.arguments[rest] = bound.arguments.get(rest, {}) | others
    bound.arguments.update(changed)
    return bound


@shielded
def _asker() -> Handle | None:
    session = switch.session()
    call = past_functions(placing.enclosing_call(session)) if session else None
    return Handle.of(call) if call else None


def wrapped(original: Any, describe: Describe) -> Any:
    if inspect.iscoroutinefunction(inspect.unwrap(original)) and not inspect.iscoroutinefunction(original):
        raise TypeError(f"{original.__name__} may or may not return a coroutine: use `patch`, with `call` or `acall`")

    @shielded
    def look(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Handle | Approval | None:
        described = describe(*args, **kwargs) if switch.is_on else None
        if described is None or isinstance(described, Approval):
            return described and described.under_wrap()
        if not isinstance(described.args, dict):
            raise TypeError(f"the args of {described.name} must be a dict, by parameter name")
        handle = prepare(described)
        if isinstance(handle, RunHandle) and isinstance(described, specs.Run):
            handle.offer_tools(described.tools)
        own_check, apply = described.check, described.apply

        def check(edited: dict[str, Any]) -> None:
            if own_check is not None:
                own_check(edited)
            _edited_call(original, apply, args, kwargs, edited)

        described.check = check
        return handle

    def invoker(handle: Handle, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invoke[Any]:
        def invoke(edited: dict[str, Any]) -> Any:
            if not handle.args_edited:
                return original(*args, **kwargs)
            bound = _edited_call(original, handle.spec.apply, args, kwargs, edited)
            return original(*bound.args, **bound.kwargs)

        return invoke

    def function(*args: Any, **kwargs: Any) -> Any:
        found = look(args, kwargs)
        if isinstance(found, Handle):
            return found.call(invoker(found, args, kwargs))
        [event] = inner.ask(found).wait() if found and (inner := _asker()) else [None]
        return found.outcome_of(event) if found and event else original(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        found = look(args, kwargs)
        if isinstance(found, Handle):
            return await found.acall(invoker(found, args, kwargs))
        [event] = await inner.ask(found) if found and (inner := _asker()) else [None]
        return found.outcome_of(event) if found and event else await original(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        found = look(args, kwargs)
        source = found.stream(invoker(found, args, kwargs)) if isinstance(found, Handle) else original(*args, **kwargs)
        return (yield from source)

    def async_source(*args: Any, **kwargs: Any) -> Any:
        found = look(args, kwargs)
        return found.astream(invoker(found, args, kwargs)) if isinstance(found, Handle) else original(*args, **kwargs)

    if inspect.isasyncgenfunction(original):
        return yielding_from(async_source)
    if inspect.isgeneratorfunction(original):
        return generator
    return coroutine if inspect.iscoroutinefunction(original) else function
