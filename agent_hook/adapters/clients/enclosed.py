"""A request made inside a framework's or a decorated model call. It is that call, so only its usage is noted."""

from collections.abc import Callable
from typing import Any

from agent_hook.adapters.clients.dialects import Assembly
from agent_hook.adapters.clients.exchange import Exchange
from agent_hook.adapters.clients.flow import Flow
from agent_hook.adapters.clients.taps import Piece, Relay, tap
from agent_hook.calls import Call
from agent_hook.protocol.events import Spent, Usage
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded


def report_usage(outer: Call, exchange: Exchange) -> Flow[Any]:
    answer = yield from exchange.send()
    if exchange.streams:
        tap(answer, exchange.client, _UsageRelay(outer, exchange.dialect.assembly({})))
    else:
        _note(outer, read_usage(exchange.reply_in(answer)))
    return answer


@shielded
def _note(outer: Call, usage: Usage | None) -> None:
    if usage is None:
        return
    if outer.frame.ended is None:
        earlier = outer.usage_inside or Usage()
        outer.usage_inside = Usage(
            input_tokens=(earlier.input_tokens or 0) + (usage.input_tokens or 0),
            output_tokens=(earlier.output_tokens or 0) + (usage.output_tokens or 0),
            model=usage.model,
        )
    elif outer.usage is None:  # It returned the stream itself.
        spend_late(outer, usage)


def spend_late(call: Call, usage: Usage) -> None:
    """For a call that has ended without any."""
    call.usage = usage
    call.run_record.count_usage(usage, of_reply=False)
    call.session.journal.write(Spent(call=call.id, usage=usage))


class _UsageRelay(Relay):
    def __init__(self, outer: Call, assembly: Assembly) -> None:
        self._outer = outer
        self._assembly = assembly
        self._is_noted = False

    def take(self, piece: Piece, encode: Callable[[Json], Any]) -> Flow[list[Any]]:
        self._read(piece.event)
        yield from ()
        return [piece.original]

    @shielded
    def _read(self, event: Json) -> None:
        if isinstance(event, dict) and self._assembly.add(event).is_last:
            self.abandon()

    def finish(self, encode: Callable[[Json], Any], error: Exception | None = None) -> Flow[list[Any]]:
        self.abandon()
        yield from ()
        return []

    def abandon(self) -> None:
        if not self._is_noted and (usage := read_usage(self._assembly.reply)) is not None:
            self._is_noted = True
            _note(self._outer, usage)
