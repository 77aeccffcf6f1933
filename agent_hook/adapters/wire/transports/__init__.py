"""One module for each HTTP client: where its requests are met, and how its responses are read and made.

Nearly every program imports one of these clients, so nothing here loads the engine until a request goes to a model.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from agent_hook import kit
from agent_hook.adapters.wire.exchange import Exchange, is_sending

if TYPE_CHECKING:
    from agent_hook.adapters.wire.round_trip import RoundTrip

SEE_MODEL_CALLS = "see the model calls that pass through it"


@kit.shielded
def round_trip_for(method: str | None, url: object, describe: Callable[[], Exchange]) -> "RoundTrip | None":
    """None for a request that is no model call, which the caller then sends untouched."""
    if not kit.is_on() or str(method).upper() != "POST" or is_sending.get():
        return None
    from agent_hook.adapters.wire.dialects.routes import dialect_for

    dialect = dialect_for(str(url).partition("?")[0].partition("#")[0])
    if dialect is None:
        return None
    exchange = describe()
    if not exchange.is_readable:
        if not exchange.may_be_json:
            return None
        # The shield says so, and holds or stops an armed program.
        raise ValueError("a request to a model has a compressed, file or iterator body, which agdbg cannot read")
    from agent_hook.adapters.wire.round_trip import new_round_trip

    return new_round_trip(exchange, dialect)
