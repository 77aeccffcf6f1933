"""`agdbg diff`."""

import sys
from pathlib import Path

import anyio
import click

from agdbg.cli import completion
from agdbg.cli.names import file_named
from agdbg.cli.output import print_error, print_json, print_line, require_terminal
from agdbg.cli.replay_options import ignore_option, mask_option
from agdbg.cli.screen import show
from agdbg.console.compare import load_side
from agdbg.model.alignment import align
from agdbg.sources.targets import open_file
from agdbg.text.comparison import comparison_data, comparison_lines
from agent_hook.replay.comparison import Comparison
from agent_hook.replay.family import relatives
from agent_hook.storage.replay_settings import split_run


@click.command()
@click.argument("first", metavar="A", shell_complete=completion.files)
@click.argument("second", metavar="B", shell_complete=completion.files)
@ignore_option("A path such as args.now that may differ. Repeatable.")
@mask_option("Text that may differ wherever it lands, such as a date. Repeatable.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--ui", is_flag=True, help="Show them side by side on the screen.")
def diff(first: str, second: str, ignore: tuple[str, ...], mask: tuple[str, ...], as_json: bool, ui: bool) -> None:
    """Line two runs up, and show where they differ. Exits with 1 if they do.

    A and B are each a recording or another tool's trace, FILE#RUN, `last` or a program's name.

    \b
    Examples:
      agdbg diff good.jsonl last
      agdbg diff server.jsonl#1 server.jsonl#2 --ignore args.now --ui
    """
    first, second = file_named(first), file_named(second)
    left, right = (anyio.run(load_side, name) for name in (first, second))
    for name, side in ((first, left), (second, right)):
        file, run = split_run(name)
        if run is None and side.history.header and (others := [*relatives(Path(file), side.history.header.lineage)]):
            print_error(f"Not compared: the other processes of {name}, in {', '.join(str(path) for path, _ in others)}")
    pairs = align(left, right, Comparison(ignore, mask))
    if ui:
        require_terminal("leave --ui out")
        show(open_file(second), comparison=(left, right, pairs))
    elif as_json:
        print_json(comparison_data(left, right, pairs))
    else:
        for line in comparison_lines(left, right, pairs):
            print_line(line)
    sys.exit(any(pair.kind != "same" for pair in pairs))
