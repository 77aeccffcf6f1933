"""What the adapter's flows wait for, on the sync and the async clients alike."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from agent_hook.control.stops import Phase
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow
from agent_hook.engine.stop_points import stop_for_lack, stop_point
from agent_hook.kit import Pending


@dataclass
class Wait:
    blocking: Callable[[], Any]
    awaiting: Callable[[], Awaitable[Any]]

    def wait(self) -> Any:
        return self.blocking()

    def wait_async(self) -> Awaitable[Any]:
        return self.awaiting()


def hold(call: Call, phase: Phase | None) -> Pending[None]:
    return Pending(partial(stop_point, call, phase))


def lack(call: Call, problem: str) -> Flow[None]:
    yield Pending(partial(stop_for_lack, call, problem))


def client_method(method: Callable[..., Any], *args: Any, **keywords: Any) -> Wait:
    """A method that blocks on the sync client, and has the same name on the async one."""
    bound = partial(method, *args, **keywords)
    return Wait(bound, bound)
