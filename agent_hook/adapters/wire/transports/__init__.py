"""One module for each HTTP client: where its requests are met, and how its responses are read and made.

Nearly every program imports one of these clients, so nothing here loads the engine until a request goes to a model.
"""

import functools
import inspect
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from agent_hook.adapters.wire.exchange import Exchange, is_sending
from agent_hook.process import switch
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.adapters.wire.turn import Turn

F = TypeVar("F", bound=Callable[..., Any])


def replaces(owner: type, name: str) -> Callable[[F], F]:
    """The decorated function gets the original method, and then that method's arguments."""

    def replace(function: F) -> F:
        if owner.__module__.partition(".")[0] not in os.environ.get("AGDBG_WITHOUT", "").split(","):
            original = getattr(owner, name)
            setattr(owner, name, functools.wraps(original)(_with_original(function, original)))
        return function

    return replace


def _with_original(function: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    def method(*args: Any, **keywords: Any) -> Any:
        return function(original, *args, **keywords)

    async def coroutine(*args: Any, **keywords: Any) -> Any:
        return await function(original, *args, **keywords)

    return coroutine if inspect.iscoroutinefunction(function) else method


@shielded
def turn_for(method: str | None, url: object, describe: Callable[[], Exchange | None]) -> "Turn | None":
    """None for a request that is no model call, which the caller then sends untouched."""
    if not switch.is_on or str(method).upper() != "POST" or is_sending.get():
        return None
    from agent_hook.adapters.wire.dialects.routes import dialect_for

    dialect = dialect_for(str(url).partition("?")[0].partition("#")[0])
    if dialect is None:
        return None
    exchange = describe()
    if exchange is None or "content-encoding" in exchange.headers:
        # The shield says so, and holds or stops an armed program.
        raise ValueError("a request to a model has a compressed, file or iterator body, which agdbg cannot read")
    from agent_hook.adapters.wire.turn import new_turn

    return new_turn(exchange, dialect)
