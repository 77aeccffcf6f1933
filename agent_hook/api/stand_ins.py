"""Catches the calls of a function that the program has not decorated, whoever holds a reference to it.

The function's code is swapped for a stub with the same name, place, parameters and kind, so `inspect` reads it as
before. The stub hands its arguments to a `StandIn`, which it has among its constants.
"""

import ast
import functools
import inspect
import threading
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from agent_hook.api.caught_calls import BoundFunction, CaughtCall
from agent_hook.capture.stubs import COPY_MARK, StubTarget
from agent_hook.engine import hosting
from agent_hook.engine.calls import Host

Catch = Callable[[Host, BoundFunction, tuple[Any, ...], dict[str, Any]], CaughtCall | None]
"""Makes a call of these arguments, or returns None to leave it untouched."""

_PLACEHOLDER = "the stand-in"
_ASYNC_GENERATOR_BODY = """__chunks = {}
        try:
            async for __chunk in __chunks:
                yield __chunk
        finally:
            await __chunks.aclose()"""

_lock = threading.RLock()
_standing: dict[FunctionType, "StandIn"] = {}


class StandIn(StubTarget):
    def __init__(self, function: FunctionType) -> None:
        self.original = _copy_of(function)
        self.catchers: dict[object, tuple[BoundFunction, Catch]] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        session = hosting.started
        for function, catch in list(self.catchers.values()):
            if session is not None and (call := catch(session, function, args, kwargs)):
                return call.run()
        return self.original(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        """A function that is pickled by value must work where there is no agdbg."""
        return functools.partial, (self.original,)


def attach(
    function: FunctionType, key: object, describe: Callable[[FunctionType], BoundFunction], catch: Catch
) -> BoundFunction:
    """`describe` gets a copy of the function that still has its own code. Attaching a key again changes nothing."""
    with _lock:
        stand_in = _standing.get(function) or StandIn(function)
        if key not in stand_in.catchers:
            stand_in.catchers[key] = describe(stand_in.original), catch
        if function not in _standing:
            stub = _stub_for(function.__code__)
            constants = tuple(stand_in if each == _PLACEHOLDER else each for each in stub.co_consts)
            function.__code__ = stub.replace(co_consts=constants)
            _standing[function] = stand_in
        return stand_in.catchers[key][0]


def detach(function: FunctionType, key: object) -> None:
    """With its last key, the function gets its own code back, unless the program has given it another since."""
    with _lock:
        stand_in = _standing.get(function)
        if stand_in is None:
            return
        stand_in.catchers.pop(key, None)
        if not stand_in.catchers:
            del _standing[function]
            if stand_in in function.__code__.co_consts:
                function.__code__ = stand_in.original.__code__


def own_code(function: FunctionType) -> CodeType:
    stand_in = _standing.get(function)
    return (stand_in.original if stand_in else function).__code__


def _copy_of(function: FunctionType) -> FunctionType:
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(copy, function, updated=())
    copy.__dict__ = {COPY_MARK: True}
    return copy


def _stub_for(code: CodeType) -> CodeType:
    """Compiled code has no defaults or annotations, which stay on the function itself."""
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
    rest = [f"*{next(names)}"] if code.co_flags & inspect.CO_VARARGS else []
    others = [f"**{next(names)}"] if code.co_flags & inspect.CO_VARKEYWORDS else []
    only = code.co_posonlyargcount
    declared = [*positional[:only], *["/"] * bool(only), *positional[only:], *(rest or ["*"] * bool(keywords))]
    passed = [*positional, *rest, *(f"{name}={name}" for name in keywords), *others]
    stub = _compiled(
        ", ".join([*declared, *keywords, *others]),
        f"{_PLACEHOLDER!r}.__call__({', '.join(passed)})",
        code.co_freevars,
        code.co_flags,
    )
    return stub.replace(
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_filename=code.co_filename,
        co_firstlineno=code.co_firstlineno,
    )


@functools.lru_cache(maxsize=256)
def _compiled(parameters: str, call: str, free_names: tuple[str, ...], flags: int) -> CodeType:
    if flags & inspect.CO_ASYNC_GENERATOR:
        keyword, body = "async def", _ASYNC_GENERATOR_BODY.format(call)
    elif flags & inspect.CO_COROUTINE:
        keyword, body = "async def", f"return await {call}"
    else:
        keyword, body = "def", f"return (yield from {call})" if flags & inspect.CO_GENERATOR else f"return {call}"
    free = ", ".join(free_names)  # A function accepts only code with as many free variables as its closure has.
    tree = ast.parse(
        f"def outer({free}):\n    {keyword} stub({parameters}):\n"
        f"        {f'nonlocal {free}' if free else 'pass'}\n        {body}"
    )
    for node in ast.walk(tree):  # A traceback then shows the stub at the function's first line, with no carets.
        vars(node).update(lineno=1, end_lineno=1, col_offset=-1, end_col_offset=-1)
    code = compile(tree, "<agdbg>", "exec", dont_inherit=True)
    for _ in ("outer", "stub"):
        code = next(each for each in code.co_consts if isinstance(each, CodeType))
    return code
