"""`agdbg run`."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from agdbg.cli import completion
from agdbg.cli.output import print_error, require_terminal
from agdbg.cli.replay_options import allow_option, ignore_option, mask_option
from agdbg.errors import BadInput
from agdbg.launch.checkpoints import checkpoints_environment
from agdbg.launch.environment import command_for, environment_for, runs_javascript
from agdbg.launch.exec_program import exec_program, kept_command
from agdbg.launch.new_folder import create_folder
from agent_hook.protocol.starting import imported_by
from agent_hook.storage.first_start import write_first_start

if TYPE_CHECKING:
    from agent_hook.replay.recording import Recording
    from agent_hook.storage.replay_settings import Settings


class _RunCommand(click.Command):
    """Finds where agdbg's options end, and keeps what click would drop: `--` and `-m` each start the program."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        position = 0
        with_values = {name for each in self.params if not getattr(each, "is_flag", False) for name in each.opts}
        while position < len(args) and args[position].startswith("-") and args[position] not in ("--", "-m"):
            position += 2 if args[position] in with_values else 1
        form = {"--": "command", "-m": "module"}.get("".join(args[position : position + 1]), "script")
        ctx.obj = form, args[position + (form != "script") :]
        return super().parse_args(ctx, args[:position])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        options = super().shell_complete(ctx, incomplete) if ctx.obj == ("script", []) else []
        return options or [CompletionItem(incomplete, type="file")]

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS] (SCRIPT | FILE.py:OBJECT | -m MODULE | -- COMMAND) [ARGS]..."]


def _check_tools(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    for value in values:
        if not re.fullmatch(r"[^=\s]+=[\w.-]+:[\w.]+", value):
            raise click.UsageError(f"--tool {value}: write it as NAME=MODULE:FUNCTION, such as refund=shop:pay_back")
    return values


def _named_tools(given: tuple[str, ...], recorded: list[str]) -> str:
    """A replay takes those of its recording, unless the same names are given anew."""
    names = {each.partition("=")[0] for each in given}
    return "\n".join([*(each for each in recorded if each.partition("=")[0] not in names), *given])


@click.command(cls=_RunCommand)
@click.option("--pause", is_flag=True, help="Hold at the first stop point.")
@click.option(
    "--break",
    "specs",
    multiple=True,
    metavar="SPEC",
    help="Hold here: `tool NAME`, `model`, `state NAME`, `error`, each with an optional `if EXPR`, and "
    "`then COMMANDS` to run there. Repeatable.",
)
@click.option(
    "--tool",
    "tools",
    multiple=True,
    callback=_check_tools,
    metavar="NAME=MODULE:FUNCTION",
    help="The function behind a tool that agdbg does not find by itself. Repeatable.",
)
@click.option(
    "--checkpoints", metavar="PATH|URL", help="For a LangGraph graph: its threads' SQLite file or Postgres URL."
)
@click.option("--no-ui", is_flag=True, help="Leave the terminal to the program; attach from another.")
@click.option(
    "--replay",
    metavar="FILE",
    shell_complete=completion.files,
    help="Answer model calls, tools and waits from this recording, or from `last`.",
)
@click.option("--verify", is_flag=True, help="With --replay: no screen; exit with 1 at the first divergence.")
@click.option("--live", "live_tools", multiple=True, metavar="TOOL", help="With --replay: really run this tool.")
@click.option("--live-model", is_flag=True, help="With --replay: ask the real model, and answer only the tools.")
@click.option("--live-from", type=int, metavar="SEQ", help="With --replay: hold at this call, then go on live.")
@allow_option("With --replay: let the program connect here. Repeatable.")
@ignore_option("With --replay: a path such as args.now that may differ.")
@mask_option("With --replay: text that may differ wherever it lands, such as a date.")
def run(pause: bool, no_ui: bool, verify: bool, **others: Any) -> None:
    """Start a program under the debugger, or replay a recording against it.

    agdbg's options come first. Whatever follows the program is its own.

    \b
    Examples:
      agdbg run --break 'tool refund if args.amount > 500' app.py
      agdbg run --pause -m my_agent.cli --verbose
      agdbg run --checkpoints shop.db app.py:graph
      agdbg run --replay last --verify app.py
      agdbg run -- uv run uvicorn app:app --reload
      agdbg run -- node agent.js
    """
    context, has_screen = click.get_current_context(), not (no_ui or verify)

    def confirm() -> None:
        if has_screen and sys.stdin.isatty():  # The screen would hide at once what was said of the replay.
            click.confirm("Start?", abort=True, err=True)

    folder, command, environment, settings, recording = prepare_run(context, confirm, needs_terminal=has_screen)
    if no_ui and not verify:
        write_first_start(folder, paused=pause)
        exec_program(folder, command, environment, has_keeper=False)
    from agdbg.launch.folder import Launch

    launch = Launch(folder)
    if recording is not None and settings is not None and verify:
        from agdbg.launch import replay

        code, verdict = replay.verify(
            launch, settings, recording, command, replay.placeholder_keys(settings) | environment
        )
        if verdict is not None:
            print_error(verdict)
        sys.exit(code)
    launch.start_keeper(kept_command(folder, command), environment, ends_with_debugger=False)
    from agdbg.cli.screen import show

    show(launch=launch)


def prepare_run(
    context: click.Context, confirm: Callable[[], object], *, needs_terminal: bool
) -> "tuple[Path, list[str], dict[str, str], Settings | None, Recording | None]":
    """All of `run` but the start. `confirm` raises unless the user agrees that tools run again."""
    how = dict(context.params)
    pause, specs, tools, replay, checkpoints = map(how.pop, ("pause", "specs", "tools", "replay", "checkpoints"))
    no_ui = how.pop("no_ui") or how["verify"]
    form, words = context.obj
    if not words:
        raise click.UsageError("name a script, `-m MODULE` or `-- COMMAND`")
    command, must_listen = command_for(form, words), pause or bool(specs) or replay is not None
    if must_listen and runs_javascript(command):
        option = "--pause" if pause else "--break" if specs else "--replay"
        raise BadInput(
            f"{option} cannot be honoured, so the program was not started: Stately's inspector cannot hold a "
            f"JavaScript program or answer its calls.\nIf {command[0]} only starts a Python agent, put `env` before it."
        )
    for_object = checkpoints_environment(checkpoints, command)
    settings, recording = None, None
    # What only a replay or the screen needs is imported there, so that the program does not wait for it.
    if replay is not None:
        from agdbg.cli.replay_plan import plan_replay

        settings, recording = plan_replay(replay, how, confirm)
    elif any(value not in (None, False, ()) for value in how.values()):
        raise click.UsageError(
            "--verify, --live, --live-model, --live-from, --allow, --ignore and --mask go with --replay FILE"
        )
    if needs_terminal:
        require_terminal("add --no-ui")
    if not (no_ui or replay or imported_by(command)):
        from agent_hook.control.breakpoints import DEFAULT_SPEC

        specs += (DEFAULT_SPEC,)
    folder = create_folder([*specs], paused=pause)
    if settings is not None:
        from agent_hook.storage.replay_settings import write_settings

        write_settings(folder, settings)
    environment = environment_for(folder, must_listen=must_listen) | for_object
    environment["AGDBG_TOOLS"] = _named_tools(
        tools, recording.header.named_tools if recording and recording.header else []
    )
    return folder, command, environment, settings, recording
