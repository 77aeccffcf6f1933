"""Takes one HTTP request to a model through its turn, and makes the response that the program gets."""

import functools
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agent_hook.adapters.wire import failures, unseen
from agent_hook.adapters.wire.attempts import Attempt, attempt_of
from agent_hook.adapters.wire.callers import Passing, current_caller
from agent_hook.adapters.wire.dialects import Dialect
from agent_hook.adapters.wire.dialects.plain import Compaction, Embeddings
from agent_hook.adapters.wire.exchange import Exchange, Head, Pump, decompressed, is_sending
from agent_hook.adapters.wire.flow import client_method
from agent_hook.adapters.wire.framings import parsed
from agent_hook.adapters.wire.pump import FramePump
from agent_hook.adapters.wire.relay import Relay
from agent_hook.adapters.wire.replies import Replies, Served
from agent_hook.adapters.wire.request import Request, read_request, written
from agent_hook.kit import Asking, Flow, follow, follow_async, shielded, turns, values


@dataclass
class _Failed:
    """A request that its SDK may send again."""

    url: str
    content: bytes | str
    attempt: Attempt
    turn: turns.Turn
    replies: Replies
    stand_in: Served | None
    """The failure, if it came from a recording or from the user. Each further attempt then fails in the same way."""


_last_failed: ContextVar[_Failed | None] = ContextVar("agdbg_last_failed", default=None)


def new_round_trip(exchange: Exchange, dialect: Dialect) -> "RoundTrip | None":
    failed = _last_failed.get()
    if failed is not None:
        _last_failed.set(None)
        is_same = (failed.url, failed.content) == (exchange.url, exchange.content)
        if is_same and attempt_of(exchange).follows(failed.attempt):
            return RoundTrip(exchange, failed.turn, failed.replies, failed)
    request = read_request(exchange, dialect)
    is_sdk_turn = current_caller.get() is not None and not isinstance(dialect, Embeddings | Compaction)
    # Such a recording lacks any other request that a `--live` tool made, so that is simply sent.
    if request is None or (not is_sdk_turn and turns.replays_only_sdk_calls() and turns.is_inside_live_call()):
        return None
    replies = Replies(request)
    spec = replies.describe()
    spec.sampler = functools.partial(_asking, exchange, request)
    turn = turns.prepare_turn(spec, dialect)
    return None if turn is None else RoundTrip(exchange, turn, replies)


def _asking(exchange: Exchange, request: Request, args: dict[str, Any], model: str | None) -> Asking:
    from agent_hook.adapters.wire.sampling import asking

    return asking(exchange, request, args, model)


