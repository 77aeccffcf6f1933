"""Turns this process into the program. The keeper runs it as a module, for a program that needs a listener."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from agdbg.errors import BadInput
from agdbg.launch.environment import runs_python
from agdbg.launch.last_word import report_at_end
from agent_hook.shield import say


def exec_program(folder: Path, command: list[str], environment: dict[str, str], *, has_keeper: bool) -> NoReturn:
    """That leaves the program's signals, terminal and exit code exactly as they would be."""
    if sys.platform == "win32":
        from agdbg.launch.windows import run_to_its_end

        run_to_its_end(folder, command, environment)
    if not has_keeper:
        report_at_end(folder)
    if not runs_python(command):
        from agdbg.launch.folder import Launch
        from agdbg.xstate.beside import start_listener

        environment = start_listener(Launch(folder), command, environment)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        raise BadInput(f"cannot start {command[0]}: {error.strerror}") from None


def kept_command(folder: Path, command: list[str]) -> list[str]:
    """What the keeper starts, and starts again. `-E` keeps the hook out of this step."""
    if runs_python(command) or sys.platform == "win32":
        return command
    return [sys.executable, "-E", "-P", "-m", "agdbg.launch.exec_program", str(folder), *command]


if __name__ == "__main__":
    try:
        exec_program(Path(sys.argv[1]), sys.argv[2:], dict(os.environ), has_keeper=True)
    except BadInput as problem:
        say(str(problem))
        sys.exit(2)
