"""Opens the held code in the user's own editor."""

import os
import shutil
import subprocess
from typing import Any

from textual.app import App, SuspendNotSupported

from agdbg.console.debugger import Debugger
from agdbg.launch.system import system
from agdbg.sources.live import LiveProcess
from agent_hook.errors import Refused

_TAKE_A_LINE = ("vi", "vim", "nvim", "nano", "pico", "emacs", "emacsclient", "micro", "kak", "joe")


def has_a_place(debugger: Debugger) -> bool:
    hold = debugger.hold
    return hold is not None and hold.kind == "hold" and bool(hold.where) and isinstance(debugger.current, LiveProcess)


def open_in_editor(app: App[Any], debugger: Debugger, place: str | None = None) -> None:
    """`place` is `FILE:LINE`, by default the hold's."""
    file, _, line = (place or debugger.require_hold().where or "").rpartition(":")
    if not has_a_place(debugger) or not os.path.isfile(file):
        raise Refused("this hold is at no file on this machine")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    editor = editor or next(filter(shutil.which, system.EDITORS), None)
    if editor is None:
        raise Refused(f"set $EDITOR, or open {file} yourself")
    if os.path.basename(editor.split()[0]) in _TAKE_A_LINE:
        editor += f" +{int(line)}"
    try:
        with app.suspend():
            code = subprocess.call(f"{editor} {system.command_line([os.path.abspath(file)])}", shell=True)
    except SuspendNotSupported:
        raise Refused(f"this terminal cannot be lent to an editor; open {file} yourself") from None
    if code:
        raise Refused(f"{editor} ended with code {code}")
