"""What to press next in a demo."""

from agdbg.console.debugger import Debugger


def hint(debugger: Debugger) -> str:
    hold = debugger.hold
    if debugger.cursor is not None:
        advice = "Every pane shows this moment. Press enter to read the call in full, or . to return to now."
    elif hold is None:
        advice = "Watch it work, or press p to pause it."
    elif "NEXT_TICKET" in hold.accepts:
        advice = "Press ↑ to look back, b to break on a call, then a for the next ticket."
    elif hold.kind == "idle":
        advice = f"It waits for you: press a to answer, or type :send {next(iter(hold.accepts))}"
    else:
        advice = "Press s to step, e to edit the call, c to continue."
    return f"Demo with a scripted model. {advice}"
