"""Where the adapter enters a client: `request`, which every style of call passes once, whatever its retries."""

from collections.abc import Mapping
from typing import Any

from agent_hook import kit
from agent_hook.adapters.wire.dialects import Dialect
from agent_hook.adapters.wire.exchange import Exchange, http_library
from agent_hook.adapters.wire.flow import client_method
from agent_hook.adapters.wire.turn import take_turn
from agent_hook.adapters.wire.unrecorded import send_unrecorded
from agent_hook.control.stops import Mode
from agent_hook.engine.flow import Flow, follow, follow_async
from agent_hook.process import switch
from agent_hook.shield import shielded

_PARSING = ("_process_response", "_process_response_data", "_maybe_override_cast_to")


def watch_requests(adapter: kit.Adapter, package: Any, dialects: Mapping[str, Dialect]) -> None:
    blind = "see its model calls"
    if not adapter.require(package, "_base_client", without=blind):
        return
    if not adapter.require(package._base_client, "SyncAPIClient", "AsyncAPIClient", without=blind):
        return
    clients = package._base_client.SyncAPIClient, package._base_client.AsyncAPIClient
    if not all(adapter.require(client, "request", without=blind) for client in clients):
        return
    library = (http_library(package),)
    for owner, seams in ((package._base_client, library), (clients[0], _PARSING), (clients[1], _PARSING)):
        if not adapter.require(
            owner, *seams, without="change a reply", loses=("set result", "return"), still_holds=True
        ):
            break

    @shielded
    def flow_for(
        send: Any, client: Any, cast_to: Any, options: Any, keywords: dict[str, Any], mode: Mode
    ) -> Flow[Any] | None:
        session = switch.session()
        if session is None:
            return None
        dialect = dialects.get(str(options.url).partition("?")[0])
        if dialect is None or options.method.lower() != "post" or not isinstance(options.json_data, Mapping):
            request = client_method(send, client, cast_to, options, **keywords)
            return None if session.answers is None else send_unrecorded(session, options, request)
        exchange = Exchange(package, dialect, send, client, cast_to, options, keywords)
        return take_turn(session, exchange, adapter.lost, mode)

    @adapter.patch(clients[0], "request", without=blind)
    def _(send: Any) -> Any:
        def request(client: Any, cast_to: Any, options: Any, **keywords: Any) -> Any:
            flow = flow_for(send, client, cast_to, options, keywords, "blocking")
            return send(client, cast_to, options, **keywords) if flow is None else follow(flow)

        return request

    @adapter.patch(clients[1], "request", without=blind)
    def _(send: Any) -> Any:
        async def request(client: Any, cast_to: Any, options: Any, **keywords: Any) -> Any:
            flow = flow_for(send, client, cast_to, options, keywords, "awaiting")
            return await (send(client, cast_to, options, **keywords) if flow is None else follow_async(flow))

        return request
