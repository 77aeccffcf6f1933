"""One module for each HTTP client: where its requests are met, and how its responses are read and made.

Nearly every program imports one of these clients, so nothing here loads the engine until a request goes to a model.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agent_hook import kit
from agent_hook.adapters.wire.exchange import Exchange, is_sending

if TYPE_CHECKING:
    from agent_hook.adapters.wire.round_trip import RoundTrip

SEE_MODEL_CALLS = "see the model calls that pass through it"
NOTICE_MODEL_CALLS = "tell you of a model call that it cannot read there"


def adapter_for(package: str) -> kit.Adapter:
    """A client is judged by its seams alone, so it has no range of versions."""
    return kit.Adapter(package, distribution=package, tested="")


@kit.shielded
def round_trip_for(method: str | None, url: object, describe: Callable[[], Exchange]) -> "RoundTrip | None":
    """None for a request that is no model call, which the caller then sends untouched."""
    if not is_new_post(method):
        return None
    from agent_hook.adapters.wire.dialects.routes import dialect_for, is_of_another_format

    path = without_query(url)
    dialect, may_be_another = dialect_for(path), is_of_another_format(path)
    if dialect is None and not may_be_another:
        return None
    from agent_hook.adapters.wire import unseen
    from agent_hook.adapters.wire.round_trip import new_round_trip

    exchange = describe()
    if dialect is not None and not exchange.is_readable:
        unseen.note_body(exchange)
        return None
    trip = None if dialect is None else new_round_trip(exchange, dialect)
    if trip is None and may_be_another:
        unseen.note_format(exchange)
    return trip


def note_bare_requests(adapter: kit.Adapter, connection: type) -> None:
    """For a library that the watched clients send through. A model call that passes it alone is not recorded."""

    @adapter.patch(connection, "request", without=NOTICE_MODEL_CALLS, still_holds=True)
    def _noting(original: Any) -> Any:
        def request(connection: Any, method: str, url: str, body: Any = None, *args: Any, **keywords: Any) -> Any:
            _note_bare_request(adapter.name, method, url, body)
            return original(connection, method, url, body, *args, **keywords)

        return request


@kit.shielded
def _note_bare_request(library: str, method: str, url: str, body: object) -> None:
    if is_new_post(method):
        from agent_hook.adapters.wire.dialects.routes import dialect_for

        if dialect := dialect_for(without_query(url)):
            from agent_hook.adapters.wire import unseen

            unseen.note_library(library, dialect, body)


@kit.shielded
def note_websocket(url: object) -> None:
    if kit.is_on():
        from agent_hook.adapters.wire.dialects.routes import is_of_a_session

        if is_of_a_session(without_query(url)):
            from agent_hook.kit.turns import note_unseen

            note_unseen("a WebSocket to a model opens, and agdbg cannot read the calls in it")


def is_new_post(method: str | None) -> bool:
    return kit.is_on() and str(method).upper() == "POST" and not is_sending.get()


def without_query(url: object) -> str:
    return str(url).partition("?")[0].partition("#")[0]
