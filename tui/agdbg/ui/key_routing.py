"""Each key is dealt with here, in order, before the next is read.

Left to bubble up through the focused widget, the letters of `:set args.amount 9` typed in one burst would fire as keys
and release the call.
"""

import re
from typing import TYPE_CHECKING

from textual import events

from agdbg.ui.dialogs import Dialog
from agent_hook.errors import Refused

if TYPE_CHECKING:
    from agdbg.ui.app import DebuggerApp

_ON_AN_EMPTY_LINE = ("console", "find", "help", "next-match", "previous-match")
_WHILE_TYPING = ("zoom", "menu", "help", "theme")


async def press_in_pane(app: "DebuggerApp", key: str) -> None:
    if len(key) > 1 and (active := app.screen.active_bindings.get(key)):  # Letters belong to the keymap.
        await app.run_action(active.binding.action, active.node)


async def take_input(app: "DebuggerApp", event: events.Key | events.Paste) -> bool:
    """False for what is left to Textual."""
    if not app.screen_stack:
        return False
    if isinstance(event, events.Key) and event.key == "ctrl+q":
        if isinstance(app.screen, Dialog):
            app.screen.dismiss(None)
        return False
    await app.commands.wait_for_dialog()
    screen, prompt = app.screen, app.arrangement.console.prompt
    if isinstance(screen, Dialog):
        await screen.is_ready.wait()
        if isinstance(event, events.Key):
            await screen.take_key(event)
        else:
            screen.take_text(event.text)
    elif isinstance(event, events.Key):
        await take_key(app, event)
    elif screen.focused is prompt:  # JSON is often pasted with its line breaks.
        prompt.take_text(re.sub(r"[\r\n]\s*", " ", event.text.rstrip("\r\n")))
    return True


async def take_key(app: "DebuggerApp", event: events.Key) -> None:
    key, console = app.keymap.find(event), app.arrangement.console
    try:
        if app.screen.focused is console.prompt:
            starts_line = not console.prompt.value and not console.shows_output
            if key is not None and key.name in (
                _ON_AN_EMPTY_LINE * starts_line if event.is_printable else _WHILE_TYPING
            ):
                await app.run_action(key.action, app.actions)
            else:
                await _type(app, event)
        elif key is not None:
            await app.run_action(key.action, app.actions)
        elif event.key in ("escape", "ctrl+c"):
            await app.run_action("step_back" if event.key == "escape" else "leave", app.actions)
        elif event.key in ("tab", "shift+tab"):
            _focus_next(app, 1 if event.key == "tab" else -1)
        else:
            await press_in_pane(app, event.key)
    except Refused as refusal:
        app.say(f"✗ {refusal}", "red")


async def _type(app: "DebuggerApp", event: events.Key) -> None:
    console, launch = app.arrangement.console, app.debugger.launch
    prompt, to_program = console.prompt, console.shows_output
    if event.key == "escape" or (event.key == "ctrl+c" and not to_program and not prompt.value):
        prompt.set_line("")
        app.arrangement.zoomed &= not app.arrangement.is_console_zoomed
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
            if console.is_searching and line.startswith("find "):
                app.arrangement.focus(app.arrangement.last_focused, as_tab=False)
        console.is_searching = False
    else:
        await prompt.take_key(event)


def _focus_next(app: "DebuggerApp", direction: int) -> None:
    arrangement, calls = app.arrangement, app.arrangement.calls
    if app.screen.focused is calls.calls and direction > 0:
        app.screen.set_focus(calls.details)
    elif app.screen.focused in (parts := arrangement.source.parts)[:-1] and direction > 0:
        app.screen.set_focus(parts[parts.index(app.screen.focused) + 1])
    else:
        upper = arrangement.upper_panes
        arrangement.focus(upper[(upper.index(arrangement.last_focused) + direction) % len(upper)])
