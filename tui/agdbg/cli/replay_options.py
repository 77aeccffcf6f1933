"""The options that `run --replay`, `diff` and `export --pytest` share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from agent_hook.errors import Refused

Command = TypeVar("Command", bound=Callable[..., Any])


def ignore_option(summary: str) -> Callable[[Command], Command]:
    return _checked_option("--ignore", "PATH", summary)


def mask_option(summary: str) -> Callable[[Command], Command]:
    return _checked_option("--mask", "REGEX", summary)


def allow_option(summary: str) -> Callable[[Command], Command]:
    return _checked_option("--allow", "HOST[:PORT]", summary)


def _checked_option(name: str, metavar: str, summary: str) -> Callable[[Command], Command]:
    def checked(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
        if values:  # Any other `agdbg run` would wait for this import.
            from agent_hook.storage.replay_settings import check_addresses, check_ignored, check_masks

            try:
                {"--ignore": check_ignored, "--mask": check_masks, "--allow": check_addresses}[name](values)
            except Refused as refusal:
                raise click.UsageError(f"{name} {refusal}") from None
        return values

    return click.option(name, multiple=True, callback=checked, metavar=metavar, help=summary)
