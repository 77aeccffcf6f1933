"""Tool calls, at the outermost of the client's methods that makes them.

A server that needs input makes the client send `tools/call` again, and the repeats belong to the one call.
"""

import sys
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from agent_hook import kit
from agent_hook.adapters.mcp import results
from agent_hook.adapters.mcp.adapter import adapter
from agent_hook.kit.remote_tools import RemoteTool, is_left_alone, list_remote_tool

_SESSION = "mcp.client.session:ClientSession"


@dataclass(eq=False)
class Connection:
    tools: dict[str, dict[str, Any]] = field(default_factory=dict)
    """As the server listed them."""
    open_calls: list[kit.Handle] = field(default_factory=list)
    """The tool calls that the server is working on."""


_connections: weakref.WeakKeyDictionary[Any, Connection] = weakref.WeakKeyDictionary()


def connection_of(session: Any) -> Connection:
    return _connections.setdefault(session, Connection())


def _is_already_a_call(name: str) -> bool:
    """Frameworks often put the server's name before the tool's."""
    around = kit.current()
    if around is None or around.kind != "tool":
        return False
    return around.name == name or (around.name.endswith(name) and not isinstance(around.owner, Connection))


def describe(session: Any, name: str, arguments: Any, apply: Callable[[Any], Any] | None = None) -> kit.Tool | None:
    if _is_already_a_call(name) or is_left_alone(name):
        return None
    return _tool(connection_of(session), name, arguments, apply=apply or (lambda edited: {"arguments": edited}))


def _tool(connection: Connection, name: str, arguments: Any, **fields: Any) -> kit.Tool:
    listed = connection.tools.get(name, {})
    schema = listed.get("inputSchema")
    return kit.Tool(
        name,
        dict(arguments or {}),
        owner=connection,
        schema={"additionalProperties": False, **schema} if schema and schema.get("properties") else Any,
        result=results.codec(listed.get("outputSchema")),
        errors=results.ERRORS,
        **fields,
    )


def wrap_calls(by: kit.Adapter, owner: str, name: str, describe: Callable[..., kit.Tool | None]) -> None:
    """A result with `isError` passes through the call's stop points as an exception, and is a result again outside."""
    by.patch(owner, name, without="see all its calls")(_raising_error_results)
    by.wrap(owner, name)(describe)
    by.patch(owner, name, without="see all its calls")(_returning_error_results)


def _raising_error_results(original: Any) -> Any:
    async def call(*args: Any, **kwargs: Any) -> Any:
        result = await original(*args, **kwargs)
        if kit.is_on() and (error := results.error_in(result)):
            raise error
        return result

    return call


def _returning_error_results(original: Any) -> Any:
    async def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return await original(*args, **kwargs)
        except results.ErrorResult as error:
            return error.result

    return call


def clients_call(client: Any, name: str, arguments: Any = None, *_: Any, **__: Any) -> kit.Tool | None:
    try:
        session = client.session
    except RuntimeError:  # It is not connected, which the client itself is about to tell the program.
        return None
    return describe(session, name, arguments)


if "mcp.client.client" in sys.modules:  # Version 1 has only the session.
    wrap_calls(adapter, "mcp.client.client:Client", "call_tool", clients_call)


def _sessions_call(session: Any, name: str, arguments: Any = None, *_: Any, **__: Any) -> kit.Tool | None:
    return describe(session, name, arguments)


def _message_in(request: Any) -> Any:
    """Version 1 wraps each request in a root model."""
    return getattr(request, "root", request)


@adapter.patch(_SESSION, "send_request", without="see a server's tools and questions")
def _follow_requests(send: Any) -> Any:
    async def send_request(session: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        method = getattr(_message_in(request), "method", None) if kit.is_on() else None
        around = kit.current() if method == "tools/call" else None
        open_calls = connection_of(session).open_calls if around else []
        open_calls += [around] if around else []
        try:
            result = await send(session, request, *args, **kwargs)
        finally:
            if around:
                open_calls.remove(around)
        if method == "tools/list":
            _note_tools(session, result)
        if around and not isinstance(around.owner, Connection) and around.may_hold("error"):
            return await _hold_if_failed(session, request, result, lambda: send(session, request, *args, **kwargs))
        return result

    return send_request


async def _hold_if_failed(session: Any, request: Any, result: Any, send_again: Callable[[], Awaitable[Any]]) -> Any:
    """Inside a framework's call of the same tool. Many frameworks take an error result for a success."""
    if (error := results.error_in(result)) is None:
        return result
    asked = _message_in(request).params
    call = kit.prepare(lambda: _tool(connection_of(session), asked.name, asked.arguments, is_observed=True))
    if call is None:
        return result
    call.refuse("the call around this one has the arguments; `finish` holds there", "set args")
    call.begin()
    call.allow("retry")
    try:
        await call.failed(error)
        while call.is_pending:
            result = await send_again()
            await (call.failed(error) if (error := results.error_in(result)) else call.after(result))
    except BaseException as raised:
        call.end(raised)
        raise
    result = result if call.error else call.result
    call.end(call.error)
    return result


def _request_by_hand(session: Any, request: Any, *_: Any, **__: Any) -> kit.Tool | None:
    message = _message_in(request)
    if getattr(message, "method", None) != "tools/call":
        return None

    def apply(edited: dict[str, Any]) -> dict[str, Any]:
        changed = request.model_copy(deep=True)
        _message_in(changed).params.arguments = edited
        return {"request": changed}

    return describe(session, message.params.name, message.params.arguments, apply)


wrap_calls(adapter, _SESSION, "call_tool", _sessions_call)
wrap_calls(adapter, _SESSION, "send_request", _request_by_hand)


@kit.shielded
def _note_tools(session: Any, listing: Any) -> None:
    for tool in results.on_the_wire(listing).get("tools", ()):
        connection_of(session).tools[tool["name"]] = tool
        described = tool["name"], tool.get("description", ""), tool.get("inputSchema")
        list_remote_tool(RemoteTool(*described, binding="bound to an MCP server's tool, at the client"))
