"""The console words and commands that need a live process, at a usual size and at ten times that.

One thing is large at a time. The words go through a session of the MCP server, and a figure is the CPU time of the
debugger and the program together, until the next hold shows. `exec`, `export` and `attach` are the real commands, with
their start-up, and run where the history, the values or the holds are large. Each checkpoint holds the whole
conversation, so a saved thread's bytes grow with the square of its turns. A usual time under 10 ms counts as 10.
`python -m tests.benchmarks.live` prints every time.
"""

import contextlib
import json
import math
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import anyio
import anyio.to_thread

from agdbg.cli.exec_ import Terminal
from agdbg.cli.main import tune_collector
from agdbg.console.debugger import Need
from agdbg.mcp_server.answers import Answers
from agdbg.mcp_server.launching import launch_program
from agdbg.mcp_server.sessions import Sessions
from tests.benchmarks import saved_chat
from tests.benchmarks.growth import TOO_QUICK_TO_JUDGE
from tests.benchmarks.measuring import Row
from tests.benchmarks.screen import AGDBG, Screen, run_to_its_end

PATIENCE = 60
SMALL = {"calls": 5, "rows": 5, "holds": 1, "breakpoints": 0, "modules": 0, "threads": 3, "squared_turns": 4}
SHAPES = {
    "a live history": ("calls", 300),
    "a held state, argument and prompt": ("rows", 300),
    "the holds": ("holds", 15),
    "the breakpoints": ("breakpoints", 15),
    "the program's modules": ("modules", 100),
    "the saved threads": ("threads", 40),
    "a saved thread's bytes": ("squared_turns", 600),
}
AT_A_HOLD = (
    "holds", "where", "overview", "print args", "break model", "watch state.nothing", "breaks", "delete LAST_BREAK",
    "set args.amount 90", "set state.note 1", "edit args", 'call lookup {"number": 1}', "into", "locals", "list",
    "py len(items)", "next", "step", "finish", "reload", "retry", "continue", "edit",
    'return {"content": "No."}', 'send APPROVE {"by": "me"}', "fork LAST_CALL", "restart",
)  # fmt: skip
ON_THREADS = ("threads", "threads all", "threads waiting", "load t0", "fork LAST_STEP", 'start --thread t0 "Thanks."')
MOVES = ("into", "next", "finish", "retry", "step", "return", "continue", "send")


class Editor(Terminal):
    async def _edited(self, text, extension):
        return text.replace("part", "piece", 1)


class Timer:
    def __init__(self, session):
        self.session, self.debugger, self.seconds = session, session.debugger, {}
        self.debugger.frontend = Editor(agrees=True)

    def _clocks(self):
        clocks = {0: time.process_time()}
        for source in self.debugger.live_sources:
            with contextlib.suppress(OSError):  # Linux numbers the clock of another process so.
                clocks[source.pid] = time.clock_gettime(~source.pid << 3 | 2)
        return clocks

    async def do(self, line):
        parts, is_fine = await self.session.run([line], PATIENCE)
        text = Answers().text([*parts, *self.session.news()])
        assert is_fine, text

    async def until(self, condition):
        with anyio.fail_after(PATIENCE):
            await self.debugger.until(lambda: self.debugger.current and condition(self.debugger.source))

    def _filled_in(self, line):
        source = self.debugger.source
        if "LAST_BREAK" in line:
            return line.replace("LAST_BREAK", str(source.status.breakpoints[-1].id))
        kind = "step" if "LAST_STEP" in line else "model"
        last = next((each.seq for each in reversed(source.history.entries) if each.kind == kind), None)
        return line.replace("LAST_CALL", str(last)).replace("LAST_STEP", str(last))

    async def time(self, line, is_done):
        typed, before = self._filled_in(line), self._clocks()
        await self.do(typed)
        await self.until(is_done)
        self.seconds[" ".join(line.split()[:2]).partition(" LAST")[0].partition(" {")[0]] = sum(
            now - before.get(pid, 0) for pid, now in self._clocks().items()
        )


