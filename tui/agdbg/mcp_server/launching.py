"""Starts a program from the arguments of `agdbg run`, with none of the server's standard streams."""

import contextlib
import io
import os
import sys

import click

from agdbg.cli.run import prepare_run, run
from agdbg.errors import BadInput
from agdbg.launch.exec_program import kept_command
from agdbg.launch.folder import Launch
from agent_hook.errors import Refused

HOW_TO_AGREE = "Nothing was done. If the user agrees, call again with yes=true."


def run_options() -> str:
    options = (each for each in run.params if isinstance(each, click.Option) and each.name != "no_ui")
    return "\n".join(f"{' '.join(filter(None, [each.opts[0], each.metavar]))}: {each.help}" for each in options)


def launch_program(arguments: list[str], folder: str | None, *, agrees: bool) -> tuple[Launch, list[str], bool]:
    """Returns the launch, what `agdbg run` has to say before it starts, and whether it only verifies a replay."""
    said = io.StringIO()

    def confirm() -> None:
        if not agrees:
            raise Refused(said.getvalue() + HOW_TO_AGREE)

    if folder is not None and not os.path.isdir(folder):
        raise BadInput(f"there is no folder {folder}")
    # Nothing here awaits, so no other call sees the changed folder or streams.
    with contextlib.chdir(folder or "."), contextlib.redirect_stderr(said):
        try:
            context = run.make_context("run", list(arguments), help_option_names=[])
            if verifies := context.params["verify"]:  # That has no holds, and is judged by the command itself.
                launch, environment = Launch.create([], paused=False), dict(os.environ)
                command = [sys.executable, "-P", "-m", "agdbg", "run", *arguments]
                launch.leave_report_to_program()
            else:
                made, command, environment, _, _ = prepare_run(context, confirm, needs_terminal=False)
                launch = Launch(made)
        except click.ClickException as error:
            raise BadInput(error.format_message()) from None
        launch.start_keeper(kept_command(launch.folder, command), environment, ends_with_debugger=True)
    return launch, said.getvalue().splitlines(), verifies
