"""The parent of a program that runs under the screen.

It owns the program's pipes, so the program survives the debugger: it redacts the output into a file,
passes input on, and restarts or stops the program when told to.
"""

import asyncio
import codecs
import contextlib
import os
import sys
from pathlib import Path

import msgspec

from agdbg.launch.folder import Launch, Order, Progress
from agent_hook.capture.redact import StreamRedactor
from agent_hook.capture.secret_names import learn_names_of_launch
from agent_hook.process import exit_report
from agent_hook.storage.home import write_locked, write_private
from agent_hook.storage.replay_settings import Settings, read_settings, write_settings
from agent_hook.storage.retention import Pruner

if sys.platform == "win32":
    from agdbg.launch import keeper_windows as system
else:
    from agdbg.launch import keeper_posix as system

_GRACE_SECONDS = 3
_QUIET_SECONDS = 0.25
_MOST_OUTPUT_BYTES = 256 * 2**20


class Keeper:
    def __init__(self, launch: Launch, command: list[bytes], environment: list[bytes]) -> None:
        self._launch = launch
        self._command = [os.fsdecode(word) for word in command]
        given = dict(os.fsdecode(entry).split("=", 1) for entry in environment)
        self._environment = system.ENVIRONMENT | given | {"PYTHONUNBUFFERED": "1"}
        self._starts_paused = launch.plan.read().paused
        self._first_replay = read_settings(launch.folder)
        self._output = launch.output_file.open("ab", buffering=0)
        self._redactor = StreamRedactor()
        self._pruner = Pruner(lambda news: self._output.write(f"agdbg: {news}\n".encode(errors="replace")))
        self._pruner.start()
        self._most_output = int(min(_MOST_OUTPUT_BYTES, self._pruner.segment_bytes))
        self._next_look = self._pruner.bytes_between_looks
        self._starts = 0
        self._program: asyncio.subprocess.Process | None = None
        self.finished: asyncio.Future[None] = asyncio.Future()

    async def start(self) -> None:
        self._starts += 1
        # Not the subprocess's own pipe: waiting on that would also wait for every grandchild that inherits it.
        read_end, write_end = os.pipe()
        try:
            self._program = await asyncio.create_subprocess_exec(
                *self._command,
                stdin=asyncio.subprocess.PIPE,
                stdout=write_end,
                stderr=write_end,
                env=self._environment,
                **system.GROUP,
            )
        except OSError as error:
            self._write(f"agdbg: cannot start the program: {error}\n")
            self._report(2)
            self.finished = asyncio.ensure_future(asyncio.sleep(0))
            return
        finally:
            os.close(write_end)
        self._report(None)
        output = await system.reader(os.fdopen(read_end, "rb"))
        self.finished = asyncio.ensure_future(self._watch(self._program, output))

    async def _watch(self, program: asyncio.subprocess.Process, output: asyncio.StreamReader) -> None:
        copying = asyncio.ensure_future(self._copy_output(output))
        code = await program.wait()
        await asyncio.wait([copying], timeout=_QUIET_SECONDS)
        self._write("".join(f"agdbg: {line}\n" for line in exit_report.conclude(self._launch.folder)))
        self._report(code)
        await copying

    async def _copy_output(self, output: asyncio.StreamReader) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while not output.at_eof():
            try:
                data = await asyncio.wait_for(output.read(65536), _QUIET_SECONDS)
            except TimeoutError:  # A prompt such as `name>` has no space to end its last word.
                self._write(self._redactor.flush())
            else:
                # A process shares its names before it prints anything more, so they are never read too late.
                learn_names_of_launch(self._launch.folder)
                self._write(self._redactor.feed(decoder.decode(data)))
        self._write(self._redactor.flush())

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):  # A full disk must not stop the draining of the program's pipe.
            if text and self._output.tell() < self._most_output:
                self._output.write(text.encode()[: self._most_output - self._output.tell()])
                if self._output.tell() >= self._next_look:
                    self._next_look = self._output.tell() + self._pruner.bytes_between_looks
                    self._pruner.request()
                if self._output.tell() >= self._most_output:
                    self._output.write(
                        b"\nagdbg: the output has reached its share of the disk; the rest is not kept.\n"
                    )

    def _report(self, exit_code: int | None) -> None:
        with contextlib.suppress(OSError):
            write_private(self._launch.progress_file, msgspec.json.encode(Progress(self._starts, exit_code)))

    async def stop(self) -> None:
        for by_force in (False, True):
            if self._program is not None and not self.finished.done():
                system.stop(self._program, self._launch.folder, by_force=by_force)
            await asyncio.wait([self.finished], timeout=_GRACE_SECONDS)

    async def obey(self, order: Order) -> None:
        stdin = self._program.stdin if self._program else None
        if order.word == "input" and stdin is not None and not stdin.is_closing():
            self._write(self._redactor.feed("\n"))  # Not the text itself: it may be a password.
            stdin.write(order.text.encode() + b"\n")
        elif order.word == "eof" and stdin is not None:
            stdin.close()
        elif order.word == "interrupt" and self._program is not None and not self.finished.done():
            system.interrupt(self._program.pid)
        elif order.word == "stop":
            await self.stop()
        elif order.word == "restart":
            await self.stop()
            self._launch.plan.write(
                msgspec.structs.replace(self._launch.plan.read(), paused=self._starts_paused and not order.text)
            )
            # With settings, it is a fork; without, the program starts as it first did.
            fork = msgspec.json.decode(order.text, type=Settings) if order.text else None
            write_settings(self._launch.folder, fork or self._first_replay)
            self._write(f"\n── {'forked' if fork else 'restarted'} ──\n")
            await self.start()


async def keep(launch: Launch) -> None:
    write_locked(launch.keeper_lock, b"")
    debugger = await system.reader(sys.stdin.buffer)
    orders = await system.orders(launch.orders_pipe)
    request = msgspec.json.decode(await debugger.readline(), type=tuple[list[bytes], list[bytes], bool])
    keeper, busy = Keeper(launch, *request[:2]), asyncio.Lock()
    await keeper.start()

    async def take_orders() -> None:
        async for line in orders:
            async with busy:
                with contextlib.suppress(msgspec.DecodeError):
                    await keeper.obey(msgspec.json.decode(line, type=Order))

    taking = asyncio.ensure_future(take_orders())
    await debugger.read()
    if request[2]:
        await keeper.stop()
    while True:
        await keeper.finished
        async with busy:  # A restart may be under way.
            if keeper.finished.done():
                break
    taking.cancel()


if __name__ == "__main__":
    asyncio.run(keep(Launch(Path(sys.argv[1]))))
