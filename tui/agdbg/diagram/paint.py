"""Paints one row of a layout as it looks at a moment. Line weight tells what colour tells."""

import functools
import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text

from agdbg.diagram.layers import loop_text
from agdbg.diagram.layout import DOWN, LEFT, RIGHT, UP, Frame, Layout, PlacedBox
from agdbg.diagram.picture import Arrow
from agdbg.model.trail import Trail
from agent_hook.protocol.events import Node

_SHAPES = (UP | DOWN, LEFT | RIGHT, DOWN | RIGHT, DOWN | LEFT, UP | RIGHT, UP | LEFT)
# Vertical, horizontal, four corners, and where an arrow leaves at the bottom and at the top.
_LIGHT, _DASHED, _HEAVY, _DOUBLE = "│─╭╮╰╯┬┴", "╎╌╭╮╰╯┬┴", "┃━┏┓┗┛┯┷", "║═╔╗╚╝╤╧"
_NEVER_TAKEN, _TAKEN, _LAST_TAKEN = range(3)
_ARROW_STYLES = ("bright_black", "", "bold blue")


@dataclass
class Painter:
    layout: Layout
    trail: Trail
    seq: int
    active_style: str = "bold green"
    selected: str | None = None
    has_breakpoint: Callable[[Node], bool] = lambda node: False
    with_findings: Collection[str] = ()

    def __post_init__(self) -> None:
        position = self.trail.position(self.seq)
        self._arrived_by = position.arrived_by
        self.active: Collection[str] = {outer for node in position.active for outer in self.trail.lineage(node)}

    def row(self, y: int) -> Text:
        row = self.layout.rows[y]
        pieces = {x: Text(*self._stroke(strokes)) for x, strokes in row.strokes.items()}
        for x, arrow in row.labels.items():
            for covered in range(x, x + cell_len(arrow.label)):
                pieces.pop(covered, None)
            pieces[x] = Text(arrow.label, _ARROW_STYLES[self._use(arrow)])
        for placed in row.boxes:
            pieces[placed.left] = self._inside(placed) if y == placed.top + 1 else self._border(placed, y)
        for frame in row.frames:
            pieces |= self._frame(frame, y)
        line, reached = Text(no_wrap=True, end=""), 0
        for x in sorted(pieces):
            line.append(" " * (x - reached)).append_text(pieces[x])
            reached = x + pieces[x].cell_len
        return line

    def _frame(self, frame: Frame, y: int) -> dict[int, Text]:
        inner, style = frame.width - 2, "bright_black"
        if y == frame.top:
            title = Text(f" {frame.box.title} ", "bold default" if frame.box.node.id in self.active else "")
            return {frame.left: Text.assemble("┌┈", title, "┈" * (inner - 1 - title.cell_len), "┐", style=style)}
        if y == frame.top + frame.height - 1:
            return {frame.left: Text(f"└{'┈' * inner}┘", style)}
        return {frame.left: Text("┊", style), frame.left + inner + 1: Text("┊", style)}

    def _use(self, arrow: Arrow) -> int:
        if any(edge in self._arrived_by for edge in arrow.edges):
            return _LAST_TAKEN
        return _TAKEN if any(self.trail.visits(edge, self.seq) for edge in arrow.edges) else _NEVER_TAKEN

    def _stroke(self, strokes: list[tuple[Arrow, int]]) -> tuple[str, str]:
        arrow, directions = max(strokes, key=lambda stroke: self._use(stroke[0]))
        use = self._use(arrow)
        lines = _HEAVY if use == _LAST_TAKEN else _LIGHT if arrow.is_declared else _DASHED
        joined = functools.reduce(operator.or_, (each for _, each in strokes))
        if joined in _SHAPES or (use == _LAST_TAKEN and joined == UP | DOWN | RIGHT):
            return lines[_SHAPES.index(directions)] if joined in _SHAPES else "┣", _ARROW_STYLES[use]
        return "├" if joined == UP | DOWN | RIGHT else "┼", _ARROW_STYLES[use]

    def _look(self, placed: PlacedBox) -> tuple[str, str]:
        node = placed.box.node
        if node.id in self.active and not placed.box.is_outside:
            return _HEAVY, self.active_style
        lines = _DOUBLE if node.final else _LIGHT if placed.box.is_declared else _DASHED
        return lines, "" if self.trail.visits(node.id, self.seq) else "bright_black"

    def _border(self, placed: PlacedBox, y: int) -> Text:
        (lines, style), is_top = self._look(placed), y == placed.top
        border = Text(lines[2 if is_top else 4], style)
        for x in range(placed.left + 1, placed.left + placed.width - 1):
            arrow, is_head = placed.ports.get((x, y), (None, False))
            if arrow is not None and is_head:
                use = self._use(arrow)
                border.append(("▼▲" if use else "▽△")[not is_top], _ARROW_STYLES[use] or "not bold default")
            else:
                border.append(lines[1 if arrow is None else 7 if is_top else 6])
        return border.append(lines[3 if is_top else 5])

    def _inside(self, placed: PlacedBox) -> Text:
        (lines, style), box = self._look(placed), placed.box
        visits = self.trail.visits(box.node.id, self.seq)
        text = Text("⊞ " * box.opens + box.title)
        if box.node.final and box.node.id in self.active and visits < 2 and self.trail.chart.kind:
            text.append(" ◎")  # Its border now says that it is active.
        if visits > 1:
            text.append(
                f" ×{visits}" if visits < 100 else f"×{visits}" if visits < 1000 else f"×{min(99, visits // 1000)}k"
            )
        for arrow in placed.loops:
            text.append(loop_text(arrow), _ARROW_STYLES[self._use(arrow)] or "not bold default")
        room = placed.width - 3 - text.cell_len
        inside = Text.assemble(
            ("●", "bold red") if self.has_breakpoint(box.node) else " ", " " * ((room - 1) // 2), text
        )
        inside.pad_right(placed.width - 2 - inside.cell_len)
        if box.node.id in self.with_findings and inside.plain.endswith(" "):
            inside = Text.assemble(inside[:-1], ("!", "bold yellow"))
        if box.node.id == self.selected:
            inside.stylize("reverse", 1, len(inside) - 1)
        arrow_in, _ = placed.ports.get((placed.left, placed.top + 1), (None, False))
        left = lines[0] if arrow_in is None else "▶" if self._use(arrow_in) else "▷"
        return Text.assemble(left, inside, lines[0], style=style)
