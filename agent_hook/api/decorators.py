"""`tool`, `model`, `step` and `trace`."""

import contextlib
import functools
import inspect
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from agent_hook.control import catalog
from agent_hook.process import switch
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.api.functions import Function, FunctionCall

T = TypeVar("T")


class Decorator:
    """Works bare or with `name=`, on any kind of function or method, and on a class's public methods."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    @overload
    def __call__(self, target: T, /, *, name: str | None = None) -> T: ...
    @overload
    def __call__(self, /, *, name: str | None = None) -> Callable[[T], T]: ...
    def __call__(self, target: Any = None, /, *, name: str | None = None) -> Any:
        if target is None or isinstance(target, str):
            return functools.partial(self, name=name or target)
        if isinstance(target, staticmethod | classmethod):
            return type(target)(self(target.__func__, name=name))
        if isinstance(target, type):
            for attribute, member in list(vars(target).items()):
                is_method = inspect.isfunction(member) or isinstance(member, staticmethod | classmethod)
                if is_method and attribute[0] != "_" and not hasattr(getattr(target, attribute), "__agent_hook__"):
                    prefix = name or (target.__name__ if self._kind == "function" else None)
                    setattr(target, attribute, self(member, name=f"{prefix}.{attribute}" if prefix else attribute))
            return target
        if not callable(target):
            raise TypeError(f"agent_hook can decorate a function or a class, not a {type(target).__name__}")
        named = getattr(target, "func", target) if isinstance(target, functools.partial) else target
        return _wrap(_Declaration(self._kind, name or getattr(named, "__name__", type(named).__name__), target))


class _Declaration:
    def __init__(self, kind: str, name: str, target: Callable[..., Any]) -> None:
        self.kind = kind
        self.name = name
        self.target = target
        catalog.note(kind, name)
        if kind == "tool":
            reference = weakref.ref(self)
            catalog.add_tool(name, lambda: getattr(reference(), "function", None))

    def __reduce__(self) -> tuple[Any, ...]:
        """A function that is pickled by value is declared anew where it arrives, without this process's recording."""
        return _Declaration, (self.kind, self.name, self.target)

    @functools.cached_property
    def function(self) -> "Function":
        from agent_hook.api.functions import Function

        return Function(self.kind, self.name, self.target)

    @shielded
    def new_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "FunctionCall | None":
        session = switch.session()
        return self.function.new_call(session, args, kwargs) if session else None


def yielding_from(source: Callable[..., AsyncGenerator[Any, Any]]) -> Callable[..., AsyncGenerator[Any, Any]]:
    """Async generators have no `yield from`, so sending, throwing and closing are passed on by hand."""

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        async with contextlib.aclosing(source(*args, **kwargs)) as inner:
            advance = inner.asend(None)
            while True:
                try:
                    chunk = await advance
                except StopAsyncIteration:
                    return
                try:
                    advance = inner.asend((yield chunk))
                except GeneratorExit:
                    raise
                except BaseException as error:
                    advance = inner.athrow(error)

    return async_generator


def _wrap(declaration: _Declaration) -> Any:
    target = declaration.target

    def plain(*args: Any, **kwargs: Any) -> Any:
        if not switch.is_on or (call := declaration.new_call(args, kwargs)) is None:
            return target(*args, **kwargs)
        return call.run_plain()

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        if not switch.is_on or (call := declaration.new_call(args, kwargs)) is None:
            return await target(*args, **kwargs)
        return await call.run_async()

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        call = declaration.new_call(args, kwargs) if switch.is_on else None
        return (yield from target(*args, **kwargs) if call is None else call.stream())

    def async_source(*args: Any, **kwargs: Any) -> Any:
        call = declaration.new_call(args, kwargs) if switch.is_on else None
        return target(*args, **kwargs) if call is None else call.stream_async()

    body = target if inspect.isroutine(target) or isinstance(target, functools.partial) else type(target).__call__
    wrapper: Any = plain
    if inspect.isasyncgenfunction(body):
        wrapper = yielding_from(async_source)
    elif inspect.isgeneratorfunction(body):
        wrapper = generator
    elif inspect.iscoroutinefunction(body):
        wrapper = coroutine
    functools.update_wrapper(wrapper, target)
    for name in dir(type(target)):
        if name[0] != "_" and inspect.isroutine(getattr(type(target), name)):
            setattr(wrapper, name, getattr(target, name))  # Such as `cache_clear` of an `lru_cache`.
    wrapper.__agent_hook__ = declaration
    return wrapper


def _bind_named(named: Sequence[str]) -> None:
    from agent_hook.api import named_tools  # Not while the hook is off, when only the standard library is imported.

    named_tools.bind(named)


catalog.bind_named = _bind_named
tool = Decorator("tool")
model = Decorator("model")
step = Decorator("step")
trace = Decorator("function")
