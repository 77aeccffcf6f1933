"""How soon `agdbg run` and `agdbg ps` get to work, against release 0.1.0 from this repository's history.

A figure is the best of 9, run in turns with the release's. `run` has `--no-ui`, and starts two interpreters, one after
the other. The first loads click and finds the adapters. The second loads what it takes to listen, record and
keep breakpoints from the program's first line. With a breakpoint, the first also loads its grammar, and the second the
websocket server.
"""

import compileall
import os
import subprocess
import tempfile
from pathlib import Path

from tests.benchmarks import long_runs
from tests.benchmarks.measuring import Row, command_for
from tests.benchmarks.screen import AGDBG, run_to_its_end

RELEASE = "91f48dd"
TRIES = 9
# `agdbg run` becomes the program, so the program's clock has counted both.
FIRST_LINE = "import time; print(time.process_time())"


def unpack_release(folder):
    """The environment in which Python finds it before the installed agdbg."""
    archive = subprocess.check_output(["git", "archive", RELEASE, "agent_hook", "tui"], cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    compileall.compile_dir(folder, quiet=1)
    return os.environ | {"PYTHONPATH": f"{folder}:{folder}/tui"}


def best_of_both(seconds, release):
    return map(min, *((seconds(None), seconds(release)) for _ in range(TRIES)))


def rows():
    def first_line(env, *options):
        return float(run_to_its_end(*AGDBG, "run", "--no-ui", *options, program, env=env)[1])

    def ps(env):
        return run_to_its_end(*AGDBG, "ps", env=env)[0]

    with tempfile.TemporaryDirectory() as folder:
        release, program = unpack_release(folder), Path(folder, "first_line.py")
        program.write_text(FIRST_LINE)
        yield Row("`agdbg run` until the program's first line", *best_of_both(first_line, release), "0.1.0", 0.5)
        armed = best_of_both(lambda env: first_line(env, "--break", "tool refund"), release)
        yield Row("The same with `--break`", *armed, "0.1.0", 0.5)
        yield Row("`agdbg ps` with no process", *best_of_both(ps, release), "0.1.0", 0.5)
        with subprocess.Popen(command_for(long_runs.hold_behind, 0), stdout=subprocess.PIPE) as agent:
            try:
                agent.stdout.readline()
                yield Row("`agdbg ps` with one", *best_of_both(ps, release), "0.1.0", 0.5)
            finally:
                agent.kill()
