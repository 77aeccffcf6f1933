"""`agdbg run`."""

import os
import signal

import click

from agdbg.cli.screen import require_terminal, show
from agdbg.errors import BadInput
from agdbg.launch.environment import command_for, environment_for
from agdbg.launch.folder import Launch


class _RunCommand(click.Command):
    """Finds where agdbg's options end, and keeps what click would drop: `--` and `-m` each start the program."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        position = 0
        while position < len(args) and args[position].startswith("-") and args[position] not in ("--", "-m"):
            position += 2 if args[position] == "--break" else 1
        form = {"--": "command", "-m": "module"}.get("".join(args[position : position + 1]), "script")
        ctx.obj = form, args[position + (form != "script") :]
        return super().parse_args(ctx, args[:position])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS] (SCRIPT | -m MODULE | -- COMMAND) [ARGS]..."]


@click.command(cls=_RunCommand)
@click.option("--pause", is_flag=True, help="Hold at the first stop point.")
@click.option("--break", "specs", multiple=True, metavar="SPEC", help="The words after `break`. Repeatable.")
@click.option("--no-ui", is_flag=True, help="Leave the terminal to the program; attach from another.")
@click.pass_obj
def run(program: tuple[str, list[str]], pause: bool, specs: tuple[str, ...], no_ui: bool) -> None:
    """Start a program with the hook on.

    \b
      agdbg run --break 'tool refund if args.amount > 500' app.py
      agdbg run --pause -m my_agent.cli --verbose
      agdbg run -- uv run uvicorn app:app --reload
    """
    form, words = program
    if not words:
        raise click.UsageError("name a script, `-m MODULE` or `-- COMMAND`")
    command, must_listen = command_for(form, words), pause or bool(specs)
    launch = Launch.create([*specs] if no_ui else [*specs, "interrupt"], paused=pause)
    environment = environment_for(launch.folder, must_listen=must_listen)
    if no_ui:
        # Becoming the program leaves its signals, terminal and exit code exactly as they would be.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        try:
            os.execvpe(command[0], command, environment)
        except OSError as error:
            raise BadInput(f"cannot start {command[0]}: {error.strerror}") from None
    require_terminal("add --no-ui")
    launch.start_keeper(command, environment, ends_with_debugger=False)
    show(launch=launch)
