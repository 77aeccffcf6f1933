"""The options that `run --replay`, `diff` and `export --pytest` share."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from agent_hook.errors import Refused
from agent_hook.storage.replay_settings import check_addresses, check_ignored, check_masks

Command = TypeVar("Command", bound=Callable[..., Any])


def ignore_option(summary: str) -> Callable[[Command], Command]:
    return _checked_option("--ignore", "PATH", check_ignored, summary)


def mask_option(summary: str) -> Callable[[Command], Command]:
    return _checked_option("--mask", "REGEX", check_masks, summary)


def allow_option(summary: str) -> Callable[[Command], Command]:
    return _checked_option("--allow", "HOST[:PORT]", check_addresses, summary)


def _checked_option(
    name: str, metavar: str, check: Callable[[Iterable[str]], None], summary: str
) -> Callable[[Command], Command]:
    def checked(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
        try:
            check(values)
        except Refused as refusal:
            raise click.UsageError(f"{name} {refusal}") from None
        return values

    return click.option(name, multiple=True, callback=checked, metavar=metavar, help=summary)
