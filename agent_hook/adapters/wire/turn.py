"""One turn of a conversation: the results that a request carries, the model call, and the tools that it asks for."""

import contextlib
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agent_hook.adapters.wire import failures
from agent_hook.adapters.wire.callers import Passing, current_caller
from agent_hook.adapters.wire.conversations import parent_of_turn
from agent_hook.adapters.wire.dialects import Dialect
from agent_hook.adapters.wire.dialects.plain import Compaction, Embeddings
from agent_hook.adapters.wire.enclosed import EnclosedCall
from agent_hook.adapters.wire.exchange import Exchange, Head, Pump, is_sending
from agent_hook.adapters.wire.flow import client_method
from agent_hook.adapters.wire.framings import parsed
from agent_hook.adapters.wire.ledger import ledger_of
from agent_hook.adapters.wire.model_call import ModelCall
from agent_hook.adapters.wire.pump import FramePump
from agent_hook.adapters.wire.relay import Relay
from agent_hook.adapters.wire.replies import Served
from agent_hook.adapters.wire.request import read_request, written
from agent_hook.adapters.wire.tool_call import list_tools
from agent_hook.adapters.wire.unrecorded import is_in_live_call_of_format_1
from agent_hook.control.stops import Mode, Phase
from agent_hook.engine import recording
from agent_hook.engine.lifecycle import run_dry
from agent_hook.engine.position import inside
from agent_hook.kit import Flow, follow, follow_async, shielded, values
from agent_hook.process import switch


@dataclass
class _Failed:
    """A request that its SDK may send again."""

    url: str
    content: bytes | str
    model: ModelCall
    stand_in: Served | None
    """The failure, if it came from a recording or from the user. Each further attempt then fails in the same way."""


_last_failed: ContextVar[_Failed | None] = ContextVar("agdbg_last_failed", default=None)


def new_turn(exchange: Exchange, dialect: Dialect) -> "Turn | None":
    failed = _last_failed.get()
    if failed is not None:
        _last_failed.set(None)
        if exchange.retries_taken and (failed.url, failed.content) == (exchange.url, exchange.content):
            return Turn(exchange, failed.model, failed)
    request = read_request(exchange, dialect)
    session = switch.session() if request else None
    if request is None or session is None:
        return None
    is_new_in_format_2 = current_caller.get() is None or isinstance(dialect, Embeddings | Compaction)
    if is_new_in_format_2 and is_in_live_call_of_format_1(session):
        return None
    is_turn = not isinstance(dialect, Embeddings)
    parent = parent_of_turn(session, request.body) if is_turn else recording.enclosing_call(session)
    outer = recording.enclosing_model_call(parent)
    model = (EnclosedCall if outer else ModelCall)(outer or parent, request)
    if model.reads_tools:
        list_tools(request.body)
    return Turn(exchange, model)


class Turn:
    def __init__(self, exchange: Exchange, model: ModelCall, retries: _Failed | None = None) -> None:
        self._exchange = exchange
        self._model = model
        self._retries = retries
        self._response: Any = None
        self._recorded_error: Exception | None = None
        """The latest attempt's own failure. The call has another error if the user raised one."""
        self._client_error: Exception | None = None

    def take(self) -> Any:
        """Returns the response that the program gets."""
        return follow(self._flow("blocking"))

    async def take_async(self) -> Any:
        return await follow_async(self._flow("awaiting"))

    def _flow(self, mode: Mode) -> Flow[Any]:
        try:
            if self._retries and (stand_in := self._retries.stand_in):
                _last_failed.set(self._retries)
                return self._serve(stand_in)
            return (yield from self._call(mode))
        except Exception as error:
            if error is self._client_error or current_caller.get() is None:
                raise
            raise Passing(error) from None
        finally:
            self._recorded_error = self._client_error = self._response = None  # A traceback holds this turn.

    def _call(self, mode: Mode) -> Flow[Any]:
        model, call = self._model, self._model.call
        ledger = ledger_of(call.session)
        if self._retries is None:
            yield from ledger.answer(model)
        else:
            recording.begin_again(call)
        outcome = yield from model.run(lambda: self._attempt(mode), mode)
        if isinstance(outcome.error, Exception):
            is_own = outcome.error is self._recorded_error
            self._note_failure(model.served if is_own else Served(error=outcome.error))
            if is_own:  # Without an error of the client, the SDK finds the failure in the response itself.
                outcome.error = self._client_error
            outcome.unwrap()
            return self._response
        outcome.unwrap()
        if call.pending:
            return self._response
        edits = yield from ledger.ask(model, {})
        if call.result is model.received and not edits:
            return self._response
        return self._serve(Served(model.edited_reply(), head=self._head_of_an_edit()))

    def _note_failure(self, stand_in: Served | None) -> None:
        exchange, model = self._exchange, self._model
        if exchange.retries_taken is not None and model.call.id:
            _last_failed.set(_Failed(exchange.url, exchange.content, model, stand_in))

    def _head_of_an_edit(self) -> Head:
        real, expected = self._model.replies.head, {"content-type": self._model.request.media_type}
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
        return self._exchange.make(head, self._model.replies.content(served))

    def _attempt(self, mode: Mode) -> Flow[Phase | None]:
        model, call = self._model, self._model.call
        self._response = self._recorded_error = self._client_error = None
        try:
            model.begin_attempt()
            if model.served and model.served.was_left_early and model.request.framing is None:
                problem = f"the recording has run dry: model {call.name} never finished in it"
                (yield from run_dry(call, problem, mode)).unwrap()
            with inside(call) if call.id else contextlib.nullcontext():
                response = self._serve(model.served) if model.served else (yield from self._send())
                head = self._exchange.head(response)
                framing = model.request.framing_of(head)
                if framing is None:
                    response, content = yield client_method(self._exchange.read, response)
        except Exception as error:
            return self._fail(error)
        except BaseException:
            model.disown_state_changes()
            raise
        self._response, model.replies.head = response, head
        if framing is None:
            return self._receive(head, content)
        self._tap(FramePump(Relay(model, framing), framing))  # The relay ends the call.
        return None

    def _send(self) -> Flow[Any]:
        call = self._model.call
        request = client_method(self._exchange.send, written(call.args) if call.args_edited else None)
        is_sending.set(True)
        try:
            return (yield request)
        finally:
            is_sending.set(False)

    @shielded
    def _tap(self, pump: Pump) -> None:
        self._response = self._exchange.tap(self._response, pump)

    def _fail(self, error: Exception) -> Phase | None:
        """No response came, or its body broke off."""
        model, address = self._model, self._exchange.address
        if model.served is None:
            self._client_error = error
        if self._client_error is not None:
            described = shielded(values.describe_error)(error) or {}
            error = self._recorded_error = failures.fit_to_record(error, address) or error
            model.replies.client_error = id(error), failures.without_query(described, address)
        return model.receive_error(error, None)

    def _receive(self, head: Head, content: bytes) -> Phase | None:
        reply = parsed(content)
        if reply is None:
            reply = content.decode(errors="replace")
        self._recorded_error = failures.failure_of(head, reply)
        if self._recorded_error is None and isinstance(reply, dict):
            self._recorded_error = self._rejection(content)
        if self._recorded_error is None:
            return self._model.receive(reply)
        return self._model.receive_error(self._recorded_error, reply)

    def _rejection(self, content: bytes) -> Exception | None:
        caller = current_caller.get()
        if caller is not None and caller.parse is not None and self._model.call.id:
            try:
                caller.parse(content, self._response)
            except Exception as error:
                self._model.replies.rejection = id(error)
                return error
        return None
