"""`agdbg export`."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import anyio
import click

from agdbg.cli import completion
from agdbg.cli.ignore import checked_paths
from agdbg.cli.names import file_named
from agdbg.cli.output import print_line
from agdbg.console.compare import load_side
from agdbg.errors import BadInput
from agdbg.export import pytest_file
from agdbg.export.mermaid import mermaid_lines
from agdbg.export.recording import lines_of
from agdbg.export.workers import worker_files
from agdbg.text.safe import styled
from agent_hook.home import home
from agent_hook.protocol.values import REDACTED
from agent_hook.recording_files import AUTOMATIC_NAME
from agent_hook.replay.settings import split_run


@click.command()
@click.argument("file", shell_complete=completion.files)
@click.argument("command", nargs=-1, type=click.Path(readable=False))
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The file to write.")
@click.option("--pytest", "as_test", is_flag=True, help="Write a test that replays the run, and its fixture.")
@click.option("--mermaid", is_flag=True, help="Write the diagram.")
@click.option(
    "--ignore",
    multiple=True,
    callback=checked_paths,
    metavar="PATH",
    help="With --pytest: a path that may differ. Repeatable.",
)
@click.option("--force", is_flag=True, help="Replace files that exist.")
def export(
    file: str,
    command: tuple[str, ...],
    output: Path | None,
    as_test: bool,
    mermaid: bool,
    ignore: tuple[str, ...],
    force: bool,
) -> None:
    """Keep a recording or one run of it, or turn it into a test or a diagram.

    FILE is a recording, FILE#RUN, `last` or a program's name. COMMAND is what the test runs; by default, what was
    recorded.

    \b
    Examples:
      agdbg export last -o refund.jsonl
      agdbg export server.jsonl#3 -o refund.jsonl
      agdbg export last --pytest -o tests/test_refund.py -- python app.py 8812
      agdbg export app.py --mermaid
    """
    if (as_test and mermaid) or ((command or ignore) and not as_test):
        raise click.UsageError("choose --pytest or --mermaid; a COMMAND and --ignore go with --pytest")
    if as_test and output is not None and output.suffix != ".py":
        raise click.UsageError(
            f"with --pytest, -o names the test, such as {output.with_name('test_run.py')}; its fixture goes beside it"
        )
    file = file_named(file)
    source = Path(split_run(file)[0])
    side = anyio.run(load_side, file)
    history, is_one_run = side.history, not os.path.exists(file)
    if not side.runs or history.header is None:
        raise BadInput(f"{file} holds no run")
    recording = lines_of(history, side.runs[0] if is_one_run else None)
    if mermaid:
        drawn = [run for run in history.runs if run.trail.nodes and not set(run.lineage()).isdisjoint(side.runs)]
        if not drawn:
            raise BadInput(f"{file} has no states or calls to draw")
        outermost = next((run for run in reversed(drawn) if run in side.runs), drawn[-1])
        _write({output: [f"{line}\n".encode() for line in mermaid_lines(outermost.trail)]}, source, force)
    elif as_test:
        if not history.header.pid:
            raise BadInput(f"{file} is another tool's trace, and only agdbg's own recordings can be replayed")
        if not command and (is_one_run or REDACTED in "".join(history.header.argv)):
            raise click.UsageError("name the command that makes this run again, after --")
        test = output or Path(f"test_{pytest_file.identifier(side.runs[0].name.removesuffix('.py'))}.py")
        fixture = test.with_suffix(".jsonl")
        folder = Path.cwd() if command else Path(history.header.cwd)
        if not folder.is_dir():
            raise BadInput(f"{file} was recorded in {folder}, which is not here; name the command to run, after --")
        text = pytest_file.test_source(test, fixture, command or history.header.argv, folder, ignore)
        workers = {} if is_one_run else worker_files(source, history.header, fixture)
        _write({test: [text.encode()], fixture: list(recording), **workers}, source, force)
    else:
        workers = {} if is_one_run else worker_files(source, history.header, output)
        _write({output: list(recording), **workers}, source, force)


def _would_be_pruned(path: Path) -> bool:
    real = path.resolve()
    return real.parent == (home() / "recordings").resolve() and AUTOMATIC_NAME.fullmatch(real.name) is not None


def _write(files: dict[Path | None, Iterable[bytes]], source: Path, force: bool) -> None:
    """None is the standard output."""
    if same := [path for path in files if path and path.exists() and path.samefile(source)]:
        raise BadInput(f"{same[0]} is the recording that is being exported; name another file with -o")
    if automatic := [path for path in files if path and _would_be_pruned(path)]:
        raise BadInput(f"{automatic[0]} is named like an automatic recording, so the disk cap could remove it")
    if existing := [str(path) for path in files if path and path.exists() and not force]:
        raise BadInput(f"{' and '.join(existing)}: already there. Pass --force to replace")
    for path, lines in files.items():
        if path is None:
            sys.stdout.buffer.writelines(lines)
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"".join(lines))
        except OSError as error:
            raise BadInput(f"cannot write {path}: {error.strerror}") from None
        print_line(styled(f"wrote {path}"), stderr=True)
