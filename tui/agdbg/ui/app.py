"""The app: wires the panes to the debugger, paints them on a timer, and hands input on."""

import asyncio
import functools
import os
import signal
import sys
import time

from textual import events
from textual.app import App, ComposeResult
from textual.driver import Driver
from textual.widgets import Static

from agdbg.console.breaks import armed
from agdbg.console.debugger import Debugger
from agdbg.console.registry import Reply
from agdbg.launch.folder import Launch
from agdbg.launch.system import system
from agdbg.model.alignment import Pair, Side
from agdbg.sources.targets import Target
from agdbg.text.safe import styled, styled_lines
from agdbg.ui import colours, demo_hints, faults
from agdbg.ui.actions import Actions
from agdbg.ui.announcer import Announcer
from agdbg.ui.arrangement import Arrangement
from agdbg.ui.attention import RESTORE_TITLE, SAVE_TITLE, Attention
from agdbg.ui.clicks import action_under
from agdbg.ui.command_queue import CommandQueue
from agdbg.ui.footer import footer_line
from agdbg.ui.frontend import ScreenFrontend
from agdbg.ui.header import header_line
from agdbg.ui.key_routing import take_input
from agdbg.ui.leaving import left_as_it_is
from agdbg.ui.settings import Settings, remembered_theme
from agdbg.ui.side_by_side import SideBySide
from agent_hook.errors import Refused
from agent_hook.storage.discovery import live_processes

_TICK_SECONDS = 1 / 20
_CALM_TICKS_IN_THE_PAST = 4
"""Little that is in view there changes as events arrive, and each key paints for itself."""
_HOW_TO_START = """Waiting for an agent. In another terminal, start yours in one of these ways:
  AGDBG=1 python app.py          if it imports agent_hook
  agdbg run --no-ui app.py       with no change to it
Or quit and try: agdbg demo"""


