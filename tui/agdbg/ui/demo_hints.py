"""What to press next in a demo."""

from agdbg.console.debugger import Debugger
from agdbg.ui.keys import Keymap


def hint(debugger: Debugger, keymap: Keymap) -> str:
    hold, key = debugger.hold, keymap.label
    if debugger.cursor is not None:
        advice = f"This is the past: enter reads the call, {key('now')} returns to now."
    elif hold is None:
        advice = f"Watch it work, or press {key('pause')} to pause it."
    elif "NEXT_TICKET" in hold.accepts:
        advice = f"Press ↑ to look back, {key('break')} to break, {key('answer')} for the next ticket."
    elif hold.kind == "idle":
        advice = f"Your turn: press {key('answer')} to answer, or type {key('console')}send {next(iter(hold.accepts))}"
    else:
        advice = f"Press {key('step')} to step, {key('edit')} to edit the call, {key('continue')} to continue."
    return f"Scripted model. {advice}"
