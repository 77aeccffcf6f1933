"""The targets that a coding agent works on. They stay connected, so no command reaches the wrong hold."""

import contextlib
import itertools
import os
from collections.abc import AsyncIterator, Hashable, Iterator

import anyio
from anyio.abc import TaskGroup

from agdbg.cli.exec_ import Terminal, changes_nothing, find_target, load, run_line
from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import lookup_command, split_word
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


def _only_looks(line: str) -> bool:
    try:
        return changes_nothing(lookup_command(split_word(line)[0]))
    except Refused:
        return True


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
        self._call = anyio.CancelScope()
        self.users = 0
        """The calls that have chosen this target and have not yet answered."""
        self.fault: str | None = None

    async def follow(self) -> None:
        try:
            self.debugger.scan()
            async with self.debugger.running():
                await self._closed.wait()
        except Exception as error:  # A fault in one target must not end the programs of the others.
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            self.fault = f"{faults.record(cause)}. Name its pid or its file as the target to open it again"
            self._call.cancel()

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
        has_begun = False
        try:
            with anyio.fail_after(timeout):
                async with self._turn:
                    self._frontend.agrees, has_begun = agrees, True
                    with anyio.CancelScope() as self._call:
                        if self.fault is None:
                            await self._run(lines, parts)
                            return parts, True
            parts.append(Part(f"Failed: {lines[len(parts)]}", [str(self.fault)]))
        except (Refused, BadInput) as refusal:
            parts.append(Part(f"Refused: {lines[len(parts)]}", str(refusal).split("\n")))
        except TimeoutError:
            if not has_begun:
                return [Part(f"Nothing was run: for {timeout:g} s, another call was using this target.")], False
            line = lines[len(parts)]
            outcome = (
                "the program goes on" if _only_looks(line) else "it may still take effect, so look before you repeat it"
            )
            parts.append(Part(f"Timed out after {timeout:g} s, and {outcome}: {line}"))
        except Exception as error:  # The caller must still learn which commands ran before it.
            parts.append(Part(f"Failed: {lines[len(parts)]}", [faults.record(error)]))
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
        elif self.fault is not None:
            state = "no longer followed"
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
        self._opened: dict[Hashable, Session] = {}
        """The targets that were not launched here. Of those that have ended, only the last stays in memory."""
        self._latest: Session | None = None

    def make_room(self) -> None:
        if len(self.launched) >= _MOST_LAUNCHES:
            ended = next((each for each in self.launched.values() if not (each.is_running or each.users)), None)
            if ended is None:
                raise Refused(f"{_MOST_LAUNCHES} launched programs still run; the console's `kill` stops one")
            self.launched.pop(ended.name).close()
            self._latest = None if self._latest is ended else self._latest

    async def add(self, launch: Launch) -> Session:
        session = self._latest = Session(f"launch-{next(self._numbers)}", launch=launch)
        self.launched[session.name] = session
        self._tasks.start_soon(session.follow)
        with anyio.move_on_after(_START_SECONDS):  # Until then the keeper takes no `input` or `kill`.
            await session.debugger.until(lambda: session.debugger.progress.starts)
        return session

    @contextlib.asynccontextmanager
    async def using(self, name: str | None) -> AsyncIterator[Session]:
        """Without a name: the one that was used last, else the one live process."""
        if name is not None or self._latest is None:
            self._latest = self.launched.get(name or "") or await self._open(name)
        session = self._latest
        session.users += 1
        try:
            yield session
        finally:
            session.users -= 1

    async def _open(self, name: str | None) -> Session:
        if name is not None and name.startswith("ws://"):  # A tool that only reads must send the token nowhere.
            raise Refused("a target here is on this machine: name it by its pid, which `targets` lists")
        target = await find_target(name, patiently=False)
        for session in self.launched.values():
            if session.launch and target.source.launch == str(session.launch.folder) and session.fault is None:
                return session
        identity = _identity(target)
        for key, earlier in list(self._opened.items()):
            is_spent = key != identity and not earlier.users and not earlier.debugger.live_sources
            if is_spent or earlier.fault is not None:
                self._opened.pop(key).close()
        if identity not in self._opened:
            self._opened[identity] = Session(name or str(target.source.pid), target=target)
            self._tasks.start_soon(self._opened[identity].follow)
        return self._opened[identity]
