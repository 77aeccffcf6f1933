"""Where the adapter enters a client: `request`, which every style of call passes once, whatever its retries."""

from collections.abc import Mapping
from typing import Any

from agent_hook.adapters.abilities import Abilities, patch
from agent_hook.adapters.clients.dialects import Dialect
from agent_hook.adapters.clients.exchange import Exchange, http_library
from agent_hook.adapters.clients.flow import Flow, client_method
from agent_hook.adapters.clients.turn import take_turn
from agent_hook.adapters.clients.unrecorded import send_unrecorded
from agent_hook.engine.flow import follow, follow_async
from agent_hook.process import switch
from agent_hook.shield import shielded

_PARSING = ("_process_response", "_process_response_data", "_maybe_override_cast_to")


def abilities_of(name: str) -> Abilities:
    return Abilities(
        name,
        diagram="learned",
        hold="model; tool, where it is asked for and where its result is sent",
        edit="request, reply, tool arguments and results",
        resume="none of their own",
    )


def watch_requests(package: Any, abilities: Abilities, dialects: Mapping[str, Dialect]) -> None:
    blind = "see its model calls"
    if not abilities.require(package, "_base_client", without=blind):
        return
    if not abilities.require(package._base_client, "SyncAPIClient", "AsyncAPIClient", without=blind):
        return
    clients = package._base_client.SyncAPIClient, package._base_client.AsyncAPIClient
    if not all(abilities.require(client, "request", without=blind) for client in clients):
        return
    library = (http_library(package),)
    for owner, seams in ((package._base_client, library), (clients[0], _PARSING), (clients[1], _PARSING)):
        if not abilities.require(
            owner, *seams, without="change a reply", loses=("set result", "return"), still_holds=True
        ):
            break

    @shielded
    def flow_for(send: Any, client: Any, cast_to: Any, options: Any, keywords: dict[str, Any]) -> Flow[Any] | None:
        session = switch.session()
        if session is None:
            return None
        dialect = dialects.get(str(options.url).partition("?")[0])
        if dialect is None or options.method.lower() != "post" or not isinstance(options.json_data, Mapping):
            request = client_method(send, client, cast_to, options, **keywords)
            return None if session.answers is None else send_unrecorded(session, options, request)
        exchange = Exchange(package, dialect, send, client, cast_to, options, keywords)
        return take_turn(session, exchange, abilities.lost)

    @patch(clients[0], "request")
    def _(send: Any) -> Any:
        def request(client: Any, cast_to: Any, options: Any, **keywords: Any) -> Any:
            flow = flow_for(send, client, cast_to, options, keywords)
            return send(client, cast_to, options, **keywords) if flow is None else follow(flow)

        return request

    @patch(clients[1], "request")
    def _(send: Any) -> Any:
        async def request(client: Any, cast_to: Any, options: Any, **keywords: Any) -> Any:
            flow = flow_for(send, client, cast_to, options, keywords)
            return await (send(client, cast_to, options, **keywords) if flow is None else follow_async(flow))

        return request
