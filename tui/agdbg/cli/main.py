"""The `agdbg` command."""

import gc
import sys

import click

from agdbg.cli import check, diff, exec_, export, lint, listen, log, ps, relay, run, screen
from agdbg.cli.output import print_error
from agdbg.errors import BadInput
from agent_hook.errors import Refused


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="agdbg", message="agdbg %(version)s")
def cli() -> None:
    """A terminal debugger for live LLM-agent runs.

    \b
      agdbg demo                                  try it, with no key or network
      agdbg run --break 'tool refund' app.py      start your agent under the debugger
      agdbg attach                                join an agent that is already running
    """


for each in (
    screen.demo,
    run.run,
    listen.listen,
    screen.attach,
    screen.open_,
    ps.ps,
    exec_.exec_,
    log.log,
    relay.relay,
    check.check,
    lint.lint,
    diff.diff,
    export.export,
):
    cli.add_command(each)


def main() -> None:
    gc.set_threshold(50_000, 10, 100)  # A history only grows, and a full collection of a long one stalls the screen.
    try:
        cli(prog_name="agdbg")
    except (BadInput, Refused) as error:
        print_error(error)
        sys.exit(2 if isinstance(error, BadInput) else 1)
