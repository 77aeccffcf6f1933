"""The `agdbg` command."""

import errno
import gc
import importlib
import os
import sys
from collections import UserDict
from typing import Any

import click
from click.shell_completion import CompletionItem

from agdbg.errors import BadInput
from agent_hook.errors import Refused

# Each command's place in `agdbg.cli` and its summary, so that listing the commands imports none of them.
_SECTIONS = {
    "Debug a live agent": {
        "demo": ("screen:demo", "Try it on a bundled agent, with no key or network."),
        "run": ("run:run", "Start a program under the debugger, or replay a recording."),
        "attach": ("screen:attach", "Open the debugger on an agent that is already running."),
        "ps": ("ps:ps", "List the live agents, and their recordings."),
        "exec": ("exec_:exec_", "Run console commands from a script, without the screen."),
        "listen": ("listen:listen", "Record an XState program that is started elsewhere."),
    },
    "Look at a run": {
        "open": ("screen:open_", "Open the debugger on a recording or another tool's trace."),
        "log": ("log:log", "Print a trace to read, grep or paste."),
        "check": ("check:check", "Report loops, stalls, bad arguments and other findings."),
        "diff": ("diff:diff", "Show where two runs differ."),
        "lint": ("lint:lint", "Check a graph for dead ends and unreachable states."),
        "export": ("export:export", "Keep a run as a file, a test or a diagram."),
    },
    "Set up": {
        "mcp": ("mcp:mcp", "Serve the debugger to a coding agent, over MCP."),
        "skill": ("skill:skill", "Print a SKILL.md for a coding agent that has only a shell."),
        "completion": ("completion:completion", "Print the completion script for bash, zsh or fish."),
    },
}
_LISTED = {name: entry for section in _SECTIONS.values() for name, entry in section.items()}
_CLOSED_PIPE_CODE = 141


def _is_closed_pipe_of_windows(error: OSError) -> bool:
    return sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None


class _LazyCommands(UserDict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        module, _, command = self.data[name].partition(":")
        return getattr(importlib.import_module(f"agdbg.cli.{module}"), command)


class _Group(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _LISTED))
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [CompletionItem(name, help=text) for name, (_, text) in _LISTED.items() if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except OSError as error:  # As after `| head`. click would exit with 1, which here means a finding.
            if not (isinstance(error, BrokenPipeError) or _is_closed_pipe_of_windows(error)):
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_CLOSED_PIPE_CODE)


@click.group(
    cls=_Group,
    commands=_LazyCommands({name: place for name, (place, _) in _LISTED.items()}, relay="relay:relay"),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="`agdbg COMMAND --help` has the options and more examples.",
)
@click.version_option(package_name="agdbg", message="agdbg %(version)s")
def cli() -> None:
    """A terminal debugger for live LLM-agent runs.

    \b
    Examples:
      agdbg demo                               try it
      agdbg run --break 'tool refund' app.py   stop your agent before a tool
      agdbg check last                         see what went wrong in that run
      agdbg export last --pytest               keep it as a test
    """


def tune_collector() -> None:
    """A history only grows, and a full collection of a long one stalls the screen."""
    gc.set_threshold(50_000, 10, 100)


def main() -> None:
    tune_collector()
    if sys.platform == "win32":  # Python would use the code page for a pipe or a file.
        for stream in filter(None, (sys.stdin, sys.stdout, sys.stderr)):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        cli(prog_name="agdbg", windows_expand_args=False)  # It would take the `*` of a breakpoint for files.
    except (BadInput, Refused) as error:
        from agdbg.cli.output import print_error

        print_error(error)
        sys.exit(2 if isinstance(error, BadInput) else 1)