class RoundTrip:
    def __init__(self, exchange: Exchange, turn: turns.Turn, replies: Replies, retries: _Failed | None = None) -> None:
        self._exchange = exchange
        self._turn = turn
        self._replies = replies
        self._request = replies.request
        self._retries = retries
        self._response: Any = None
        self._pump: Pump | None = None
        """Its call ends when it is dropped, which must not be before the turn has been taken."""
        self._recorded_error: Exception | None = None
        """The latest attempt's own failure. The call has another error if the user raised one."""
        self._client_error: Exception | None = None

    def take(self) -> Any:
        """Returns the response that the program gets."""
        return follow(self._flow())

    async def take_async(self) -> Any:
        return await follow_async(self._flow())

    def _flow(self) -> Flow[Any]:
        try:
            if self._retries and (stand_in := self._retries.stand_in):
                self._note_failure(stand_in)
                return self._serve(stand_in)
            return (yield from self._call())
        except Exception as error:
            if error is self._client_error or current_caller.get() is None:
                raise
            raise Passing(error) from None
        finally:
            # A traceback holds this object.
            self._recorded_error = self._client_error = self._response = self._pump = None

    def _call(self) -> Flow[Any]:
        outcome = yield self._turn.take(self._attempt)
        if isinstance(outcome.error, Exception):
            is_own = outcome.error is self._recorded_error
            self._note_failure(self._replies.served if is_own else Served(error=outcome.error))
            if is_own:  # Without an error of the client, the SDK finds the failure in the response itself.
                outcome.error = self._client_error
            outcome.unwrap()
            return self._response
        outcome.unwrap()
        if self._turn.is_pending:
            return self._response
        if self._request.dialect.comes_later(self._turn.result) and self._turn.args.get("tools"):
            unseen.note_background_reply()
        yield from self._turn.start_tools()
        changed = self._turn.changed_reply()
        return self._response if changed is None else self._serve(Served(changed, head=self._head_of_an_edit()))

    @shielded
    def _note_failure(self, stand_in: Served | None) -> None:
        exchange = self._exchange
        if self._turn.has_begun:
            attempt = attempt_of(exchange)
            _last_failed.set(_Failed(exchange.url, exchange.content, attempt, self._turn, self._replies, stand_in))

    def _head_of_an_edit(self) -> Head:
        real, expected = self._replies.head, {"content-type": self._request.media_type}
        if real is None:
            return Head(200, expected)
        headers = real.without_body().headers
        return Head(200, expected | headers if real.is_ok else headers | expected)

    def _serve(self, served: Served) -> Any:
        if served.error is not None and served.chunks is None:
            self._client_error = served.error if served.is_from_client else None
            raise served.error
        head = served.head
        if not head.is_ok and "x-stainless-retry-count" in self._exchange.headers:
            head = Head(head.status, head.headers | {"x-should-retry": "false"})  # It was the SDK's last attempt.
        return self._exchange.make(head, self._replies.content(served))

    def _attempt(self) -> Flow[None]:
        turn, replies = self._turn, self._replies
        self._response = self._recorded_error = self._client_error = None
        try:
            replies.begin_attempt(turn.take_answer())
            served = replies.served
            if served and served.was_left_early and self._request.framing is None:
                problem = f"the recording has run dry: model {turn.name} never finished in it"
                yield turn.lacks(problem)
                raise EOFError(problem)
            with turn.inside():
                response = self._serve(served) if served else (yield from self._send())
                head = self._exchange.head(response)
                framing = self._request.framing_of(head)
                if framing is None:
                    response, content = yield client_method(self._exchange.read, response)
        except Exception as error:
            self._fail(error)
            return
        self._response, replies.head = response, head
        if framing is None:
            self._receive(head, content)
        else:
            relay = Relay(turn, self._request.dialect.assembly(turn.args), framing, served)
            self._pump = FramePump(relay, framing)  # The relay ends the call.
            if self._exchange.can_tap(head):
                self._tap(self._pump)
            else:
                unseen.note_compressed_reply()

    def _send(self) -> Flow[Any]:
        exchange, turn = self._exchange, self._turn
        request = client_method(exchange.send, exchange.packed(written(turn.args)) if turn.args_edited else None)
        is_sending.set(True)
        try:
            return (yield request)
        finally:
            is_sending.set(False)

    @shielded
    def _tap(self, pump: Pump) -> None:
        self._response = self._exchange.tap(self._response, pump)

    def _fail(self, error: Exception) -> None:
        """No response came, or its body broke off."""
        address = self._exchange.address
        if self._replies.served is None:
            self._client_error = error
        if self._client_error is not None:
            described = self._described(error) or {}
            error = self._recorded_error = failures.fit_to_record(error, address) or error
            self._replies.client_error = id(error), failures.without_query(described, address)
        self._turn.fail(error)

    @shielded
    def _described(self, error: Exception) -> values.Json:
        return values.describe_error(self._exchange.for_a_replay(error))

    def _receive(self, head: Head, content: bytes) -> None:
        reply = parsed(content)
        if reply is None and head.is_compressed:  # Some clients leave that to the program.
            reply = parsed(content := decompressed(content, head.headers) or content)
            if reply is None and head.is_ok:
                unseen.note_compressed_reply()
        if reply is None:
            reply = content.decode(errors="replace")
        self._recorded_error = failures.failure_of(head, reply)
        if self._recorded_error is None and isinstance(reply, dict):
            self._recorded_error = self._rejection(content)
        if self._recorded_error is None:
            self._turn.receive(reply)
        else:
            self._turn.fail(self._recorded_error, reply)

    def _rejection(self, content: bytes) -> Exception | None:
        caller = current_caller.get()
        if caller is not None and caller.parse is not None and self._turn.has_begun:
            try:
                caller.parse(content, self._response)
            except Exception as error:
                self._replies.rejection = id(error)
                return error
        return None
