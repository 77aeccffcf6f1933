"""What the adapter's flows wait for, on the sync and the async clients alike."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any


@dataclass
class Wait:
    blocking: Callable[[], Any]
    awaiting: Callable[[], Awaitable[Any]]

    def wait(self) -> Any:
        return self.blocking()

    def wait_async(self) -> Awaitable[Any]:
        return self.awaiting()


def client_method(method: Callable[..., Any], *args: Any, **keywords: Any) -> Wait:
    """A method that blocks on the sync client, and has the same name on the async one."""
    bound = partial(method, *args, **keywords)
    return Wait(bound, bound)
