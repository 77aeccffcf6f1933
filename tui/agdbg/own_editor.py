"""The editor that `$VISUAL` or `$EDITOR` names."""

import click

from agent_hook.errors import Refused


def edit_in_own_editor(text: str, extension: str) -> str:
    try:
        edited = click.edit(text, extension=extension, require_save=False) or ""
    except (click.ClickException, UnicodeError) as error:
        raise Refused(f"nothing was changed: {error}") from None
    # Most editors end a file with a line break, which the user did not type.
    return edited if text.endswith("\n") else edited.removesuffix("\n")
