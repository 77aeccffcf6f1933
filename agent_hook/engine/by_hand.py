"""`tools` and `call`: listing the known tools, and running one apart from any run."""

import inspect
from collections.abc import Awaitable, Coroutine
from typing import Any

from agent_hook.capture.failures import capture_failure
from agent_hook.capture.walk import capture
from agent_hook.control import catalog
from agent_hook.engine import placing, recording, specs
from agent_hook.engine.calls import Host
from agent_hook.engine.position import inside
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack, CallTool
from agent_hook.protocol.paths import suggest
from agent_hook.protocol.values import Json


def describe_tools() -> list[Json]:
    described = []
    for name in catalog.names("tool"):
        tool = _find(name)
        description, schema = tool.describe() if tool else ("", None)
        binding: dict[str, str] = {"binding": tool.binding} if isinstance(tool, catalog.Found) else {}
        described.append(capture({"name": name, "description": description, "schema": schema, **binding}))
    return described


def _find(name: str) -> catalog.Tool | None:
    return catalog.tools[name]() if name in catalog.tools else None


def call_tool(session: Host, command: CallTool) -> Ack | Coroutine[Any, Any, Ack]:
    known = catalog.names("tool")
    tool = _find(command.tool)
    if tool is None and command.tool in known:
        raise Refused(f"{command.tool} runs in code that the hook cannot reach; decorate it with @agent_hook.tool")
    if tool is None:
        raise Refused(f"there is no tool {command.tool}{suggest(command.tool, known)} (known: {', '.join(known)})")
    args, invoke = tool.prepare(command.args)
    run = placing.new_run(session, specs.Run("by hand"), None, apart=True)
    recording.begin(run)
    call = placing.new_call(specs.Tool(command.tool, args, is_own_call=True), run)
    recording.begin(call)

    def finish(error: BaseException | None) -> Ack:
        recording.end(call, error)
        recording.end(run, error)
        if error is not None:
            failure = capture_failure(error, with_traceback=False)
            return Ack(ok=False, message=f"{command.tool} raised {failure.type}: {failure.message}")
        return Ack(message=f"{command.tool} returned", data={"result": call.captured_result})

    async def finish_async(pending: Awaitable[Any]) -> Ack:
        try:
            with inside(call):
                recording.succeed(call, await pending)
        except Exception as error:
            return finish(error)
        return finish(None)

    try:
        with inside(call):
            outcome = invoke()
    except (Exception, SystemExit) as error:
        return finish(error)
    if inspect.isawaitable(outcome):
        return finish_async(outcome)
    recording.succeed(call, outcome)
    return finish(None)
