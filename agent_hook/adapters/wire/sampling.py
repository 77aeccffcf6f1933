"""Sends a held request once more, and reads its whole reply with no program in between."""

import inspect
from typing import Any

from agent_hook import kit
from agent_hook.adapters.wire import failures
from agent_hook.adapters.wire.dialects import failure_in
from agent_hook.adapters.wire.exchange import Exchange, is_sending
from agent_hook.adapters.wire.flow import client_method
from agent_hook.adapters.wire.framings import Framing, parsed, sse
from agent_hook.adapters.wire.request import Request, written
from agent_hook.kit import values
from agent_hook.kit.turns import ReportedError
from agent_hook.kit.values import Json


def asking(exchange: Exchange, request: Request, args: dict[str, Any], model: str | None) -> kit.Asking:
    if model is not None and ("model" not in args or request.is_sealed):
        raise kit.Refused("this request has its model in its address or under its signature, so that cannot change")
    follow = kit.follow_async if inspect.iscoroutinefunction(exchange.send) else kit.follow
    return kit.Asking(lambda: follow(_ask(exchange, request, args)))


def _ask(exchange: Exchange, request: Request, args: dict[str, Any]) -> kit.Flow[kit.Answer]:
    is_sending.set(True)
    try:
        response = yield client_method(exchange.send, None if request.is_sealed else written(args))
        head = exchange.head(response)
        _, content = yield client_method(exchange.read, response)
    except Exception as error:
        raise failures.fit_to_record(error, exchange.address) or error from None
    finally:
        is_sending.set(False)
    framing = request.framing_of(head)
    reply = _assembled(request, args, framing, content) if framing else parsed(content)
    if failure := failures.failure_of(head, content.decode(errors="replace") if reply is None else reply):
        raise failure
    return kit.Answer(reply, usage=values.read_usage(reply, url=request.url))


def _assembled(request: Request, args: dict[str, Any], framing: Framing, content: bytes) -> Json:
    assembly, rest, is_whole = request.dialect.assembly(args), bytearray(content), False
    while rest:
        end = framing.frame_end(rest, 0) or len(rest)
        event = framing.read(bytes(rest[:end]))
        del rest[:end]
        if isinstance(event, dict) and (failure := failure_in(event)):
            raise ReportedError(failure)
        is_whole |= assembly.add(event).is_last if isinstance(event, dict) else event == sse.DONE
    if not is_whole:
        raise ReportedError("the stream ended before the reply did")
    return assembly.reply
