"""The `openai` and `anthropic` SDKs. Their calls are seen, held and replayed at the HTTP client, like any other's.

This adds only what happens above that client: an error that the user raises reaches the program as it is, a reply that
`parse` turns down is a failed call, an edited request to Bedrock is signed again, and a request that is never recorded
stops a replay by name.
"""

import copy
import json
from typing import Any

from agent_hook import kit
from agent_hook.adapters.wire.callers import Caller, Passing, current_caller
from agent_hook.adapters.wire.dialects.routes import dialect_for
from agent_hook.adapters.wire.flow import client_method
from agent_hook.kit import Outcome
from agent_hook.kit.turns import stop_a_replay

_RAW_RESPONSE_HEADER = "X-Stainless-Raw-Response"


class _Parser:
    """Runs the SDK's parser before the hold after the call, and keeps the outcome so that it runs only once."""

    def __init__(self, client: Any, cast_to: Any, parse: Any) -> None:
        self._client = client
        self._cast_to = cast_to
        self._parse = parse
        self._known: tuple[Any, Outcome] | None = None

    def try_early(self, content: bytes, response: Any) -> None:
        reply = self._client._process_response_data(data=json.loads(content), cast_to=self._cast_to, response=response)
        try:
            self._known = reply, Outcome(self._parse(reply))
        except Exception as error:
            self._known = reply, Outcome(error=error)
            raise

    def __call__(self, reply: Any) -> Any:
        known, self._known = self._known, None
        return known[1].unwrap() if known and known[0] == reply else self._parse(reply)


def _request(send: Any, client: Any, cast_to: Any, options: Any, keywords: dict[str, Any]) -> kit.Flow[Any]:
    caller, path = Caller(sign=getattr(client, "_prepare_request", None)), str(options.url).partition("?")[0]
    dialect = dialect_for(path) if options.method.lower() == "post" else None
    if dialect is None:
        yield from stop_a_replay(f"{options.method.upper()} {path}")
    elif _is_parsed_at_once(client, options) and not path.endswith("/embeddings"):
        options, parser = copy.copy(options), _Parser(client, cast_to, options.post_parser)
        options.post_parser, caller.parse = parser, parser.try_early
    request = client_method(send, client, cast_to, options, **keywords)
    outer = current_caller.get()
    current_caller.set(caller)
    try:
        return (yield request)
    except Passing as passing:
        outcome = Outcome(error=passing.error)
    finally:
        current_caller.set(outer)
    return outcome.unwrap()


def _is_parsed_at_once(client: Any, options: Any) -> bool:
    has_parser = callable(getattr(options, "post_parser", None)) and hasattr(client, "_process_response_data")
    return has_parser and _RAW_RESPONSE_HEADER not in (options.headers or {})


def watch(adapter: kit.Adapter, package: str) -> None:
    without = "pass its own errors through the client, or see what `parse` rejects"

    @adapter.patch(f"{package}._base_client:SyncAPIClient", "request", without=without, still_holds=True)
    def _blocking(send: Any) -> Any:
        def request(client: Any, cast_to: Any, options: Any, **keywords: Any) -> Any:
            if not kit.is_on():
                return send(client, cast_to, options, **keywords)
            return kit.follow(_request(send, client, cast_to, options, keywords))

        return request

    @adapter.patch(f"{package}._base_client:AsyncAPIClient", "request", without=without, still_holds=True)
    def _awaiting(send: Any) -> Any:
        async def request(client: Any, cast_to: Any, options: Any, **keywords: Any) -> Any:
            if not kit.is_on():
                return await send(client, cast_to, options, **keywords)
            return await kit.follow_async(_request(send, client, cast_to, options, keywords))

        return request