class DebuggerApp(App[str | None]):
    CSS_PATH = "app.tcss"
    TITLE = "agdbg"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "TimelinePane, .dialog OptionList, .dialog TextArea, .dialog DocumentView"

    def __init__(
        self,
        target: Target | None,
        *,
        launch: Launch | None = None,
        is_demo: bool = False,
        comparison: tuple[Side, Side, list[Pair]] | None = None,
    ) -> None:
        settings, is_colourless = Settings(), bool(os.environ.get("NO_COLOR"))
        super().__init__(ansi_color=is_colourless or None)
        self.error_console.quiet = True  # It would print a traceback with every local, an agent's data included.
        self.fault: str | None = None
        """What to say of an exception that has ended the app."""
        self._terminal: Driver | None = None
        self.keymap = settings.keymap
        for theme in colours.THEMES:
            self.register_theme(theme)
        chosen = "ansi-dark" if is_colourless else remembered_theme()
        self.theme = chosen if chosen is not None and chosen in self.available_themes else "dark"
        self.ansi_theme_dark, self.ansi_theme_light = colours.DARK, colours.LIGHT
        self.frontend = ScreenFrontend(self)
        self.debugger = Debugger(self.frontend, launch)
        self.arrangement = Arrangement(self.debugger, self.keymap, lambda line: self.commands.submit(line))
        self.commands = CommandQueue(self, self.debugger, self._show_reply)
        self._target = target
        self._started_program = launch is not None
        self._is_demo = is_demo
        self.actions = Actions(self, started_program=self._started_program, is_demo=is_demo)
        self._comparison = comparison
        self._announcer = Announcer(self.debugger, self.keymap)
        self._attention = Attention(self.debugger, rings=settings.bell)
        self._bars = {name: Static(id=name) for name in ("header", "hint", "footer")}
        self._synced_revision = -1
        self._ticks = self._painted_at = 0
        self._will_paint = False
        self._offered_picker = False
        if target is not None:
            self.debugger.add(target.source)

    def get_driver_class(self) -> type[Driver]:
        """The title and the bell must go through the driver, or they could land in the middle of a frame."""
        app = self

        class KnownDriver(super().get_driver_class()):  # type: ignore[misc]
            def start_application_mode(self) -> None:
                app._terminal = self
                super().start_application_mode()

        return KnownDriver

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"cursor-row": f"{self.current_theme.primary} 35%"}

    def compose(self) -> ComposeResult:
        yield self._bars["header"]
        yield from self.arrangement.compose()
        yield from [self._bars["hint"]] if self._is_demo else ()
        yield self._bars["footer"]

    def on_mount(self) -> None:
        if self._target is None and not self._started_program:
            self.arrangement.console.write(styled_lines(_HOW_TO_START))
        if self._started_program and not self._is_demo and (specs := [each.spec for each in armed(self.debugger)]):
            why = " (so a framework's approvals wait here)" * ("interrupt" in specs)
            self.say(f"breaks on: {'; '.join(sorted(specs, key='interrupt'.__eq__))}{why}")
        self._write_to_terminal(SAVE_TITLE)
        for number in () if self.is_headless else system.ENDING_SIGNALS:
            signal.signal(number, functools.partial(self._take_signal, asyncio.get_running_loop()))
        if self._comparison is not None:
            self.push_screen(SideBySide(*self._comparison), lambda _: self.exit())
        self.run_worker(self._follow_sources())
        self.set_interval(_TICK_SECONDS, self._tick)

    def _take_signal(self, loop: asyncio.AbstractEventLoop, number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        if os.isatty(2) and not loop.is_closed():
            loop.call_soon_threadsafe(self._leave_on_signal, number)
        else:  # Nothing is left to restore, and Textual would wait for ever to write to a terminal that has closed.
            signal.raise_signal(number)

    def _leave_on_signal(self, number: int) -> None:
        """Restores the terminal. No one can be asked, so holds and breakpoints stay for the next attach."""
        self.exit(None if self._is_demo else left_as_it_is(self.debugger), return_code=128 + number)

    def on_unmount(self) -> None:
        self._write_to_terminal(RESTORE_TITLE)

    def _write_to_terminal(self, sequences: str) -> None:
        if sequences and self._terminal is not None:
            self._terminal.write(sequences)

    async def _follow_sources(self) -> None:
        debugger, target = self.debugger, self._target
        async with debugger.running():
            if target is not None and target.run is not None:
                await debugger.until(lambda: target.source.condition != "loading")
                self.commands.submit(f"switch {target.run}")
            await debugger.until(lambda: False)

    # Painting: on a timer, so that its cost does not follow the rate of events.

    def _paint_soon(self) -> None:
        """A key should not wait for the timer. Those that came in one burst share a painting."""
        if not self._will_paint:
            self._will_paint = True
            self.call_later(self._paint)
        if self._is_agent_working:  # The timer's next painting would only keep the next key waiting.
            self._painted_at = self._ticks + _CALM_TICKS_IN_THE_PAST * (self.debugger.cursor is not None)

    @property
    def _is_agent_working(self) -> bool:
        source = self.debugger.current
        return source is not None and not source.is_over and source.history.open_runs > len(source.status.holds)

    def _paint(self) -> None:
        self._will_paint, known, problems = False, len(faults.seen), list[str]()
        with faults.contained(problems):
            self.sync()
        for problem in problems if len(faults.seen) > known else ():
            self.say(f"✗ {problem}", "red")

    def _tick(self) -> None:
        self._ticks += 1
        source = self.debugger.current
        if self._ticks % 2 == 0:
            self.arrangement.console.read_output()
            if source is None and not self._started_program:
                self._look_for_agents()
        is_loading = source is not None and source.condition == "loading" and self.arrangement.timeline.row_count
        is_due = self._ticks - self._painted_at >= (10 if is_loading else 2)  # Painting takes time from reading.
        is_stale = self._is_agent_working or self.debugger.revision != self._synced_revision
        if self._synced_revision < 0 or (is_due and is_stale):
            self._painted_at = self._ticks
            self._paint()

    def bell(self) -> None:
        """Textual rings when an exception ends the app. That is the only public place where it can still be seen."""
        if self.return_code and (error := sys.exception()) is not None:
            self.fault = self.fault or faults.record(error)
        super().bell()

    def _look_for_agents(self) -> None:
        processes = live_processes()
        if len({process.launch or process.pid for process in processes}) == 1:
            self.debugger.attach(processes[-1])
        elif processes and not self._offered_picker:
            self._offered_picker = True
            self.say(f"Several agents are listening: {self.keymap.label('runs')} lists them.")
            self.actions.action_runs()

    def sync(self) -> None:
        if not self.screen_stack or not all(
            each.is_attached for each in (*self.arrangement.panes, self.arrangement.console.prompt)
        ):
            return
        debugger, screen, console = self.debugger, self.screen_stack[0], self.arrangement.console
        self._synced_revision = debugger.revision
        if not self.commands.is_busy or self.screen is not screen:  # A reply comes before what it led to.
            console.write(self._announcer.news())
            if self._announcer.take_failure() and screen.focused is not console.prompt:
                console.show_output(True)
        else:
            self._synced_revision = -1
        self.arrangement.sync(screen)
        self._write_to_terminal(self._attention.signals())
        is_typing = screen.focused is console.prompt
        footer = footer_line(debugger, self.keymap, self.arrangement, self.size.width, is_typing=is_typing)
        self._bars["header"].update(header_line(debugger, self.size.width), layout=False)
        self._bars["footer"].update(footer, layout=False)
        self._bars["hint"].update(styled(demo_hints.hint(debugger, self.keymap)), layout=False)

    def on_resize(self) -> None:
        self._synced_revision = -1

    def on_descendant_focus(self) -> None:
        self._synced_revision = -1

    def _show_reply(self, reply: Reply) -> None:
        console = self.arrangement.console
        console.transcript.follow()
        console.rows_of_last_reply = console.write(reply.lines)
        self.debugger.revision += 1

    def say(self, message: str, style: str = "dim") -> None:
        self.arrangement.console.write(styled_lines(message, style))

    # Input.

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded and await take_input(self, event):
            self._attention.last_key = time.monotonic()
            self._paint_soon()
        else:
            await super().on_event(event)

    async def on_click(self, event: events.Click) -> None:
        if action := action_under(event):
            await self.act("zoom" if event.chain == 2 and action.startswith("pane(") else action)
        self._paint_soon()

    async def act(self, action: str) -> None:
        """For the mouse and the palette."""
        self._attention.last_key = time.monotonic()
        try:
            await self.run_action(action, self.actions)
        except Refused as refusal:
            self.say(f"✗ {refusal}", "red")
        self._paint_soon()

    def action_read_in_full(self) -> None:
        """A pane's bindings can name only the app."""
        self.actions.action_read_in_full()

    async def action_quit(self) -> None:
        if len(self.screen_stack) == 1:
            self.actions.action_leave()
