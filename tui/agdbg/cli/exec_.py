"""`agdbg exec`: console commands without a screen."""

import contextlib
import os
import sys
from collections.abc import Awaitable, Callable

import anyio
import anyio.to_thread
import click

from agdbg.cli import completion
from agdbg.cli.names import target_named
from agdbg.cli.reply_forms import AsData, AsJson, AsText
from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import COMMANDS, Command, Reply, execute, is_free_of_secrets, prepare
from agdbg.errors import BadInput
from agdbg.own_editor import edit_in_own_editor
from agdbg.sources.latest import LAST
from agdbg.sources.targets import NoProcess, Target, resolve_target
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Tell
from agent_hook.storage.replay_settings import split_run

_LOOK_AGAIN_SECONDS = 0.05
_TELLING_SECONDS = 1
_LONGEST_TOLD = 500
_WAIT_FOR_A_PROCESS = (["wait"], ["start"], ["threads"], ["load"])


class Terminal:
    """What stands in for the screen's dialogs."""

    is_screen = False
    how_to_agree = "Pass --yes to agree."

    def __init__(self, agrees: bool = False) -> None:
        self.agrees = agrees

    async def edit_json(self, title: str, text: str, apply: Callable[[str], Awaitable[object]]) -> bool:
        await apply(await self._edited(text, ".json") or text)
        return True

    async def edit_text(self, title: str, text: str, apply: Callable[[str], Awaitable[object]]) -> bool:
        await apply(await self._edited(text, ".md"))
        return True

    async def _edited(self, text: str, extension: str) -> str:
        from agdbg.launch.system import system

        if not (system.is_terminal(0) or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
            raise Refused("edit needs a terminal or $EDITOR; `set PATH JSON` needs neither")
        return await anyio.to_thread.run_sync(edit_in_own_editor, text, extension)

    async def choose_message(self, title: str, rows: object, start: int, problem: str) -> tuple[str, int] | None:
        raise Refused("that needs the screen")

    async def choose(self, title: str, question: str, options: list[tuple[str, str]]) -> int | None:
        raise Refused(f"name one of: {', '.join(f'{label} {detail}'.strip() for label, detail in options)}")

    async def confirm(self, question: str) -> bool:
        if not self.agrees:
            raise Refused(f"{question} {self.how_to_agree}")
        return True

    def show_side_by_side(self, left: object, right: object, pairs: object) -> None:
        raise Refused("that needs the screen")

    def copy(self, text: str) -> None:
        raise Refused("there is no clipboard without the screen; pipe `print` instead")


def _command_names(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    return [name for name in COMMANDS if name.startswith(start)]


@click.command("exec")
@click.argument("target", required=False, shell_complete=completion.targets)
@click.option(
    "-c",
    "--command",
    "commands",
    multiple=True,
    required=True,
    metavar="COMMAND",
    shell_complete=_command_names,
    help="A console command. Repeatable.",
)
@click.option(
    "--timeout", type=click.FloatRange(min=0, min_open=True), metavar="SECONDS", help="Give up after this long in all."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each command.")
@click.option("--yes", is_flag=True, help="Agree to what the screen would ask to confirm.")
@click.option("--as-data", is_flag=True, help="For a coding agent: bound the output, and mark the program's text.")
@click.option("--from-line", type=click.IntRange(min=1), metavar="N", help="With --as-data: read on from this line.")
def exec_(
    target: str | None,
    commands: tuple[str, ...],
    timeout: float | None,
    as_json: bool,
    yes: bool,
    as_data: bool,
    from_line: int | None,
) -> None:
    """Run console commands in order, stopping at the first refusal.

    TARGET is a pid, a live program's name, a ws:// address, a file or `last`; by default the one live process. Holds
    and breakpoints stay in place afterwards.

    \b
    Examples:
      agdbg exec -c wait -c 'send APPROVE'
      agdbg exec 4121 -c 'break tool refund' -c wait -c 'print args'
      agdbg exec last -c help                  list the console commands
    """
    if as_data and as_json:
        raise BadInput("--as-data does not go with --json")
    if from_line and not as_data:
        raise BadInput("--from-line goes with --as-data")
    form = AsData(len(commands), from_line or 1) if as_data else AsJson() if as_json else AsText()
    sys.exit(anyio.run(_run, target, commands, timeout, form, Debugger(Terminal(yes))))


async def find_target(target: str | None, *, patiently: bool) -> Target:
    while True:
        try:
            # A name means the live program: a script must not act on the recording of an earlier run.
            return target_named(target) if target and split_run(target)[0] == LAST else resolve_target(target)
        except NoProcess:
            if not patiently:
                raise
        await anyio.sleep(_LOOK_AGAIN_SECONDS)


async def load(debugger: Debugger, target: Target, need: Need = Need.HISTORY) -> None:
    """Waits until that much of the target is there, and picks its run."""
    await debugger.wait_for(need if target.run is None else max(need, Need.HISTORY))
    _check_is_readable(target)
    if target.run is not None:
        try:
            debugger.pin(target.source, target.source.history.find_run(target.run))
        except Refused as refusal:
            raise BadInput(str(refusal)) from None


def _check_is_readable(target: Target) -> None:
    if target.source.problem:
        raise BadInput(target.source.problem)


def changes_nothing(command: Command) -> bool:
    """`export` leaves the program alone, but writes files."""
    return (command.group == "look" and command.name != "export") or command.name in ("wait", "select")


async def run_line(debugger: Debugger, target: Target | None, line: str, client: str) -> Reply:
    """Runs one line for a client without a screen. Whoever is on a screen sees each that may change something."""
    command = await prepare(debugger, line)
    if target is not None:
        _check_is_readable(target)
    if (source := debugger.current) and source.condition == "reconnecting":
        raise Refused(f"{source.name} (pid {source.pid}) does not answer; is it suspended?")
    if changes_nothing(command):
        return await execute(debugger, line)
    await _tell(debugger, f"{client}> {_fit_to_show(command, line)}")
    try:
        return await execute(debugger, line)
    except Refused:
        await _tell(debugger, f"{client}: {command.name} was refused")
        raise


def _fit_to_show(command: Command, line: str) -> str:
    """What is typed into a program may be a password."""
    if command.name == "input" or not is_free_of_secrets(line):
        return f"{command.name} …"
    return line[:_LONGEST_TOLD] + "…" * (len(line) > _LONGEST_TOLD)


async def _tell(debugger: Debugger, text: str) -> None:
    # Another hook may refuse this, and a process that has ended has no screen to tell.
    with anyio.move_on_after(_TELLING_SECONDS), contextlib.suppress(Refused):
        await debugger.source.request(Tell(text))


async def _run(
    name: str | None, commands: tuple[str, ...], timeout: float | None, form: AsText, debugger: Debugger
) -> int:
    line = commands[0]
    try:
        with anyio.fail_after(timeout):
            # A script that has just started the program in the background waits for it to listen, too.
            patiently = timeout is not None and line.split()[:1] in _WAIT_FOR_A_PROCESS
            target = await find_target(name, patiently=patiently)
            debugger.add(target.source)
            debugger.scan()
            async with debugger.running():
                await load(debugger, target, Need.STATUS)
                for line in commands:
                    form.reply(line, await run_line(debugger, target, line, "exec"))
                    sys.stdout.flush()
    except (Refused, TimeoutError) as error:
        form.refusal(line, str(error) if isinstance(error, Refused) else f"timed out after {timeout:g} s, at `{line}`")
        return 1
    except BadInput as error:
        form.error(str(error))
        return 2
    return 0
