"""Tells a library's retry of a failed request from a new request that the program makes with the same body.

A replay gives only a call's last attempt, so a failure that the program itself saw must stay a call of its own.
"""

import inspect
import re
from typing import NamedTuple

from agent_hook.adapters.wire.exchange import Exchange
from agent_hook.kit import turns, values


class Attempt(NamedTuple):
    """How libraries mark a request. A number is 0 where no library counts in that way."""

    by_tenacity: int
    """google-genai, LiteLLM and LlamaIndex retry with it, perhaps around an SDK that retries too."""
    by_header: int
    """The SDKs that Stainless generates send it, as botocore does."""
    request_id: str | None
    """Azure's SDKs do not count, but give all attempts the same id."""

    def follows(self, failed: "Attempt") -> bool:
        has_same_id = self.request_id is not None and self.request_id == failed.request_id
        return self.by_tenacity > failed.by_tenacity or self.by_header > 1 or has_same_id


def attempt_of(exchange: Exchange) -> Attempt:
    by_tenacity = 0 if turns.replays_only_sdk_calls() else _by_tenacity()
    return Attempt(by_tenacity, _by_header(exchange.headers), exchange.headers.get("x-ms-client-request-id"))


def _by_header(headers: dict[str, str]) -> int:
    if (retries := headers.get("x-stainless-retry-count", "")).isdecimal():
        return int(retries) + 1
    attempt = re.search(r"attempt=(\d+)", headers.get("amz-sdk-request", ""))
    return int(attempt[1]) if attempt else 0


def _by_tenacity() -> int:
    """It looks no further than the program's own code, since a function that the program retries sees each failure."""
    frame, attempt = inspect.currentframe(), 0
    while frame is not None and not values.is_program_file(frame.f_code.co_filename):
        if frame.f_code.co_name == "__call__" and frame.f_globals.get("__name__", "").startswith("tenacity"):
            attempt = max(attempt, getattr(frame.f_locals.get("retry_state"), "attempt_number", 0))
        frame = frame.f_back
    return attempt
