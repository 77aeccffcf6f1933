"""What to press next in a demo."""

from agdbg.console.debugger import Debugger
from agdbg.ui.keys import Keymap
from agent_hook.protocol.events import Hold
from agent_hook.protocol.paths import lookup


def hint(debugger: Debugger, keymap: Keymap) -> str:
    hold, key = debugger.hold, keymap.label
    if debugger.cursor is not None:
        advice = f"This is the past: enter reads the call, {key('now')} returns to now."
    elif hold is None:
        advice = f"Watch it work, or press {key('pause')} to pause it."
    elif "NEXT_TICKET" in hold.accepts:
        advice = f"↑ looks back, {key('answer')} takes the next ticket. The second has a bug."
    elif at_the_bug := _way_past_the_bug(debugger, hold, keymap):
        return at_the_bug
    elif hold.kind == "idle":
        advice = f"Your turn: press {key('answer')} to answer, or type {key('console')}send {next(iter(hold.accepts))}"
    else:
        advice = f"Press {key('step')} to step, {key('edit')} to edit the call, {key('continue')} to continue."
    return f"Scripted model. {advice}"


def _way_past_the_bug(debugger: Debugger, hold: Hold, keymap: Keymap) -> str | None:
    key = keymap.label
    if hold.name != "find_order":
        return None
    if debugger.source.status.changed_sources:
        return f"Press {key('reload')} to reload what you saved."
    if hold.phase == "before":
        return f"Press {key('into')} to go into the tool, and see how it finds the total."
    if hold.subject == "line" and "discount" not in hold.values["locals"]:
        return f"Press {key('next')} for the next line, and watch the locals."
    if hold.subject == "line" and hold.values["locals"]["discount"] == hold.values["locals"].get("price"):
        return (
            f"10% off is all of it? {key('editor')} opens your editor. After a reload, {key('finish')} ends this call."
        )
    if lookup(hold.values, ("result", "total")) == 0:
        return f"The total is 0. Once the fix is reloaded, {key('retry')} runs the call again."
    return None
