"""One turn of a conversation: the results that a request carries, the model call, and the tools that it asks for."""

import contextlib
from collections.abc import Mapping
from typing import Any

from agent_hook.adapters.wire.conversations import parent_of_turn
from agent_hook.adapters.wire.enclosed import EnclosedCall
from agent_hook.adapters.wire.exchange import Exchange, request_id_of
from agent_hook.adapters.wire.ledger import ledger_of
from agent_hook.adapters.wire.model_call import ModelCall
from agent_hook.adapters.wire.relay import Relay
from agent_hook.adapters.wire.taps import tap
from agent_hook.adapters.wire.tool_call import list_tools
from agent_hook.adapters.wire.unrecorded import stop_a_replay
from agent_hook.control.stops import Mode, Phase
from agent_hook.engine import recording
from agent_hook.engine.calls import Host
from agent_hook.engine.flow import Flow
from agent_hook.engine.lifecycle import run_dry
from agent_hook.engine.position import inside
from agent_hook.shield import shielded


def take_turn(session: Host, exchange: Exchange, lost: Mapping[str, str], mode: Mode) -> Flow[Any]:
    """Returns what the program gets."""
    yield from exchange.prepare()
    model = _new_call(session, exchange, lost)
    if model is None:
        yield from stop_a_replay(session, exchange.options)
        return (yield from exchange.send())
    call, ledger, answer = model.call, ledger_of(session), None

    def attempt() -> Flow[Phase | None]:
        nonlocal answer
        try:
            answer = yield from _request(model, exchange, mode)
        except Exception as error:
            return model.receive_error(error, exchange.reply_in(None))
        except BaseException:
            model.disown_state_changes()
            raise
        if not exchange.streams:
            return model.receive(exchange.reply_in(answer))
        tap(answer, exchange.client, Relay(model))  # The relay ends the call.
        return None

    yield from ledger.answer(model)
    (yield from model.run(attempt, mode)).unwrap()
    if call.pending:
        return answer
    edits = yield from ledger.ask(model, {})
    if call.result is model.received and not edits:
        return answer
    return (yield from exchange.forge(model.edited_reply(), answer))


def _request(model: ModelCall, exchange: Exchange, mode: Mode) -> Flow[Any]:
    call = model.call
    model.begin_attempt()
    if model.served and model.served.was_left_early and not exchange.streams:
        (yield from run_dry(call, f"the recording has run dry: model {call.name} never finished in it", mode)).unwrap()
    with inside(call) if call.id else contextlib.nullcontext():
        edited = call.args if call.args_edited else None
        answer = yield from (exchange.serve(model.served) if model.served else exchange.send(edited))
        model.replies.request_id = request_id_of(answer)
        if not exchange.streams:
            yield from exchange.read_body(answer)
    return answer


@shielded
def _new_call(session: Host, exchange: Exchange, lost: Mapping[str, str]) -> ModelCall | None:
    body = exchange.copy_body()
    if body is None:
        return None
    parent = parent_of_turn(session, body)
    outer = recording.enclosing_model_call(parent)
    model = (EnclosedCall if outer else ModelCall)(outer or parent, exchange.dialect, body, lost)
    if model.reads_tools:
        list_tools(body)
    return model
