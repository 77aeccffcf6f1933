"""What a key, a click or a choice in the menu does."""

import time
from typing import TYPE_CHECKING, Any

from textual import events
from textual.dom import DOMNode

from agdbg.console.breaks import toggle_line
from agdbg.console.search import go_to_match
from agdbg.model.agents import group_around
from agdbg.text.safe import styled
from agdbg.text.usage import usage_lines
from agdbg.text.values import as_plain_text, sent_to_copy
from agdbg.ui.dialogs import ChoiceDialog, PageDialog
from agdbg.ui.editor import open_in_editor
from agdbg.ui.help import help_lines
from agdbg.ui.key_routing import press_in_pane, take_key
from agdbg.ui.leaving import last_words, ways_to_leave
from agdbg.ui.palette import Palette, offers
from agdbg.ui.run_picker import run_picker
from agdbg.ui.settings import remember_theme
from agent_hook.errors import Refused
from agent_hook.protocol.values import ABSENT

if TYPE_CHECKING:
    from agdbg.ui.app import DebuggerApp


class Actions(DOMNode):
    """A namespace for `run_action`. It is never mounted."""

    def __init__(self, app: "DebuggerApp", *, started_program: bool, is_demo: bool) -> None:
        super().__init__()
        self._app = app
        self._debugger = app.debugger
        self._arrangement = app.arrangement
        self._started_program = started_program
        self._is_demo = is_demo
        self._zoomed_from: Any = None

    async def action_move(self, key: str) -> None:
        await press_in_pane(self._app, key)

    async def action_press(self, key: str) -> None:
        await take_key(self._app, events.Key(key, None))

    @property
    def _pane(self) -> Any:
        return self._arrangement.pane_of(self._app.screen_stack[0].focused)

    def action_command(self, line: str) -> None:
        self._arrangement.console.show_output(False)
        self._app.commands.submit(line)

    def action_type(self, text: str) -> None:
        console = self._arrangement.console
        console.show_output(False)
        console.rows_of_last_reply = 0
        self._arrangement.focus(console)
        console.prompt.set_line(text)
        console.prompt.begun = time.monotonic()
        console.is_searching = text == "find "

    def action_output(self) -> None:
        if self._debugger.launch is None or not self._debugger.launch.has_keeper:
            raise Refused("the program's output is in its own terminal; `agdbg run` shows it here")
        console = self._arrangement.console
        if self._debugger.progress.exit_code is None:
            console.show_output(True)
            self._arrangement.focus(console)
        else:  # There is no input to type into.
            self._app.push_screen(PageDialog("Output", console.take_output_to_read()))

    def action_pane(self, index: int) -> None:
        self._arrangement.console.show_output(False)
        self._arrangement.focus(self._arrangement.panes[index])

    def action_fold(self) -> None:
        self._arrangement.timeline.action_toggle_fold()

    def action_leave_level(self) -> None:
        self._arrangement.diagram.action_leave()

    def action_now(self) -> None:
        self._arrangement.timeline.action_last()

    def action_step_back(self) -> None:
        if self._arrangement.zoomed:
            self.action_zoom()
        else:
            self.action_now()

    def action_zoom(self) -> None:
        self._arrangement.zoomed = not self._arrangement.zoomed
        self._arrangement.is_console_zoomed = self._arrangement.zoomed and self._pane is self._arrangement.console
        if not self._arrangement.zoomed and self._zoomed_from is not None:
            self._arrangement.focus(self._zoomed_from)
        self._zoomed_from = None

    def action_read_in_full(self) -> None:
        self._zoomed_from, self._arrangement.zoomed = self._pane, True
        self._arrangement.focus(self._arrangement.calls, as_tab=False)
        self._app.screen.set_focus(self._arrangement.calls.details)

    def action_conversation(self) -> None:
        entry = self._debugger.entry or self._debugger.require_run().entry
        from agdbg.ui.conversation import ConversationDialog  # Markdown takes long to import.

        self._app.push_screen(ConversationDialog(self._debugger.source.history, entry))

    def action_follow(self) -> None:
        outline, entry = self._debugger.source.outline, self._debugger.entry
        group = group_around(entry) if entry and outline.followed is None else None
        if group is None and outline.followed is None:
            raise Refused("select a row of a sub-agent or a subgraph first")
        outline.follow(group)
        if group is not None:
            self._debugger.selection.choose(None)
            self._debugger.return_to_now()
        self._arrangement.timeline.sync()

    def action_all_rows(self) -> None:
        self._arrangement.timeline.shows_plumbing ^= True
        self._arrangement.timeline.sync()  # The next key may come before the next painting.

    def action_tree(self) -> None:
        self._arrangement.state.toggle_tree()
        self._arrangement.focus(self._arrangement.state)

    def action_match(self, direction: int) -> None:
        go_to_match(self._debugger, direction)

    def action_toggle_breakpoint(self) -> None:
        if self._pane is self._arrangement.source:
            self.action_command(self._arrangement.source.toggle_line())
            return
        selected = self._pane.selected_name()
        if selected is None:
            raise Refused("select a step, a model call or a tool call first")
        self.action_command(toggle_line(self._debugger, *selected))

    def action_editor(self) -> None:
        open_in_editor(self._app, self._debugger, self._arrangement.source.place)

    def action_copy(self) -> None:
        value = self._pane.selected_value()
        if value is ABSENT:
            raise Refused("nothing is selected here; `copy EXPR` copies any value")
        self._app.frontend.copy(as_plain_text(value))
        self._app.say(sent_to_copy(as_plain_text(value)))

    def action_help(self) -> None:
        self._app.push_screen(PageDialog("Help", help_lines(self._pane, self._app.keymap, self._debugger)))

    def action_menu(self) -> None:
        palette = Palette(list(offers(self._debugger, self._app.keymap)))
        self._app.push_screen(palette, lambda action: action and self._app.act(action))

    def action_change_theme(self) -> None:
        names = sorted(self._app.available_themes, key=lambda name: (name not in ("dark", "light"), name))
        before = self._app.theme

        def settle(index: int | None) -> None:
            self._app.theme = before if index is None else names[index]
            if index is not None:
                remember_theme(self._app.theme)

        rows = [
            styled(name, ("" if self._app.available_themes[name].dark or "light" in name else "  light", "dim"))
            for name in names
        ]
        dialog = ChoiceDialog("Theme", rows, start=names.index(before))
        dialog.preview = lambda index: setattr(self._app, "theme", names[index])
        self._app.push_screen(dialog, settle)

    def action_usage(self) -> None:
        width = min(100, self._app.size.width * 9 // 10) - 5
        history, run = self._debugger.source.history, self._debugger.require_run()
        dialog = PageDialog("Usage", list(usage_lines(history, run, width)))
        self._app.push_screen(dialog)

        async def add_prices() -> None:
            await self._debugger.wait_for_prices(history, run)
            dialog.replace(usage_lines(history, run, width))

        if not history.prices.are_ready(run):
            self._app.run_worker(add_prices())

    def action_runs(self) -> None:
        dialog, choices = run_picker(self._debugger)
        if not choices:
            raise Refused("no agent is listening")

        def switch(index: int | None) -> None:
            if index is not None and (choose := choices[index]):
                choose()

        self._app.push_screen(dialog, switch)

    def action_leave(self) -> None:
        question, ways = ways_to_leave(self._debugger, started_it=self._started_program)
        if self._is_demo or not ways:
            output = [line.plain for line in self._arrangement.console.output.lines]
            self._app.exit(None if self._is_demo else last_words(self._debugger, output))
            return

        async def leave(index: int | None) -> None:
            if index is not None:
                self._app.exit(await ways[index].take())

        rows = [styled((f"{way.key} ", "bold yellow"), (way.label, "bold"), (f"  {way.detail}", "dim")) for way in ways]
        dialog = ChoiceDialog("Quit", rows, question=question, keys="".join(way.key for way in ways))
        self._app.push_screen(dialog, leave)
