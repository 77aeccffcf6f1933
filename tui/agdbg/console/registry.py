"""The one list of commands, behind the console, the keys, the palette, `help` and `exec`."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from rich.text import Text

from agdbg.console.debugger import Debugger, Need
from agdbg.text.safe import styled, styled_lines
from agent_hook.capture.redact import is_secret_name, redact
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack
from agent_hook.protocol.paths import suggest
from agent_hook.protocol.values import Json

GROUPS = ("move", "break", "change", "answer", "look")


@dataclass
class Reply:
    lines: list[Text] = field(default_factory=list)
    data: Json = None
    """The same for a program, under `exec --json`."""

    @classmethod
    def of(cls, message: str, data: Json = None) -> "Reply":
        return cls(styled_lines(message), data)

    @classmethod
    def of_ack(cls, ack: Ack, *more: Text) -> "Reply":
        warning = [styled((f"warning: {ack.warning}", "yellow"))] if ack.warning else []
        return cls([styled(ack.message, *more), *warning], ack.data)


Handler: TypeAlias = Callable[[Debugger, str], Awaitable[Reply]]
Completer: TypeAlias = Callable[[Debugger, list[str], str], Iterable[str]]
"""Given the finished words after the command's name, and the word being typed."""
Needs: TypeAlias = Need | Callable[[Debugger, str], Need]
"""A function is given the command's text, once the status is known."""


@dataclass(frozen=True)
class Command:
    name: str
    group: str
    usage: str
    summary: str
    run: Handler
    alias: str | None = None
    key: str | None = None
    applies: Callable[[Debugger], object] = lambda debugger: True
    """Whether the footer and the palette offer it now."""
    complete: Completer = lambda debugger, words, typing: ()
    asks: bool = False
    """Whether it may open a dialog, which the keys typed after it are then meant for."""
    needs: Needs = Need.FINDINGS
    """What it waits for. By default that is everything, which is slow after a late attach but never wrong."""


COMMANDS: dict[str, Command] = {}


def command(
    group: str,
    usage: str,
    *,
    alias: str | None = None,
    key: str | None = None,
    applies: Callable[[Debugger], object] = Command.applies,
    complete: Completer = Command.complete,
    asks: bool = False,
    needs: Needs = Need.FINDINGS,
) -> Callable[[Handler], Handler]:
    """Registers a handler under the first word of `usage`. Its docstring is its help."""

    def register(run: Handler) -> Handler:
        name, summary = usage.split()[0], " ".join((run.__doc__ or "").split())
        COMMANDS[name] = Command(name, group, usage, summary, run, alias, key, applies, complete, asks, needs)
        return run

    return register


def allows(*words: str) -> Callable[[Debugger], bool]:
    return lambda debugger: debugger.hold is not None and any(word in debugger.hold.allows for word in words)


def is_live(debugger: Debugger) -> bool:
    return debugger.current is not None and debugger.current.is_live


def lookup_command(word: str) -> Command:
    for each in COMMANDS.values():
        if word.lower() in (each.name, each.alias):
            return each
    raise Refused(f"unknown command {word}{suggest(word, COMMANDS) or '; `help` lists them'}")


async def prepare(debugger: Debugger, line: str) -> Command:
    """Checks the line's form, and waits for what its command needs."""
    word, rest = split_word(line)
    found = lookup_command(word)
    if rest and " " not in found.usage:
        raise Refused(f"{found.name} takes no arguments")
    if not rest and " " in found.usage and found.usage.split()[1][0] != "[":
        raise Refused(f"usage: {found.usage}")
    await debugger.wait_for(Need.STATUS)
    need = found.needs if isinstance(found.needs, Need) else found.needs(debugger, rest)
    await debugger.wait_for(need)
    if (
        need > Need.STATUS
        and (source := debugger.current)
        and source.condition == "reconnecting"
        and not source.was_live
    ):
        raise Refused(
            f"{source.name} (pid {source.pid}) does not answer, and its history is not all here; is it suspended?"
        )
    return found


async def execute(debugger: Debugger, line: str) -> Reply:
    found = await prepare(debugger, line)
    try:
        return await found.run(debugger, split_word(line)[1])
    finally:
        debugger.revision += 1


def split_word(text: str) -> tuple[str, str]:
    word, *rest = text.split(maxsplit=1) or [""]
    return word, "".join(rest).strip()


def is_free_of_secrets(line: str) -> bool:
    words = line.split()
    sets_secret = len(words) > 2 and words[0] == "set" and is_secret_name(words[1].rpartition(".")[2])
    return not sets_secret and redact(line) == line


def whole_number(word: str, what: str) -> int:
    if not word.isdecimal() or len(word) > 18:
        raise Refused(f"{what} is a number, not {word!r}")
    return int(word)


def completions(debugger: Debugger, line: str) -> list[str]:
    """What the last word of `line` could become."""
    *words, typing = line.lstrip().split(" ")
    try:
        options = lookup_command(words[0]).complete(debugger, words[1:], typing) if words else sorted(COMMANDS)
        return [option for option in dict.fromkeys(options) if option.lower().startswith(typing.lower())]
    except Refused:
        return []
