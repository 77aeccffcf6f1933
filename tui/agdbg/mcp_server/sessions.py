"""The targets that a coding agent works on. They stay connected, so no command reaches the wrong hold."""

import itertools
import os
from collections.abc import Hashable, Iterator

import anyio
from anyio.abc import TaskGroup, TaskStatus

from agdbg.cli.exec_ import Terminal, find_target, load, run_line
from agdbg.console.debugger import Debugger, Need
from agdbg.errors import BadInput
from agdbg.launch.folder import Launch
from agdbg.mcp_server.answers import Part
from agdbg.mcp_server.launching import HOW_TO_AGREE
from agdbg.sources.live import LiveSource
from agdbg.sources.targets import Target
from agdbg.ui import faults
from agent_hook.errors import Refused

_MOST_LAUNCHES = 8
_START_SECONDS = 10
_NEW_OUTPUT_BYTES = 1500


class _CodingAgent(Terminal):
    how_to_agree = HOW_TO_AGREE

    async def _edited(self, text: str, extension: str) -> str:
        raise Refused("there is no editor here; give the value in the command, as in `set PATH JSON`")


class Session:
    def __init__(self, name: str, *, launch: Launch | None = None, target: Target | None = None) -> None:
        self.name = name
        self.launch = launch
        self.target = target
        self._frontend = _CodingAgent()
        self.debugger = Debugger(self._frontend, launch)
        if target is not None:
            self.debugger.add(target.source)
        self._is_loaded = target is None
        self._turn = anyio.Lock()
        self._closed = anyio.Event()

    async def follow(self, task_status: TaskStatus[None]) -> None:
        try:
            self.debugger.scan()
            async with self.debugger.running():
                task_status.started()
                await self._closed.wait()
        except Exception as error:  # A fault in one target must not end the programs of the others.
            self.debugger.source.become("failed", faults.record(error))

    def close(self) -> None:
        self._closed.set()
        if self.launch is not None:
            self.launch.let_go()

    @property
    def is_running(self) -> bool:
        return self.launch is not None and self.launch.is_running(self.launch.progress())

    async def run(self, lines: list[str], timeout: float, *, agrees: bool = False) -> tuple[list[Part], bool]:
        """The replies, and whether every line ran."""
        parts: list[Part] = []
        try:
            with anyio.fail_after(timeout):
                async with self._turn:
                    self._frontend.agrees = agrees
                    await self._run(lines, parts)
        except (Refused, BadInput) as refusal:
            parts.append(Part(f"Refused: {lines[len(parts)]}", str(refusal).split("\n")))
        except TimeoutError:
            parts.append(Part(f"Timed out after {timeout:g} s, and the program goes on: {lines[len(parts)]}"))
        else:
            return parts, True
        if left := lines[len(parts) :]:
            parts.append(Part(f"Not run: {'; '.join(left)}"))
        return parts, False

    async def _run(self, lines: list[str], parts: list[Part]) -> None:
        if self.target is not None and not self._is_loaded:
            await load(self.debugger, self.target, Need.STATUS)
            self._is_loaded = True
        try:
            for line in lines:
                reply = await run_line(self.debugger, self.target, line, "coding agent")
                parts.append(Part(f"> {line}", [each.plain for each in reply.lines]))
        finally:
            # A cursor that `find` left in the past would make the next call's `print` miss the hold.
            self.debugger.look_at(None)
            self.debugger.notify()

    def news(self) -> Iterator[Part]:
        """What the program has printed since the last answer, and how it stands now."""
        if self.launch is not None and (printed := self.launch.new_output(_NEW_OUTPUT_BYTES)):
            is_cut = len(printed.encode()) >= _NEW_OUTPUT_BYTES
            heading = "The end of its new output; `output LINES` has more:" if is_cut else "New output:"
            yield Part(heading, printed.splitlines())
        yield Part(self.standing())

    def standing(self) -> str:
        source, hold = self.debugger.current, self.debugger.hold
        if self.launch is not None and (code := self.launch.progress().exit_code) is not None:
            state = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
        elif source is None:
            state = "running"
        elif source.is_live:
            state = source.status.word + (f" at hold {hold.id}" if hold else "")
        else:
            state = source.condition
        return f"Target {os.path.basename(self.name)}: {state}."


def _identity(target: Target) -> Hashable:
    source = target.source
    if isinstance(source, LiveSource):
        return source.process.token, source.process.url
    return source.file, source.file and source.file.stat().st_mtime_ns, target.run


class Sessions:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._numbers = itertools.count(1)
        self.launched: dict[str, Session] = {}
        self._opened: tuple[Hashable, Session] | None = None
        """Of the targets that were not launched here, only the last stays in memory."""
        self._latest: Session | None = None

    def make_room(self) -> None:
        if len(self.launched) >= _MOST_LAUNCHES:
            ended = next((each for each in self.launched.values() if not each.is_running), None)
            if ended is None:
                raise Refused(f"{_MOST_LAUNCHES} launched programs still run; the console's `kill` stops one")
            self.launched.pop(ended.name).close()
            self._latest = None if self._latest is ended else self._latest

    async def add(self, launch: Launch) -> Session:
        session = self._latest = Session(f"launch-{next(self._numbers)}", launch=launch)
        self.launched[session.name] = session
        await self._tasks.start(session.follow)
        with anyio.move_on_after(_START_SECONDS):  # Until then the keeper takes no `input` or `kill`.
            await session.debugger.until(lambda: session.debugger.progress.starts)
        return session

    async def find(self, name: str | None) -> Session:
        """Without a name: the one that was used last, else the one live process."""
        if name is None and self._latest is not None:
            return self._latest
        self._latest = self.launched.get(name or "") or await self._open(name)
        return self._latest

    async def _open(self, name: str | None) -> Session:
        target = await find_target(name, patiently=False)
        for session in self.launched.values():
            if session.launch is not None and target.source.launch == str(session.launch.folder):
                return session
        identity, earlier = _identity(target), self._opened
        if earlier is not None and earlier[0] == identity:
            return earlier[1]
        session = Session(name or str(target.source.pid), target=target)
        self._opened = identity, session
        if earlier is not None:
            earlier[1].close()
        await self._tasks.start(session.follow)
        return session
