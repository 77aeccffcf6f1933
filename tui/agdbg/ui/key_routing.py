"""Each key is dealt with here, in order, before the next is read.

Left to bubble up through the focused widget, the letters of `:set args.amount 9` typed in one burst would fire as keys
and release the call.
"""

from typing import TYPE_CHECKING

from textual import events

from agdbg.ui.keys import BY_CHARACTER
from agent_hook.errors import Refused

if TYPE_CHECKING:
    from agdbg.ui.app import DebuggerApp


async def take_key(app: "DebuggerApp", event: events.Key) -> bool:
    if event.key in ("ctrl+p", "ctrl+q"):
        return False
    try:
        if app.screen.focused is app.arrangement.console.prompt:
            await _type(app, event)
        elif event.character in BY_CHARACTER:
            await app.run_action(BY_CHARACTER[event.character].action)
        elif event.key in ("escape", "ctrl+c"):
            await app.run_action("step_back" if event.key == "escape" else "leave")
        elif event.key in ("tab", "shift+tab"):
            _focus_next(app, 1 if event.key == "tab" else -1)
        elif active := app.screen.active_bindings.get(event.key):
            await app.run_action(active.binding.action, active.node)
    except Refused as refusal:
        app.say(f"✗ {refusal}", "red")
    return True


async def _type(app: "DebuggerApp", event: events.Key) -> None:
    console, launch = app.arrangement.console, app.debugger.launch
    prompt, to_program = console.prompt, console.shows_output
    if event.key == "escape" or (event.key == "ctrl+c" and not to_program and not prompt.value):
        prompt.set_line("")
        app.arrangement.focus(app.arrangement.last_focused)
        console.show_output(False)
    elif event.key in ("pageup", "pagedown"):
        console.view.action_page(-1 if event.key == "pageup" else 1)
    elif to_program and launch is not None and event.key in ("enter", "ctrl+c", "ctrl+d"):
        order = {"enter": "input", "ctrl+c": "interrupt", "ctrl+d": "eof"}[event.key]
        line = prompt.take_line(remember=False)
        console.add_output(line if order == "input" else "")
        launch.order(order, line)
    elif event.key in ("enter", "ctrl+c"):
        if (line := prompt.take_line(remember=event.key == "enter").strip()) and event.key == "enter":
            app.commands.submit(line, prompt.begun)
    elif not prompt.value and not to_program and event.character in (":", "/", "?"):
        await app.run_action(BY_CHARACTER[event.character].action)
    else:
        await prompt.take_key(event)


def _focus_next(app: "DebuggerApp", direction: int) -> None:
    arrangement, calls = app.arrangement, app.arrangement.calls
    if app.screen.focused is calls.calls and direction > 0:
        app.screen.set_focus(calls.details)
    else:
        upper = arrangement.panes[:-1]
        arrangement.focus(upper[(upper.index(arrangement.last_focused) + direction) % len(upper)])
