"""How a request's failure is shown: as an error with the usual name for its status, and without the URL's query."""

import functools
import re
import traceback
from urllib.parse import SplitResult

from agent_hook.adapters.wire.dialects import failure_in
from agent_hook.adapters.wire.exchange import Head
from agent_hook.kit import shielded
from agent_hook.kit.turns import ReportedError, as_text
from agent_hook.kit.values import Json

_NAMES = {
    400: "BadRequestError",
    401: "AuthenticationError",
    403: "PermissionDeniedError",
    404: "NotFoundError",
    409: "ConflictError",
    422: "UnprocessableEntityError",
    429: "RateLimitError",
    529: "OverloadedError",
}


@functools.cache
def _named(name: str, base: type[Exception]) -> type[Exception]:
    return type(name, (base,), {"__module__": "builtins"})  # A traceback then prints the bare name.


@shielded
def failure_of(head: Head, reply: Json) -> Exception | None:
    if head.is_ok:
        failure = failure_in(reply) if isinstance(reply, dict) else None
        return ReportedError(failure) if failure else None
    name = _NAMES.get(head.status, "InternalServerError" if head.status >= 500 else "APIStatusError")
    return _named(name, ReportedError)(f"Error code: {head.status} - {as_text(reply)}")


def without_query(value: Json, address: SplitResult) -> Json:
    if isinstance(value, str):
        return re.sub(rf"(?<={re.escape(address.path)}\?)[^\s'\"]+", "…", value)
    if isinstance(value, dict):
        return {key: without_query(item, address) for key, item in value.items()}
    return [without_query(item, address) for item in value] if isinstance(value, list) else value


@shielded
def fit_to_record(error: Exception, address: SplitResult) -> Exception:
    """A client may quote the URL in its error. The program gets that error, and the recording one of the same name."""
    if f"{address.path}?" not in "".join(traceback.format_exception(error)):
        return error
    return _named(type(error).__name__, Exception)(without_query(str(error), address))
