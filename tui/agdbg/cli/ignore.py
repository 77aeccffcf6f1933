"""The `--ignore` option of `run`, `diff` and `export`."""

import click

from agent_hook.errors import Refused
from agent_hook.replay.settings import check_ignored


def checked_paths(context: click.Context, option: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
    try:
        check_ignored(paths)
    except Refused as refusal:
        raise click.UsageError(f"--ignore {refusal}") from None
    return paths
