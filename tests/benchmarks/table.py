"""Runs the benchmarks and prints each ratio beside its target. Exits with 1 if one is missed."""

import importlib
import os
import platform
import sys
import tempfile

GROUPS = ("calls", "state", "graph", "conversation", "wire", "screen", "reading", "startup", "growth", "live", "memory")


def amount(value, unit):
    steps = {"s": ((1, "s"), (1e-3, "ms"), (1e-6, "µs")), "B": ((1e6, "MB"), (1e3, "KB"))}.get(unit, ((1, unit),))
    size, name = next((step for step in steps if value >= step[0]), steps[-1])
    return f"{value / size:.3g} {name}"


def main(groups):
    if unknown := set(groups) - set(GROUPS):
        sys.exit(f"there is no group {', '.join(unknown)}; there are: {', '.join(GROUPS)}")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    print("| What | agdbg | Against | Ratio | Target | Holds |\n|---|---|---|---|---|---|")
    missed = False
    for group in groups or GROUPS:
        with tempfile.TemporaryDirectory() as home:
            os.environ["AGDBG_HOME"] = home
            for row in importlib.import_module(f"tests.benchmarks.{group}").rows():
                ratio = row.ours / row.theirs
                missed |= ratio > row.most
                cells = row.what, amount(row.ours, row.unit), f"{row.against}: {amount(row.theirs, row.unit)}"
                verdict = "yes" if ratio <= row.most else "**no**"
                print(f"| {' | '.join(cells)} | {ratio:.3g} | {row.most:g} | {verdict} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
