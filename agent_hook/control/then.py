"""The commands after a breakpoint's `then`: their grammar, and what several breakpoints at one stop point add up to."""

import itertools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from agent_hook.errors import Refused
from agent_hook.protocol.paths import format_path, split_path, suggest
from agent_hook.protocol.values import REDACTED, Json, Path

EDITS = ("set", "replace", "say")
OUTCOMES = ("return", "raise", "retry", "send", "abort")
"""Each of these decides how the held call goes on."""
WORDS = (*EDITS, *OUTCOMES, "continue")
_USAGE = {
    "set": "set PATH JSON",
    "replace": "replace PATH OLD NEW, with two JSON strings or two JSON lists",
    "say": "say TEXT",
    "return": "return JSON",
    "raise": "raise TEXT",
    "send": "send EVENT [JSON]",
}
_ROOTS = ("args", "result", "state", "locals")
_STRING = r'"(?:[^"\\]|\\.)*"'
_THEN = re.compile(rf"""{_STRING}|'(?:[^'\\]|\\.)*'|(?P<then>\sthen(?!\s+then\b)(?:\s+|$))""")
_SEMICOLON = re.compile(rf"{_STRING}|(?P<end>;|\Z)")


@dataclass(frozen=True)
class Then:
    word: str
    text: str = ""
    """What follows the word, or its path if it has one."""
    path: Path = ()
    breakpoint: int = 0

    def __str__(self) -> str:
        return " ".join(filter(None, [self.word, format_path(self.path), self.text]))

    def old_and_new(self) -> tuple[Json, Json]:
        """Of a `replace`."""
        try:
            old, end = json.JSONDecoder().raw_decode(self.text)
            new = json.loads(self.text[end:])
        except (ValueError, RecursionError):
            old = new = None
        if type(old) is not type(new) or not isinstance(old, str | list):
            raise Refused(f"usage: then {_USAGE['replace']}")
        return old, new


def split_then(spec: str) -> tuple[str, tuple[Then, ...]]:
    """Where the breakpoint is, and its commands."""
    then = next((each for each in _THEN.finditer(spec) if each["then"]), None)
    if then is None:
        return spec, ()
    rest = spec[then.end() :]
    ends = [each.start() for each in _SEMICOLON.finditer(rest) if each["end"] is not None]
    lines = [rest[start + 1 : end].strip() for start, end in zip([-1, *ends], ends, strict=False)]
    commands = tuple(_parse(line) for line in lines if line)
    if not commands:
        raise Refused(f"then takes commands, with ; between them: {', '.join(WORDS)}")
    for earlier, later in itertools.pairwise(commands):
        if earlier.word not in EDITS and later.word != "continue":
            raise Refused(f"`{earlier.word}` ends the hold, so `{later.word}` after it would never run")
    return spec[: then.start()], commands


def _parse(line: str) -> Then:
    word, *rest = line.split(maxsplit=1)
    word, text = "continue" if word == "c" else word.lower(), "".join(rest)
    if word not in WORDS:
        hint = suggest(word, WORDS) or ". Put text that has a ; in double quotes"
        raise Refused(f"then cannot run {word!r}; it runs {', '.join(WORDS)}{hint}")
    if text and word not in _USAGE:
        raise Refused(f"after then, {word} takes no arguments")
    path: Path = ()
    if text and word in ("set", "replace"):
        path, text = split_path(text)
        text = text.removeprefix("=").strip()
        if path[0] not in _ROOTS:
            raise Refused(f"the path must start with args, result or state, such as args.{format_path(path)}")
    if word in _USAGE and not text:
        raise Refused(f"usage: then {_USAGE[word]}")
    command = Then(word, _unquoted(text) if word in ("raise", "say") else text, path)
    if word == "replace":
        command.old_and_new()
    return command


def _unquoted(text: str) -> str:
    try:
        return str(json.loads(text)) if re.fullmatch(_STRING, text) else text
    except ValueError:
        return text


def refuse_credentials(commands: Sequence[Then]) -> None:
    from agent_hook.capture.walk import capture_named

    for command in commands:
        try:
            value = list(command.old_and_new()) if command.word == "replace" else json.loads(command.text)
        except (ValueError, RecursionError):
            value = command.text
        captured = capture_named(str(command.path[-1]) if command.path else command.word, value)
        if str(captured).count(REDACTED) > str(value).count(REDACTED):
            raise Refused(f"a breakpoint is stored as it is typed, so its `{command.word}` cannot hold a credential")


def combined(scripts: Sequence[Sequence[Then]], *, must_hold: bool) -> list[Then]:
    """Every edit, and then the first outcome. Without one, the call goes on only if all that fired here agree."""
    commands = [command for script in scripts for command in script]
    last = [command for command in commands if command.word in OUTCOMES][:1]
    if not last and not must_hold and all(script[-1].word == "continue" for script in scripts):
        last = commands[-1:]
    return [command for command in commands if command.word in EDITS] + last
