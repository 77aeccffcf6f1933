"""The `--ignore` option of `run`, `diff` and `export`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from agent_hook.errors import Refused
from agent_hook.replay.settings import check_ignored

Command = TypeVar("Command", bound=Callable[..., Any])


def ignore_option(summary: str) -> Callable[[Command], Command]:
    return click.option("--ignore", multiple=True, callback=_checked_paths, metavar="PATH", help=summary)


def _checked_paths(context: click.Context, option: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
    try:
        check_ignored(paths)
    except Refused as refusal:
        raise click.UsageError(f"--ignore {refusal}") from None
    return paths
