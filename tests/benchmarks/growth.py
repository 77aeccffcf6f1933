"""Every command and console word that reads a history, at a usual size and at ten times that.

`python -m tests.benchmarks.growth FILE...` prints the CPU time of each on any recordings or traces.

The benchmark has six kinds of recording, and leaves start-up out. A usual time under 10 ms counts as 10.
"""

import contextlib
import os
import sys
import tempfile
import time

import anyio

from agdbg.cli.exec_ import Terminal
from agdbg.cli.main import cli, tune_collector
from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import execute
from agdbg.errors import BadInput
from agdbg.sources.targets import open_file
from agent_hook import Refused
from tests.benchmarks import agents, long_runs
from tests.benchmarks.measuring import Row, cpu_seconds, in_child
from tests.benchmarks.screen import recorded

COMMANDS = (
    "check FILE", "lint FILE", "log FILE", "log --diffs FILE", "log --json --diffs FILE", "log --filter seq==2 FILE",
    "diff FILE FILE", "diff FILE#1 FILE#2",
    "export FILE --force -o OUT.jsonl", "export FILE#1 --force -o OUT.jsonl",
    "export FILE --force --mermaid -o OUT.mmd", "export FILE --force --pytest -o OUT.py",
)  # fmt: skip
WORDS = (
    "runs", "switch 1", "where", "show", "show 1", "print state", "print cost", "print visits", "goto LAST", "diff",
    "diff 3 now", "find 17", "find nowhere", "lineage 17", "blame state", "filter name == 'none'",
    "filter len(args) > 9", "filter", "findings", "usage", "tools", "lint", "reach state1", "compare 1", "goto now",
)  # fmt: skip
SHAPES = {
    "one long run": (agents.work, 1000),
    "many short runs": (agents.work, 1000, 2),
    "a conversation": (long_runs.converse, 200),
    "steps on a large state": (long_runs.edit_rows, 50),
    "two runs that poll and fail": (long_runs.poll_twice, 100),
    "a tangle of states": (long_runs.wander, 100),
}
TOO_QUICK_TO_JUDGE = 0.01
IN_CONSOLE = " (console)"


def run_command(line, file, folder):
    words = [word.replace("FILE", file).replace("OUT", f"{folder}/test_out") for word in line.split()]
    with (
        open(os.devnull, "w") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
        contextlib.suppress(SystemExit, BadInput, Refused),
    ):
        cli(words, standalone_mode=False)


async def time_words(file):
    debugger, seconds = Debugger(Terminal()), {}
    source = debugger.add(open_file(file).source)
    async with debugger.running():
        await debugger.wait_for(Need.FINDINGS)
        for line in WORDS:
            started = time.process_time()
            with contextlib.suppress(Refused):
                await execute(debugger, line.replace("LAST", str(source.history.last_seq - 1)))
            seconds[line + IN_CONSOLE] = time.process_time() - started
    return seconds


def time_all(file):
    with tempfile.TemporaryDirectory() as folder:
        seconds = {line: cpu_seconds(lambda line=line: run_command(line, file, folder)) for line in COMMANDS}
    return seconds | anyio.run(time_words, file)


def times_of(*files):
    """The first is read twice, so that imports do not count."""
    tune_collector()
    return [time_all(file) for file in (files[0], *files)][1:]


def rows():
    for shape, (program, size, *rest) in SHAPES.items():
        usual, large = in_child(times_of, *(str(recorded(program, each, *rest)) for each in (size, 10 * size)))
        expected = {line: 10 * max(seconds, TOO_QUICK_TO_JUDGE) for line, seconds in usual.items()}
        worst = max(large, key=lambda line: large[line] / expected[line])
        typed = worst.removesuffix(IN_CONSOLE).replace(" FILE", "").partition(" --force -o")[0]
        what = f"Ten times {shape}, at worst: `{typed}`{IN_CONSOLE if worst.endswith(IN_CONSOLE) else ''}"
        yield Row(what, large[worst], expected[worst], "ten times the usual", 2)


if __name__ == "__main__":
    times = times_of(*sys.argv[1:])
    for line in times[0]:
        print(f"{line:45}", *(f"{each[line]:6.2f}" for each in times))
