"""What the adapter's flows wait for, on the sync and the async clients alike."""

from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

from agent_hook.engine.answer import stop_for_lack
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import follow, follow_async

T = TypeVar("T")


@dataclass
class Wait:
    blocking: Callable[[], Any]
    awaiting: Callable[[], Awaitable[Any]]

    def wait(self) -> Any:
        return self.blocking()

    def wait_async(self) -> Awaitable[Any]:
        return self.awaiting()


Flow: TypeAlias = Generator[Wait, Any, T]


def hold(call: Call, phase: str | None) -> Wait:
    return Wait(partial(call.hold, phase), partial(call.hold_async, phase))


def lack(call: Call, problem: str) -> Flow[None]:
    if call.session.answers is not None:
        stop = partial(stop_for_lack, call, problem)
        yield Wait(lambda: follow(stop("blocking")), lambda: follow_async(stop("awaiting")))


def client_method(method: Callable[..., Any], *args: Any, **keywords: Any) -> Wait:
    """A method that blocks on the sync client, and has the same name on the async one."""
    bound = partial(method, *args, **keywords)
    return Wait(bound, bound)
