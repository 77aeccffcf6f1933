"""`agdbg lint`."""

import sys

import anyio
import click

from agdbg.cli import completion
from agdbg.cli.exec_ import Terminal, load
from agdbg.cli.names import target_named
from agdbg.cli.output import print_json, print_line
from agdbg.console.debugger import Debugger
from agdbg.console.registry import Reply, execute


@click.command()
@click.argument("target", required=False, shell_complete=completion.targets)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each problem.")
def lint(target: str | None, as_json: bool) -> None:
    """Check a graph for dead ends, unreachable states and other problems.

    TARGET is a pid, a program's name, a recording, `last` or a machine's JSON; by default the one live process. Exits
    with 1 if there is a problem.

    \b
    Examples:
      agdbg lint machine.json
      agdbg lint --json 4121
    """
    reply = anyio.run(_lint, target)
    for problem in reply.data if as_json else ():
        print_json(problem)
    for line in () if as_json else reply.lines:
        print_line(line)
    sys.exit(int(bool(reply.data)))


async def _lint(name: str | None) -> Reply:
    target, debugger = target_named(name), Debugger(Terminal())
    debugger.add(target.source)
    async with debugger.running():
        await load(debugger, target)
        return await execute(debugger, "lint")
