"""`agdbg export`."""

import os
import sys
from pathlib import Path
from typing import Any

import anyio
import click

from agdbg.cli import completion
from agdbg.cli.names import file_named
from agdbg.cli.output import print_line
from agdbg.cli.replay_options import allow_option, ignore_option, mask_option
from agdbg.console.compare import load_side
from agdbg.export.files import Export
from agdbg.sources.latest import LAST
from agdbg.text.safe import styled
from agent_hook.storage.replay_settings import split_run


class _ExportCommand(click.Command):
    """With no FILE before `--`, click would take the command's first word for it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" not in args or ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        end = args.index("--")
        left_over = super().parse_args(ctx, args[:end])
        ctx.params["command"] += tuple(args[end + 1 :])
        return left_over


@click.command(cls=_ExportCommand)
@click.argument("file", default=LAST, shell_complete=completion.files)
@click.argument("command", nargs=-1, type=click.Path(readable=False))
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The file to write.")
@click.option("--pytest", "as_test", is_flag=True, help="Write a test that replays the run, and its fixture.")
@click.option("--mermaid", is_flag=True, help="Write the diagram.")
@click.option("--live", "live_tools", multiple=True, metavar="TOOL", help="With --pytest: really run this tool.")
@allow_option("With --pytest: let the program connect here. Repeatable.")
@ignore_option("With --pytest: a path that may differ. Repeatable.")
@mask_option("With --pytest: text that may differ wherever it lands. Repeatable.")
@click.option("--force", is_flag=True, help="Replace files that exist.")
def export(
    file: str,
    command: tuple[str, ...],
    output: Path | None,
    as_test: bool,
    mermaid: bool,
    force: bool,
    **replaying: Any,
) -> None:
    """Keep a recording or one run of it, or turn it into a test or a diagram.

    FILE is a recording, FILE#RUN, a program's name or pid, or by default `last`. COMMAND is what the test runs; by
    default, what was recorded.

    \b
    Examples:
      agdbg export --pytest
      agdbg export last -o refund.jsonl
      agdbg export server.jsonl#3 -o refund.jsonl
      agdbg export last --pytest -o tests/test_refund.py -- python app.py 8812
      agdbg export app.py --mermaid
    """
    if (as_test and mermaid) or ((command or any(replaying.values())) and not as_test):
        raise click.UsageError(
            "choose --pytest or --mermaid; a COMMAND, --live, --allow, --ignore and --mask go with --pytest"
        )
    if as_test and output is not None and output.suffix != ".py":
        raise click.UsageError(
            f"with --pytest, -o names the test, such as {output.with_name('test_run.py')}; its fixture goes beside it"
        )
    file = file_named(file)
    export = Export(Path(split_run(file)[0]), anyio.run(load_side, file), is_one_run=not os.path.exists(file))
    if mermaid:
        files = export.diagram(output)
    else:
        files = export.test(output, command, **replaying) if as_test else export.recording(output)
    sys.stdout.buffer.writelines(files.pop(None, ()))
    for line in export.write(files, replaces=force, how_to_replace="Pass --force to replace"):
        print_line(styled(line), stderr=True)
