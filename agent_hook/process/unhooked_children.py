"""Says so when a program that has breakpoints starts a Python which the hook will not be in."""

import functools
import os
import sys
from typing import Any

from agent_hook import shield
from agent_hook.control.machine import Control
from agent_hook.protocol.python_flags import finds_the_hook, is_python, words_of


@functools.cache
def watch(control: Control) -> None:
    """An audit hook costs a little at every call and cannot be removed, so there is none until something is armed."""

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen" and control.is_armed_by_user:
            _check(args[1], args[3])

    sys.addaudithook(audit)


@shield.fails_open
def _check(command: Any, environment: Any) -> None:
    words = words_of(command) if isinstance(command, str) else list(map(os.fsdecode, command))
    if is_python(words[0]) and not finds_the_hook(words, os.environ if environment is None else environment):
        script = next((os.path.basename(word) for word in words[1:] if word.endswith(".py")), "a child Python")
        line = f"no breakpoint can hold in {script}: its flags or its `env=` leave agdbg out. Pass it os.environ."
        if shield.record(line):
            shield.say(line)
