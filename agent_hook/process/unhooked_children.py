"""Holds a program that has breakpoints before it starts a Python which the hook will not be in.

Most such children are helpers, and only the user can know. So each line of the program holds once, and its later
children are only named, up to a few.
"""

import functools
import itertools
import os
import re
import sys
import traceback
from collections.abc import Mapping
from typing import Any

from agent_hook import shield
from agent_hook.capture.locations import calling_line
from agent_hook.control.machine import Control
from agent_hook.process.adapter_loading import is_left_out
from agent_hook.protocol.python_flags import finds_the_hook, is_python, words_of

_STARTING = frozenset({"subprocess.Popen", "os.posix_spawn", "os.exec"})
_BEFORE_A_COMMAND = re.compile(r"(.*[\\/])?((ba|z)?sh|cmd\.exe|env|exec|nohup|uv|poetry|run)|-c|/c|\w+=.*")
_RUN_NO_AGENT = frozenset({"pip", "venv", "ensurepip", "compileall", "py_compile"})
_MOST_NAMED = 3
"""A tool may give each script a new name, and a process tells only so many problems in all."""
_children_by_line: dict[str | None, set[str]] = {}


@functools.cache
def watch(control: Control) -> None:
    """An audit hook costs a little at every call and cannot be removed, so there is none until something is armed."""

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in _STARTING and control.user_breakpoints:
            _check(args[1], args[-1])

    sys.addaudithook(audit)


@shield.shielded
def _check(command: Any, environment: Any) -> None:
    pairs = (os.environ if environment is None else environment).items()
    given = {os.fsdecode(name): os.fsdecode(each) if isinstance(each, bytes) else each for name, each in pairs}
    if (child := _unhooked_python(command, given)) is None:
        return
    problem = f"no breakpoint can hold in {child}: its flags or its `env=` leave agdbg out"
    if _is_a_server_of_tools():
        shield.tell(problem)
        return
    named = _children_by_line.setdefault(calling_line(), set())
    if len(named) >= _MOST_NAMED:
        return
    is_answered = bool(named)
    named.add(child)
    if is_answered or is_left_out("children"):
        shield.tell(problem)
    else:
        raise shield.PastBreakpoints(
            f"{problem}. Pass it os.environ, or if it runs no agent, `continue` or set AGDBG_WITHOUT=children"
        )


def _unhooked_python(command: Any, environment: Mapping[str, str]) -> str | None:
    """What to call it."""
    words = words_of(command) if isinstance(command, str) else list(map(os.fsdecode, command))
    if len(words) > 2 and words[1] in ("-c", "/c") and not is_python(words[0]):
        words[2:3] = words_of(words[2])
    words = list(itertools.dropwhile(_BEFORE_A_COMMAND.fullmatch, words))
    if (
        not words
        or not is_python(words[0])
        or words[1:] in (["-V"], ["--version"])
        or finds_the_hook(words, environment)
    ):
        return None
    module = next((name for flag, name in itertools.pairwise(words) if flag == "-m"), None)
    script = next((os.path.basename(word) for word in words[1:] if word.endswith(".py")), None)
    return None if module in _RUN_NO_AGENT else module or script or "a child Python"


def _is_a_server_of_tools() -> bool:
    """An MCP client starts its servers with few variables, and their tools are held at the client."""
    return any(str(frame.f_globals.get("__name__")).startswith("mcp.") for frame, _ in traceback.walk_stack(None))