def time_commands(pid, folder):
    with contextlib.closing(Screen("attach", pid)) as screen:
        screen.shows("refund")
        attach = screen.cpu_seconds()
    return {
        "agdbg attach": attach,
        "agdbg exec": run_to_its_end(*AGDBG, "exec", pid, "-c", "print args", "-c", "where")[0],
        "agdbg export": run_to_its_end(*AGDBG, "export", pid, "-o", folder / "kept.jsonl")[0],
    }


async def time_holds(sessions, folder, sizes):
    program = Path(shutil.copy(Path(__file__).with_name("held_shop.py"), folder))
    for number in range(sizes["modules"]):
        (folder / f"part{number}.py").write_text("".join(f"def check{n}(x):\n    return x > {n}\n" for n in range(20)))
    specs = ["tool refund", *(f"tool * if args.number == -{number + 1}" for number in range(sizes["breakpoints"]))]
    words = [*(word for spec in specs for word in ("--break", spec)), str(program), json.dumps(sizes)]
    timer = Timer(await sessions.add(launch_program(words, str(folder), agrees=True)[0]))
    debugger = timer.debugger
    await timer.until(lambda source: len(source.status.holds) == sizes["holds"])
    await debugger.wait_for(Need.FINDINGS)
    if any(sizes[name] != SMALL[name] for name in ("calls", "rows", "holds")):
        timer.seconds |= await anyio.to_thread.run_sync(time_commands, debugger.source.pid, folder)
    for line in AT_A_HOLD:
        word, earlier, held = line.split()[0], debugger.source, debugger.hold.id
        others = {hold.id for hold in earlier.status.holds}
        if word == "reload":
            program.write_text(program.read_text().replace("min(", "max("))

        def is_done(source, word=word, earlier=earlier, held=held):
            if word in ("fork", "restart"):
                return source is not earlier and len(source.status.holds) >= (1 if word == "fork" else sizes["holds"])
            holds = [hold.id for hold in source.status.holds]
            return len(holds) == sizes["holds"] and (held not in holds or word not in MOVES)

        await timer.time(line, is_done)
        new = [hold.id for hold in debugger.source.status.holds if hold.id not in others]
        await timer.do(f"select {new[0] if new else held}" if debugger.source is earlier else "holds")
    return timer


async def time_threads(sessions, folder, sizes):
    saved_chat.save(str(folder / "chat.db"), sizes["threads"], math.isqrt(sizes["squared_turns"]))
    words = ["--checkpoints", "chat.db", f"{saved_chat.__file__}:graph"]
    timer = Timer(await sessions.add(launch_program(words, str(folder), agrees=True)[0]))
    await timer.until(lambda source: source.status.imported and source.status.imported.is_ready)
    for line in ON_THREADS:
        await timer.time(line, lambda source: not source.status.imported.under_way or source.status.holds)
        if timer.debugger.source.status.holds:
            await timer.do("continue")
            await timer.until(lambda source: not source.status.imported.under_way)
    return timer


async def time_all(large, size):
    with tempfile.TemporaryDirectory() as folder:
        async with anyio.create_task_group() as tasks:
            time_words = time_threads if large in ("threads", "squared_turns") else time_holds
            timer = await time_words(Sessions(tasks), Path(folder), SMALL | {large: size})
            await timer.do("kill")
            timer.session.close()
    return timer.seconds


def times(shapes):
    tune_collector()
    os.environ["VIRTUAL_ENV"] = sys.prefix
    try:
        for shape, (large, size) in shapes.items():
            yield shape, *(anyio.run(time_all, large, each) for each in (size, 10 * size))
    finally:
        del os.environ["VIRTUAL_ENV"]


def rows():
    for shape, usual, large in times(SHAPES):
        expected = {line: 10 * max(seconds, TOO_QUICK_TO_JUDGE) for line, seconds in usual.items()}
        worst = max(large, key=lambda line: large[line] / expected[line])
        yield Row(f"Ten times {shape}, at worst: `{worst}`", large[worst], expected[worst], "ten times the usual", 2)


if __name__ == "__main__":
    for shape, usual, large in times({key: each for key, each in SHAPES.items() if each[0] in (sys.argv[1:] or SMALL)}):
        print(shape, *(f"  {line:20} {usual[line]:6.3f} {large[line]:6.3f}" for line in usual), sep="\n", flush=True)
