"""The diagram pane. It lays out off the UI loop when the graph changes; anything else only restyles."""

from typing import ClassVar, NamedTuple

from anyio import to_thread
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from agdbg.console.breaks import armed, armed_on
from agdbg.console.debugger import Debugger
from agdbg.diagram.layout import BOX_HEIGHT, Layout, PlacedBox, lay_out
from agdbg.diagram.neighbourhood import is_at_the_rim, readable, tangled_parts
from agdbg.diagram.paint import Painter
from agdbg.diagram.picture import Picture, level_showing, picture_of
from agdbg.model.trail import Trail
from agdbg.text.safe import styled
from agdbg.ui.clicks import clickable
from agdbg.ui.pane import Pane, set_titles
from agent_hook.protocol.events import Node

_LAYOUTS_KEPT = 32
_FINDINGS_MARKED = 200
_EMPTY = "States appear here as the agent moves through them."


class _Level(NamedTuple):
    """One level of a graph, at one width."""

    trail: Trail
    version: int
    node: str | None
    room: int


class DiagramPane(Pane, ScrollView, can_focus=True):
    TITLE_WORD = "Diagram"
    ABOUT = "The agent's graph: what it declared, and whatever else it did."
    MARKS: ClassVar[list[tuple[str, str]]] = [
        ("┏━┓", "active, or the last transition"),
        ("╔═╗", "final"),
        ("╭╌╮", "happened, but is not declared"),
        ("▽ ▼", "never taken, taken"),
        ("×3 ↻", "visits, a transition to itself"),
        ("⊞ ∥ ⇢ ↗", "has states inside, parallel, invokes a child, lies outside"),
        ("● !", "a breakpoint, a finding"),
    ]
    KEYS: ClassVar[list[tuple[str, str]]] = [
        ("arrows", "select a node"),
        ("enter", "open a ⊞ node, or go to the node's last visit; in a part of a large graph, to its neighbours"),
        ("backspace", "out of a nested graph"),
        ("shift+arrows", "scroll"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "select(0, -1)"),
        Binding("down", "select(0, 1)"),
        Binding("left", "select(-1, 0)"),
        Binding("right", "select(1, 0)"),
        Binding("home", "select_end(0)"),
        Binding("end", "select_end(-1)"),
        Binding("enter", "open"),
        Binding("backspace", "leave"),
        *(Binding(f"shift+{way}", f"scroll_{way}") for way in ("up", "down", "left", "right")),
    ]

    def __init__(self, debugger: Debugger) -> None:
        super().__init__(classes="pane follows-cursor")
        self.debugger = debugger
        self.drawn = Layout([], {}, 0)
        self.layouts_made = 0
        self._layouts: dict[Picture, Layout] = {}
        self._whole: tuple[_Level, Picture, set[int]] | None = None
        """With its tangled parts."""
        self._centre: str | None = None
        self._graph: tuple[_Level, object] | None = None
        self._picture = Picture((), ())
        self._is_laying_out = False
        self._painter: Painter | None = None
        self._level: str | None = None
        self._selected: str | None = None
        self._active: tuple[Trail, str | None] | None = None
        self._scrolled_for: object = None

    def _trail(self) -> Trail | None:
        run = None if self.debugger.runs_far_behind else self.debugger.run
        return next((each.trail for each in run.lineage() if each.trail.nodes), None) if run else None

    @property
    def _room(self) -> int:
        """As wide as the pane can get: beside the others it fits itself to the drawing, up to a third of the screen."""
        is_fitted = not (self.screen.has_class("narrow") or self.screen.has_class("zoomed"))
        return self.screen.size.width // 3 - 4 if is_fitted else self.size.width - 1

    def sync(self) -> None:
        trail, debugger = self._trail(), self.debugger
        if trail is None:
            self.drawn, self._graph, self._painter, self.detail = Layout([], {}, 0), None, None, styled()
            self.refresh()
            return
        active = trail.node_at(debugger.cursor_seq)
        if (trail, active) != self._active:
            self._active, self._selected, self._centre = (trail, active), None, None
            self._level = level_showing(trail, active)
        self._redraw(trail)
        if self._graph is None or self._graph[0].trail is not trail:
            return
        hold, breakpoints = debugger.hold, armed(debugger)
        style = "bold green" if hold is None else "bold cyan" if hold.kind == "idle" else "bold yellow"

        def has_breakpoint(node: Node) -> bool:
            own = node.kind, node.id if node.kind == "state" else node.name
            return any(armed_on(breakpoints, *named) for named in (own, *trail.calls_made_in.get(node.id, ())))

        selected = self._current() if self.has_focus else None
        style = "bold magenta" if debugger.cursor else style
        self._painter = Painter(
            self.drawn, trail, debugger.cursor_seq, style, selected, has_breakpoint, self._flagged(trail)
        )
        crumbs = self._breadcrumbs(trail)
        while len(crumbs) > 1 and len(" › ".join(crumbs)) > self.size.width - 18:  # The innermost matters most.
            crumbs.pop(0)
        self.detail = clickable(styled(" › ".join(crumbs)), "leave_level")
        is_mixed = trail.declared and len(trail.declared) < len(trail.nodes) + len(trail.edges)
        set_titles(
            self,
            subtitle=styled(
                (self._picture.note, "yellow") if self._picture.note else "╌ not declared" if is_mixed else ""
            ),
        )
        self.virtual_size = Size(self.drawn.width, len(self.drawn.rows))
        self._keep_in_view(self.drawn.boxes.get(self._current() or ""))
        self.refresh()

    def _breadcrumbs(self, trail: Trail) -> list[str]:
        """The machines around a child machine, then the states around this level."""
        runs = [run for run in self.debugger.run.lineage() if run.trail.nodes] if self.debugger.run else []
        machines = [run.name for run in reversed(runs)] if len(runs) > 1 and trail.chart.kind else []
        return machines + [trail.nodes[node].name for node in reversed(trail.lineage(self._level))]

    def _flagged(self, trail: Trail) -> set[str]:
        """The nodes in which a finding has been seen, up to the cursor."""
        run = self.debugger.run
        findings = run.findings[-_FINDINGS_MARKED:] if run and run.trail is trail else []
        seen = (each.seq for each in findings if each.severity != "note" and each.seq <= self.debugger.cursor_seq)
        return {node for seq in seen for node in trail.lineage(trail.node_at(seq))}

    def _redraw(self, trail: Trail) -> None:
        if self._is_laying_out:
            return
        level = _Level(trail, trail.version, self._level, self._room)
        if self._whole is None or self._whole[0] != level:
            whole = picture_of(trail, self._level, self._room)
            self._whole = level, whole, tangled_parts(whole)
        _, whole, tangled = self._whole
        position = trail.position(self.debugger.cursor_seq)
        graph = level, tangled and (self._centre, position.active, position.arrived_by)
        if graph == self._graph:
            return
        active = [outer for node in reversed(position.active) for outer in trail.lineage(node)]
        picture = readable(whole, tangled, [self._centre, *active] if self._centre else active, position.arrived_by)
        if picture in self._layouts:
            self._graph, self._picture, self.drawn = graph, picture, self._layouts[picture]
        else:
            self._is_laying_out = True
            self.refresh()
            self.run_worker(self._lay_out(graph, picture))

    async def _lay_out(self, graph: tuple[_Level, object], picture: Picture) -> None:
        if len(self._layouts) >= _LAYOUTS_KEPT:
            self._layouts.clear()
        self.drawn = self._layouts[picture] = await to_thread.run_sync(lay_out, picture, abandon_on_cancel=True)
        self._graph, self._picture, self._is_laying_out = graph, picture, False
        self.layouts_made += 1
        self.debugger.notify()

    def _current(self) -> str | None:
        """The selected node, else the active one as this level shows it."""
        if self._selected in self.drawn.boxes or self._active is None:
            return self._selected
        trail, active = self._active
        return next(
            (node for node in trail.lineage(active) if node in self.drawn.boxes), next(iter(self.drawn.boxes), None)
        )

    def _keep_in_view(self, placed: PlacedBox | None) -> None:
        if placed is not None and (id(placed), self.size) != self._scrolled_for:
            self._scrolled_for = id(placed), self.size
            region = Region(placed.left - 2, placed.top - 2, placed.width + 4, BOX_HEIGHT + 4)
            self.scroll_to_region(region, animate=False, immediate=True, force=True)

    def on_resize(self) -> None:
        self.sync()

    @property
    def _margin(self) -> int:
        return max(0, (self.scrollable_content_region.width - self.drawn.width) // 2)

    def render_line(self, y: int) -> Strip:
        (left, top), width, style = self.scroll_offset, self.scrollable_content_region.width, self.rich_style
        if self._painter is None:
            text = "Laying the diagram out…" if self._is_laying_out or self.debugger.runs_far_behind else _EMPTY
            wrapped = styled((text, "dim")).wrap(self.app.console, max(1, width), no_wrap=False)
            line = wrapped[y] if y < len(wrapped) else styled()
        else:
            in_drawing = top + y < len(self._painter.layout.rows)
            line = styled(" " * self._margin, self._painter.row(top + y) if in_drawing else "")
        return Strip(line.render(self.app.console)).apply_style(style).crop_extend(left, left + width, style)

    def action_select(self, dx: int, dy: int) -> None:
        here = self.drawn.boxes.get(self._current() or "")
        if here is None:
            return

        def offset(other: PlacedBox) -> tuple[int, int]:
            return other.left + other.width // 2 - here.left - here.width // 2, other.top - here.top

        that_way = {node: offset(each) for node, each in self.drawn.boxes.items()}
        that_way = {node: (x, y) for node, (x, y) in that_way.items() if x * dx + y * dy > 0}
        self._selected = min(
            that_way, key=lambda n: (abs(that_way[n][1]), abs(that_way[n][0])), default=here.box.node.id
        )
        self.sync()

    def action_select_end(self, index: int) -> None:
        downward = sorted(self.drawn.boxes, key=lambda node: self.drawn.boxes[node].top)
        self._selected = downward[index] if downward else None
        self.sync()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        x, y = (offset + self.scroll_offset) if offset is not None else (-1, -1)
        if placed := self.drawn.box_at(x - self._margin, y):
            self._selected = placed.box.node.id
            if event.chain == 2:
                self.action_open()
            self.sync()

    def action_open(self) -> None:
        self.sync()
        placed, trail = self.drawn.boxes.get(self._current() or ""), self._trail()
        if placed is None or trail is None:
            return
        if is_at_the_rim(self._picture, placed.box.node.id):
            self._centre = self._selected = placed.box.node.id
        elif placed.box.opens:
            self._level, self._selected = placed.box.node.id, None
        elif placed.box.is_outside:
            self._level, self._selected = level_showing(trail, placed.box.node.id), placed.box.node.id
        else:
            node, history = placed.box.node.id, self.debugger.source.history
            # Pressed again, it goes to the visit before.
            seq = trail.last_visit(node, self.debugger.cursor_seq - 1) or trail.last_visit(node, history.last_seq)
            if entry := history.entry(seq):
                self.debugger.source.outline.reveal(entry)
                self.debugger.look_at(entry)
        self.sync()

    def action_leave(self) -> None:
        self.sync()
        if self._level is not None and (trail := self._trail()):
            self._selected, self._level = self._level, trail.nodes[self._level].parent
            self.sync()

    def selected_name(self) -> tuple[str, str] | None:
        placed = self.drawn.boxes.get(self._current() or "")
        if placed is None or placed.box.node.kind not in ("state", "tool", "model"):
            return None
        return placed.box.node.kind, placed.box.node.name
