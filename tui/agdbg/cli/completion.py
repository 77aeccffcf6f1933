"""`agdbg completion`, and what the other commands' arguments complete to."""

import glob
import os

import click
from click.shell_completion import BashComplete, CompletionItem, FishComplete, ZshComplete

from agent_hook.protocol.printable import printable

_SHELLS = {each.name: each for each in (BashComplete, ZshComplete, FishComplete)}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
def completion(shell: str) -> None:
    """Print the script that makes Tab complete commands, options, live processes, recordings and finding codes.

    \b
    Examples:
      eval "$(agdbg completion bash)"   in ~/.bashrc
      eval "$(agdbg completion zsh)"    in ~/.zshrc, after compinit
      agdbg completion fish | source    in ~/.config/fish/config.fish
    """
    root = click.get_current_context().find_root().command
    click.echo(_SHELLS[shell](root, {}, "agdbg", "_AGDBG_COMPLETE").source())


def processes(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    return _matching(_live(), start)


def files(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    return _with_files(_matching(_recorded(), start), start)


def targets(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    return _with_files(_matching(_recorded() | _live(), start), start)


def _live() -> dict[str, str]:
    from agent_hook.storage.discovery import live_processes

    live = live_processes()
    return {each.name: f"pid {each.pid}" for each in live} | {str(each.pid): each.name for each in live}


def _recorded() -> dict[str, str]:
    from agdbg.sources.latest import LAST, recorded_names

    return {LAST: "the latest recording"} | dict.fromkeys(recorded_names(), "its latest recording")


def _matching(described: dict[str, str], start: str) -> list[CompletionItem]:
    # bash puts a word on the line unquoted, and a program chooses its own name.
    words = [word for word in described if word.startswith(start) and _needs_no_quotes(word)]
    return [CompletionItem(word, help=printable(described[word])) for word in words]


def _needs_no_quotes(word: str) -> bool:
    return all(character.isalnum() or character in "._-/" for character in word)


def _with_files(words: list[CompletionItem], start: str) -> list[CompletionItem]:
    """bash offers its own files only when it is given no word, so beside words they are listed here."""
    if not words:
        return [CompletionItem(start, type="file")]
    paths = {path + "/" * os.path.isdir(path) for path in glob.glob(f"{glob.escape(start)}*")}
    paths -= {word.value for word in words}
    return words + [CompletionItem(path) for path in sorted(paths) if _needs_no_quotes(path)]
