"""The debugger's commands on long recordings and behind long histories, in CPU time.

Start-up is included, and a time behind a hold is the best of 3. The two conversations differ by one message in the
middle, and are also the state. The graph is too tangled to read, so its neighbourhood is drawn.
"""

import contextlib
import json
import subprocess

from tests.benchmarks import long_runs
from tests.benchmarks.measuring import Row, command_for, cpu_seconds, memory_of
from tests.benchmarks.screen import AGDBG, Screen, recorded, run_to_its_end

TURNS = 2000
TRIES = 3


def encode_every_prompt():
    """Of one prompt in twenty. Their sizes grow evenly, so those stand for all."""
    sample = (prompt for turn, prompt in enumerate(long_runs.prompts(TURNS)) if turn % 20 == 10)
    return 20 * sum(cpu_seconds(lambda prompt=prompt: json.dumps(prompt)) for prompt in sample)


def conversation_rows():
    first, second = recorded(long_runs.converse, TURNS), recorded(long_runs.converse, TURNS, TURNS // 2)
    seconds, output = run_to_its_end(*AGDBG, "diff", first, second, code=1)
    assert b"By the way." in output
    yield Row(
        "`diff` of two 2,000-turn conversations", seconds, encode_every_prompt(), "`json.dumps` of every prompt", 1
    )
    _, output = run_to_its_end(*AGDBG, "log", "--json", "--diffs", first)
    yield Row("`log --json --diffs` of one", len(output), first.stat().st_size, "the recording", 3, "B")


def until_the_hold_shows(events):
    """The debugger's CPU time, on the screen and for `exec`."""

    def on_screen():
        with contextlib.closing(Screen("attach", agent.pid)) as screen:
            screen.shows("refund")
            return screen.cpu_seconds()

    with subprocess.Popen(command_for(long_runs.hold_behind, events), stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            assert b"refund" in run_to_its_end(*AGDBG, "exec", agent.pid, "-c", "wait")[1]
            holds = min(run_to_its_end(*AGDBG, "exec", agent.pid, "-c", "holds")[0] for _ in range(TRIES))
            return min(on_screen() for _ in range(TRIES)), holds
        finally:
            agent.kill()


def hold_rows():
    pairs = zip(until_the_hold_shows(200_000), until_the_hold_shows(0), strict=True)
    for command, (behind, empty) in zip(("attach", "exec -c holds"), pairs, strict=True):
        yield Row(f"`{command}` behind 200,000 events, until the hold shows", behind, empty, "behind none", 1.5)


def diagram_rows():
    with contextlib.closing(Screen("open", recorded(long_runs.wander, 300))) as screen:
        screen.shows(r"of \d+ nodes")
        seconds, memory = screen.cpu_seconds(), memory_of(screen.process.pid, "VmHWM")
    yield Row("Opening and drawing 300 states with 1,200 edges", seconds, 2, "the limit", 1)
    yield Row("The memory for that", memory, 300e6, "the limit", 1, "B")


def rows():
    for group in (conversation_rows, hold_rows, diagram_rows):
        yield from group()
