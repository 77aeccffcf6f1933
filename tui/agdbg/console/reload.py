"""Giving the program the code that has been saved since it started."""

import os

from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import Reply, allows, command, is_live
from agdbg.text.safe import styled
from agent_hook.protocol.commands import ListChangedSources, Reload

_MOST_NAMED = 3


def file_names(paths: list[str]) -> str:
    more = f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else ""
    return ", ".join(map(os.path.basename, paths[:_MOST_NAMED])) + more


def has_changed_source(debugger: Debugger) -> bool:
    return is_live(debugger) and bool(debugger.source.status.changed_sources)


@command("change", "reload", key="U", applies=has_changed_source, needs=Need.STATUS)
async def reload(debugger: Debugger, text: str) -> Reply:
    """Give the program's changed functions and constants what has been saved."""
    outcome = (await debugger.source.request(Reload(debugger.hold.id if debugger.hold else None))).data
    lines = [styled(each) for each in outcome["changed"]]
    lines += [
        styled((f"{name} is running, and has its old code until it is called again", "yellow"))
        for name in outcome["running"]
    ]
    lines += [styled((f"not reloaded: {each}", "yellow")) for each in outcome["left_out"]]
    lines += [styled((each, "yellow")) for each in outcome["warnings"]]
    if names := ", ".join(outcome["constants"]):
        lines.append(styled(f"an agent or a conversation that was already made with {names} keeps the old value"))
    if outcome["left_out"] or outcome["constants"]:
        lines.append(styled("`fork SEQ` starts the new program, and replays this run as far as that call"))
    if outcome["changed"] and allows("retry")(debugger):
        lines.append(styled(("`retry` runs the held call again, with the arguments that it has", "dim")))
    return Reply(lines or [styled("the program already runs what is saved")], outcome)


async def agrees_to_old_code(debugger: Debugger, word: str = "retry") -> bool:
    """Before a call or a run begins. It asks only if a file was saved and not reloaded."""
    if debugger.source.status.changed_sources is None:
        return True
    # The status may be half a second behind a save.
    changed = (await debugger.source.request(ListChangedSources())).data
    return not changed or await debugger.frontend.confirm(
        f"{file_names(changed)} changed on disk, and `{word}` would run the old code; `reload` brings in the new."
    )
