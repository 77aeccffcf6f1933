"""The server's tools, as the MCP SDK offers them."""

import functools
import importlib.metadata
import inspect
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import anyio
import anyio.to_thread
from mcp.server import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from agdbg.cli.ps import listed
from agdbg.console.primer import primer
from agdbg.console.registry import COMMANDS
from agdbg.errors import BadInput
from agdbg.mcp_server.answers import Answers, Part
from agdbg.mcp_server.launching import launch_program, run_options
from agdbg.mcp_server.sessions import Session, Sessions
from agdbg.text.marked import DATA_NOTICE
from agdbg.ui import faults
from agent_hook.errors import Refused

_INSTRUCTIONS = (
    "agdbg debugs LLM agents, which need no change for it. Start with `launch`, or with `overview` of a run that has "
    "been recorded. To hold a call, launch with --break; then look, edit, reload your fix and retry with `console`. "
    + DATA_NOTICE
)
_SECONDS = 30
_LOOKS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_CHANGES = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=False, open_world_hint=True)

Target = Annotated[
    str | None,
    Field(
        description="launch-N, a pid, a live program's name, a recording or another tool's trace, FILE#RUN, or `last` "
        "for the latest recording. By default the one used last, else the one live process."
    ),
]
Timeout = Annotated[float, Field(gt=0, le=600, description="Seconds for all the commands together.")]
Yes = Annotated[bool, Field(description="Agree to what a refusal asked to confirm. Ask the user first.")]
Commands = Annotated[list[str], Field(min_length=1, max_length=20)]


def _result(text: str, *, is_fine: bool = True) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=text)], is_error=not is_fine)


class Tools:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._answers = Answers()

    async def targets(self) -> CallToolResult:
        """List what can be debugged: the programs launched here, live agents, and recordings, newest first."""
        rows = await anyio.to_thread.run_sync(functools.partial(listed, with_recordings=True))
        live = [f"{pid}  {name}  {status}" for pid, name, status, _, _ in rows if status != "ended"]
        ended = [f"{name}  {file}" for _, name, status, _, file in reversed(rows) if status == "ended"]
        parts = [Part(each.standing()) for each in self._sessions.launched.values()]
        parts.append(Part("Live agents, by pid:" if live else "No agent is live.", live))
        parts.append(Part("Recordings:" if ended else "There are no recordings.", ended))
        return _result(self._answers.text(parts))

    async def launch(
        self,
        arguments: Annotated[list[str], Field(description='As for `agdbg run`: ["--break", "tool refund", "app.py"].')],
        commands: Annotated[Commands | None, Field(description='By default ["wait", "overview"].')] = None,
        cwd: Annotated[str | None, Field(description="The program's working folder.")] = None,
        timeout: Timeout = _SECONDS,
        yes: Yes = False,
    ) -> CallToolResult:
        """Start a program under the debugger, or replay a recording against it, and then run console commands on it.
        The program ends with this server. Options come first, then SCRIPT, FILE.py:OBJECT, -m MODULE or -- COMMAND."""
        self._sessions.make_room()
        launch, said, verifies = launch_program(arguments, cwd, agrees=yes)
        session = await self._sessions.add(launch)
        usual = ["wait"] if verifies else ["wait", "overview"]
        parts, is_fine = await session.run(commands or usual, timeout, agrees=yes)
        if commands is None and len(parts) == 2:  # Both name the hold.
            parts[1].data = [line for line in parts[1].data if line not in parts[0].data]
        return self._answer(session, [Part("Launched.", said), *parts], is_fine)

    async def overview(
        self,
        target: Target = None,
        seq: Annotated[int | None, Field(ge=1, description="SEQ: where to list calls from.")] = None,
        timeout: Timeout = _SECONDS,
    ) -> CallToolResult:
        return await self.console([f"overview {seq or ''}".strip()], target, timeout)

    async def console(
        self, commands: Commands, target: Target = None, timeout: Timeout = _SECONDS, yes: Yes = False
    ) -> CallToolResult:
        """Run console commands in order, up to the first refusal. Moving does not wait for the next hold, so follow
        it with `wait`: ["set args.amount 90", "continue", "wait"]."""
        async with self._sessions.using(target) as session:
            return self._answer(session, *await session.run(commands, timeout, agrees=yes))

    async def more(self, part: int, line: int) -> CallToolResult:
        """Read on in an answer that was cut, from any line of it. Nothing runs again."""
        return _result(self._answers.more(part, line))

    def _answer(self, session: Session, parts: list[Part], is_fine: bool) -> CallToolResult:
        return _result(self._answers.text([*parts, *session.news()]), is_fine=is_fine)

    def guarded(self, tool: Callable[..., Awaitable[CallToolResult]]) -> Callable[..., Awaitable[CallToolResult]]:
        """An error may quote the program too, so it is bounded and marked like any answer."""

        @functools.wraps(tool)
        async def call(**arguments: Any) -> CallToolResult:
            try:
                return await tool(**arguments)
            except Exception as error:
                problem = str(error) if isinstance(error, Refused | BadInput) else faults.record(error)
                return _result(self._answers.text([Part("Refused:", problem.split("\n"))]), is_fine=False)

        return call


def build_server(sessions: Sessions) -> MCPServer:
    tools = Tools(sessions)
    version = importlib.metadata.version("agdbg")
    server = MCPServer("agdbg", instructions=_INSTRUCTIONS, version=version, log_level="WARNING")
    offered: list[tuple[Callable[..., Awaitable[CallToolResult]], ToolAnnotations, str]] = [
        (tools.targets, _LOOKS, ""),
        (tools.launch, _CHANGES, run_options()),
        (tools.overview, _LOOKS, COMMANDS["overview"].summary),
        (tools.console, _CHANGES, primer()),
        (tools.more, _LOOKS, ""),
    ]
    for tool, annotations, more in offered:
        description = f"{' '.join((inspect.getdoc(tool) or '').split())}\n{more}".strip()
        server.add_tool(tools.guarded(tool), description=description, annotations=annotations, structured_output=False)
    return server


async def serve() -> None:
    async with anyio.create_task_group() as tasks:
        await build_server(Sessions(tasks)).run_stdio_async()
        tasks.cancel_scope.cancel()
