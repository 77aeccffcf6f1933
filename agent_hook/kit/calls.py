"""Turns descriptions into calls, and finds those that the running code is in."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from typing import Any, TypeVar, overload

from agent_hook.engine import hosting, placing, specs
from agent_hook.engine.specs import Spec
from agent_hook.kit.handles import Handle, Invoke, RunHandle, handle_for
from agent_hook.process import switch
from agent_hook.protocol.nesting import outwards
from agent_hook.shield import shielded

T = TypeVar("T")


def is_replaying() -> bool:
    """Whether a replay or a test's script answers this process's calls."""
    session = switch.session()
    return session is not None and session.answers is not None


@overload
def prepare(describe: specs.Run | Callable[[], specs.Run | None], parent: Handle | None = None) -> RunHandle | None: ...
@overload
def prepare(describe: Spec | Callable[[], Spec | None], parent: Handle | None = None) -> Handle | None: ...
def prepare(describe: Spec | Callable[[], Spec | None], parent: Handle | None = None) -> Handle | None:
    """A call that has not begun, nested in `parent` or else in the current call.

    Give a function where describing could fail. With None, as while the hook is off, just run the framework's code.
    """
    return _prepare(describe, parent) if switch.is_on else None


@shielded
def _prepare(describe: Spec | Callable[[], Spec | None], parent: Handle | None) -> Handle | None:
    spec = describe if isinstance(describe, Spec) else describe()
    return None if spec is None else handle_for(spec, parent)


def call(spec: Spec, invoke: Invoke[T]) -> T:
    """For a framework's middleware. So are `acall`, `stream` and `astream`."""
    handle = prepare(spec)
    return handle.call(invoke) if handle else invoke(spec.args)


def acall(spec: Spec, invoke: Invoke[Awaitable[T]]) -> Awaitable[T]:
    handle = prepare(spec)
    return handle.acall(invoke) if handle else invoke(spec.args)


def stream(spec: Spec, invoke: Invoke[Generator[Any, Any, Any]]) -> Generator[Any, Any, Any]:
    handle = prepare(spec)
    return handle.stream(invoke) if handle else invoke(spec.args)


def astream(spec: Spec, invoke: Invoke[AsyncGenerator[Any, Any]]) -> AsyncGenerator[Any, Any]:
    handle = prepare(spec)
    return handle.astream(invoke) if handle else invoke(spec.args)


def around() -> Iterator[Handle]:
    """The open call that the running code is in, then each one around that."""
    session = hosting.started
    return map(Handle.of, outwards(placing.open_call(session) if session else None))


def current() -> Handle | None:
    """The innermost of those, leaving out functions that are only traced."""
    return next((each for each in around() if each.kind != "function"), None)


def enclosing(owner_type: type) -> Handle | None:
    """The innermost of those whose `owner` is of this type."""
    return next((each for each in around() if isinstance(each.owner, owner_type)), None)
