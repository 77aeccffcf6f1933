"""One turn of a conversation: the results that a request carries, the model call, and the tools that it asks for."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from agent_hook.adapters.clients.enclosed import EnclosedCall
from agent_hook.adapters.clients.exchange import Exchange, request_id_of
from agent_hook.adapters.clients.flow import Flow, hold
from agent_hook.adapters.clients.ledger import ledger_of
from agent_hook.adapters.clients.model_call import ModelCall
from agent_hook.adapters.clients.relay import Relay
from agent_hook.adapters.clients.taps import tap
from agent_hook.adapters.clients.tool_call import list_tools
from agent_hook.adapters.clients.unrecorded import stop_a_replay
from agent_hook.adapters.framework_call import enclosing_model_call
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.process.session import Session


def take_turn(session: "Session", exchange: Exchange, lost: Mapping[str, str]) -> Flow[Any]:
    """Returns what the program gets."""
    yield from exchange.prepare()
    call = _new_call(session, exchange, lost)
    if call is None:
        yield from stop_a_replay(session, exchange.options)
        return (yield from exchange.send())
    ledger = ledger_of(session)
    yield from ledger.answer(call)
    answer = None
    call.begin()
    try:
        yield hold(call, "before")
        while call.pending:
            try:
                with call.inside():
                    edited = call.args if call.args_edited else None
                    answer = yield from (exchange.serve(call.served) if call.served else exchange.send(edited))
                    call.request_id = request_id_of(answer)
                    if not exchange.streams:
                        yield from exchange.read_body(answer)
            except Exception as error:
                yield hold(call, call.receive_error(error, exchange.reply_in(None)))
                if call.error is error:
                    raise
            else:
                if exchange.streams:
                    tap(answer, exchange.client, Relay(call))
                    return answer
                yield hold(call, call.receive(exchange.reply_in(answer)))
    except BaseException as error:
        call.end(error)
        raise
    call.end()
    edits = yield from ledger.ask(call, {})
    if call.result is call.received and not edits:
        return answer
    return (yield from exchange.forge(call.edited_reply(), answer))


@shielded
def _new_call(session: "Session", exchange: Exchange, lost: Mapping[str, str]) -> ModelCall | None:
    body = exchange.copy_body()
    if body is None:
        return None
    outer, dialect = enclosing_model_call(), exchange.dialect
    call = ModelCall(session, dialect, body, lost) if outer is None else EnclosedCall(outer, dialect, body, lost)
    if call.reads_tools:
        list_tools(body)
    return call
