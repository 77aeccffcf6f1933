"""What to press next in a demo."""

from agdbg.console.debugger import Debugger


def hint(debugger: Debugger) -> str:
    hold = debugger.hold
    if debugger.cursor is not None:
        advice = "This is the past: enter reads the call, . returns to now."
    elif hold is None:
        advice = "Watch it work, or press p to pause it."
    elif "NEXT_TICKET" in hold.accepts:
        advice = "Press ↑ to look back, b to break, a for the next ticket."
    elif hold.kind == "idle":
        advice = f"Your turn: press a to answer, or type :send {next(iter(hold.accepts))}"
    else:
        advice = "Press s to step, e to edit the call, c to continue."
    return f"Scripted model. {advice}"
