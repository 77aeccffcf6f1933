"""Which panes are on the screen: all of them, tabs beside the timeline when narrow, or one when zoomed."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widget import Widget

from agdbg.console.debugger import Debugger
from agdbg.text.safe import styled
from agdbg.ui.calls import CallsPane
from agdbg.ui.clicks import clickable
from agdbg.ui.console import ConsolePane
from agdbg.ui.diagram import DiagramPane
from agdbg.ui.keys import Keymap
from agdbg.ui.pane import Pane, set_titles
from agdbg.ui.source import SourcePane
from agdbg.ui.state import StatePane
from agdbg.ui.timeline import TimelinePane
from agent_hook.errors import Refused

_NARROW_BELOW = 110
_ROOMY_FROM = 160
_NARROWEST_DIAGRAM = 24

AnyPane = DiagramPane | TimelinePane | CallsPane | StatePane | ConsolePane | SourcePane


class Arrangement:
    def __init__(self, debugger: Debugger, keymap: Keymap, submit: Callable[[str], object]) -> None:
        self._numbers = [key.label for key in keymap.keys.values() if key.action.startswith("pane(")]
        self.debugger = debugger
        self.diagram = DiagramPane(debugger)
        self.timeline = TimelinePane(debugger)
        self.calls = CallsPane(debugger)
        self.state = StatePane(debugger)
        self.console = ConsolePane(debugger, keymap)
        self.source = SourcePane(debugger, submit)
        self.panes: list[AnyPane] = [self.diagram, self.timeline, self.calls, self.state, self.console, self.source]
        self._source_put_away_at: int | None = None
        """The hold at which the user asked for a pane whose place the source had taken."""
        self.zoomed = False
        self.is_console_zoomed = False
        self.last_focused: AnyPane = self.timeline
        """The last pane to have the focus, the console apart."""
        self._tab: AnyPane = self.diagram
        self._tab_was_chosen = False
        self._side = Vertical(self.calls, self.state, id="side")
        self._upper = Horizontal(self.diagram, self.timeline, self._side, self.source, id="panes")

    def compose(self) -> ComposeResult:
        yield self._upper
        yield self.console

    @property
    def upper_panes(self) -> list[AnyPane]:
        """Those above the console that have something to show."""
        return [*self.panes[:4], *([self.source] if self.source.hold else [])]

    @property
    def _shows_source(self) -> bool:
        return self.source.hold is not None and self.source.hold.id != self._source_put_away_at

    def pane_of(self, widget: Widget | None) -> AnyPane:
        return next((pane for pane in self.panes if widget and pane in widget.ancestors_with_self), self.last_focused)

    def focus(self, pane: AnyPane, *, as_tab: bool = True) -> None:
        if pane is self.source:
            if self.source.hold is None:
                raise Refused("no line is held; `into` goes into the held call, and `locals` to the code around it")
            self._source_put_away_at = None
        elif self.source.hold is not None and self._is_behind_source(pane):
            self._source_put_away_at = self.source.hold.id
        if pane is not self.console:
            self.last_focused = pane
        if as_tab and pane in (self.diagram, self.calls, self.state):
            self._tab, self._tab_was_chosen = pane, True
        self._show(pane.screen, pane)
        pane.focus_pane()

    def _is_behind_source(self, pane: AnyPane) -> bool:
        is_narrow = pane.screen.size.width < _NARROW_BELOW
        return pane in (self.diagram, self.calls, self.state) or (pane is self.timeline and is_narrow)

    def _follow_source(self, focused: AnyPane) -> None:
        """The focus comes and goes with the source, unless the user is typing."""
        was_shown, pane = self._shows_source, self.last_focused
        self.source.follow_hold()
        if not self._shows_source:
            pane = self.timeline if pane is self.source else pane
        elif self._is_behind_source(pane) or (not was_shown and self.source.hold and self.source.hold.phase == "at"):
            pane = self.source
        if pane is not self.last_focused:
            self.last_focused = pane
            if focused is not self.console:
                self.focus(pane)

    def sync(self, screen: Screen[object]) -> None:
        focused = self.pane_of(screen.focused)
        if focused is not self.console:
            self.last_focused = focused
        self._follow_source(focused)
        focused = focused if focused is self.console else self.last_focused
        source = self.debugger.current
        has_just_ended = source is not None and source.condition in ("exited", "died") and not self.debugger.cursor
        if (
            not self._tab_was_chosen and not has_just_ended
        ):  # Until the user picks a tab, show the call whenever they stop at one.
            hold = self.debugger.hold
            shows_call = self.debugger.cursor or (hold and hold.kind == "hold") or self._has_dull_diagram
            self._tab = self.calls if shows_call else self.diagram
        self._show(screen, focused)
        narrow = screen.has_class("narrow") and not self.zoomed
        for pane in self.panes:
            if pane.display and (pane is self.console or self._upper.display):
                pane.sync()
            if pane is not self.console:
                self._title(pane, as_tabs=narrow and pane not in (self.timeline, self.source))
        if not narrow and not self.zoomed:
            widest = screen.size.width // 3
            self.diagram.styles.width = max(_NARROWEST_DIAGRAM, min(widest, self.diagram.drawn.width + 4))
        else:
            self.diagram.styles.width = "1fr"

    @property
    def _has_dull_diagram(self) -> bool:
        """That of an imported message list, which only repeats the names of its tools."""
        run = self.debugger.run
        return (
            run is not None
            and not self.debugger.source.pid
            and not self.debugger.runs_far_behind
            and not any(r.state_trail.nodes for r in run.lineage())
        )

    def _show(self, screen: Screen[object], focused: Pane) -> None:
        narrow = screen.size.width < _NARROW_BELOW
        is_typing = focused is self.console
        self.is_console_zoomed &= is_typing and self.zoomed
        self._upper.display = not self.is_console_zoomed
        needs_room = is_typing and (self.console.shows_output or self.console.rows_of_last_reply > 4)
        classes = {"narrow": narrow, "zoomed": self.zoomed}
        classes |= {"tall-console": needs_room or self.is_console_zoomed, "past": self.debugger.cursor is not None}
        for name, is_on in classes.items():
            screen.set_class(is_on, name)
        for pane in self.panes[:4]:
            pane.display = (
                pane is self.last_focused if self.zoomed else not narrow or pane in (self.timeline, self._tab)
            )
        if not (narrow or self.zoomed) and screen.size.width < _ROOMY_FROM and self._has_dull_diagram:
            self.diagram.display = self.last_focused is self.diagram
        self.source.display = self._shows_source and (self.last_focused is self.source or not self.zoomed)
        for pane in filter(self._is_behind_source, self.panes) if self.source.display else ():
            pane.display = False
        self._side.display = self.calls.display or self.state.display
        self.console.display = is_typing or not self.zoomed
        wanted = [self.timeline, self.diagram] if narrow else [self.diagram, self.timeline]
        if list(self._upper.children[:2]) != wanted:
            self._upper.move_child(wanted[0], before=wanted[1])

    def _title(self, pane: AnyPane, *, as_tabs: bool) -> None:
        index = self.panes.index(pane)
        title = clickable(styled((f"{self._numbers[index]} ", "dim"), pane.TITLE_WORD), f"pane({index})")
        if as_tabs:
            title = styled()
            for tab in (self.diagram, self.calls, self.state):
                index = self.panes.index(tab)
                word = f"{self._numbers[index]} {tab.TITLE_WORD.split()[-1].title()}"
                button = clickable(styled((word, "bold reverse" if tab is pane else "not bold dim")), f"pane({index})")
                title += styled(" " * bool(title), button)
        elif pane.detail:
            title += styled((" · ", "dim"), pane.detail)
        is_alone = self.zoomed or self.source.display or pane.screen.has_class("narrow")
        if pane is self.timeline and not (self.diagram.display or is_alone):
            title = styled(clickable(styled((f"{self._numbers[0]} Diagram ", "not bold dim")), "pane(0)"), title)
        set_titles(pane, title)
