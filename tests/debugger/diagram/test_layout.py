import itertools
import re

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from agdbg.diagram.layout import DOWN, LEFT, RIGHT, UP, lay_out
from agdbg.diagram.paint import Painter
from agdbg.diagram.picture import level_showing, picture_of
from agdbg.model.trail import Trail
from agent_hook.protocol.events import Edge, Graph, Node
from agent_hook.statechart.reading import read_machine

STEPS = {UP: (0, -1, DOWN), DOWN: (0, 1, UP), LEFT: (-1, 0, RIGHT), RIGHT: (1, 0, LEFT)}
NAMES = ["a", "review", "a_rather_long_name", "日本語", "b", "pay", "[bold]", "c", "d", "e"]
EVENTS = [None, None, "GO", "A_LONG_EVENT", "是"]


def trail_of(edges):
    trail, edges = Trail(), list(edges)
    names = dict.fromkeys(["a", *(name for edge in edges for name in edge[:2])])
    nodes = [Node(id=name, name=name, initial=name == "a") for name in names]
    trail.declare(Graph(nodes=nodes, edges=[Edge(source=s, target=t, event=event) for s, t, event in edges]))
    return trail


def drawing(trail, seq=0, level=None):
    layout = lay_out(picture_of(trail, level))
    painter = Painter(layout, trail, seq)
    return [painter.row(y).plain for y in range(len(layout.rows))]


def follow(layout, x, y):
    """Walks down from a port as the eye would, straight over crossings, and returns the cells passed."""
    heading, cells = DOWN, []
    while True:
        dx, dy, back = STEPS[heading]
        x, y = x + dx, y + dy
        cells.append((x, y))
        if layout.box_at(x, y):
            return cells
        shapes = [directions for _, directions in layout.rows[y].strokes[x]]
        assert len(shapes) == 1 or sorted(shapes) == [UP | DOWN, LEFT | RIGHT], "two arrows overlap"
        (shape,) = [shape for shape in shapes if shape & back]
        heading = shape - back


@given(st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(NAMES), st.sampled_from(EVENTS)), max_size=24))
def test_every_arrow_can_be_traced_from_its_source_to_its_target(edges):
    trail = trail_of(edges)
    picture = picture_of(trail, None)
    layout, traced = lay_out(picture), []
    for placed in layout.boxes.values():
        traced += placed.loops
        for (x, y), (arrow, head_here) in placed.ports.items():
            assert placed.left < x < placed.left + placed.width - 1
            if y == placed.top:
                continue
            *cells, end = follow(layout, x, y)
            other = layout.box_at(*end)
            assert other.ports[end][0] == arrow
            heads = {placed.box.node.id: head_here, other.box.node.id: other.ports[end][1]}
            assert heads == {arrow.source: arrow.is_two_way, arrow.target: True}
            labels = [
                (range(left, left + cell_len(owner.label)), row, owner)
                for row in {row for _, row in cells}
                for left, owner in layout.rows[row].labels.items()
            ]
            crossed = [owner for span, row, owner in labels if any((column, row) in cells for column in span)]
            assert crossed == [arrow] * bool(arrow.label)
            traced.append(arrow)
    assert sorted(traced, key=repr) == sorted(picture.arrows, key=repr)
    assert {edge for arrow in traced for edge in arrow.edges} == set(trail.edges)
    for row, line in zip(layout.rows, drawing(trail), strict=True):
        boxes = sorted(row.boxes, key=lambda placed: placed.left)
        assert all(left.left + left.width < right.left for left, right in itertools.pairwise(boxes))
        assert cell_len(line) <= layout.width


def test_a_chain_is_drawn_straight_with_the_active_state_and_last_move_in_heavy_lines():
    trail = trail_of([("a", "b", "GO"), ("b", "b", "AGAIN"), ("b", "c", None)])
    for seq, (state, event) in enumerate([("a", None), ("b", "GO"), ("b", "AGAIN")], 1):
        trail.enter(seq, state, event, None)
    assert [line.strip() for line in drawing(trail, seq=3)] == [
        "╭───────╮",
        "│   a   │",
        "╰───┬───╯",
        "GO",
        "┏━━━━━━▼━━━━━━┓",
        "┃ b ×2 ↻AGAIN ┃",
        "┗━━━━━━┯━━━━━━┛",
        "│",
        "╭───▽───╮",
        "│   c   │",
        "╰───────╯",
    ]


def test_what_the_machine_did_not_declare_is_dashed():
    trail = trail_of([("a", "b", None)])
    for seq, state in enumerate(["a", "surprise", "b"], 1):
        trail.enter(seq, state, None, None)
    assert "╎ " in next(line for line in drawing(trail, seq=3) if "surprise" in line)


def test_a_nested_graph_is_a_box_to_open():
    inner = {"initial": "draft", "states": {"draft": {"on": {"OK": "#m.done"}}}}
    graph = read_machine({"id": "m", "initial": "work", "states": {"work": inner, "done": {}}})
    trail = Trail()
    trail.declare(graph)
    trail.enter(1, "work", None, None)
    outer = "\n".join(drawing(trail, seq=1))
    assert "┃  ⊞ work   ┃" in outer and "OK" in outer and "draft" not in outer
    assert "draft" in "".join(drawing(trail, seq=1, level="work"))


def test_a_long_cycle_needs_no_recursion():
    names = [f"n{index}" for index in range(1500)]
    layout = lay_out(picture_of(trail_of((a, b, None) for a, b in itertools.pairwise(["a", *names, "a"])), None))
    assert len(layout.boxes) == 1501 and layout.width < 25


def test_an_agents_tools_are_stacked_beside_one_line():
    trail, calls = Trail(), ["model", "search", "model", "refund", "model", "think"]
    for number, name in enumerate(calls):
        trail.start(2 * number + 1, "model" if name == "model" else "tool", name, None)
        trail.end(2 * number + 2, 2 * number + 1)
    assert drawing(trail, seq=7) == [
        "╭───────────╮",
        "│ model ×2  │",
        "╰─────▲─────╯",
        "      ┃",
        "      ┃ ╭───────────╮",
        "      ┣─▶  search   │",
        "      ┃ ╰───────────╯",
        "      ┃ ┏━━━━━━━━━━━┓",
        "      ┣━▶  refund   ┃",
        "      │ ┗━━━━━━━━━━━┛",
        "      │ ╭───────────╮",
        "      ╰─▷   think   │",
        "        ╰───────────╯",
    ]


@given(
    st.lists(st.tuples(st.sampled_from(NAMES[:5]), st.sampled_from(NAMES[:5]), st.sampled_from(EVENTS)), max_size=8),
    st.lists(st.sampled_from(NAMES[:5]), max_size=8),
)
def test_stacked_tools_overlap_nothing(edges, owners):
    trail = trail_of([*edges, *((name, name, None) for name in NAMES[:5])])
    tools = [Node(id=f"tool{number}", name=f"tool{number}", kind="tool") for number in range(len(owners))]
    trail.declare(
        Graph(
            nodes=tools, edges=[Edge(source=owner, target=tool.id) for owner, tool in zip(owners, tools, strict=True)]
        )
    )
    layout = lay_out(picture_of(trail, None))
    assert all(layout.boxes[tool.id].ports for tool in tools)
    for y, row in enumerate(layout.rows):
        assert not any(layout.box_at(x, y) for x in row.strokes)
        for strokes in row.strokes.values():
            shapes = {directions for _, directions in strokes}
            assert len({arrow.source for arrow, _ in strokes}) == 1 or shapes == {UP | DOWN, LEFT | RIGHT}


def test_parallel_regions_are_framed_side_by_side_each_with_its_active_state():
    def region(first, second):
        return {"initial": first, "states": {first: {"on": {"GO": second, "OUT": "#end"}}, second: {}}}

    regions = {"left": region("a", "b"), "right": {"initial": "c", "states": {"c": {"invoke": {"src": "child"}}}}}
    states = {"both": {"type": "parallel", "states": regions}, "end": {"id": "end"}}
    trail = Trail()
    trail.declare(read_machine({"initial": "both", "states": states}, "statechart"))
    trail.configure(1, ("both.left.a", "both.right.c"), None)
    trail.configure(2, ("both.left.b", "both.right.c"), "GO")
    assert [edge.event for edge in trail.position(2).arrived_by] == ["GO"]
    layout = lay_out(picture_of(trail, level_showing(trail, trail.node_at(2))))
    rows = [Painter(layout, trail, 2).row(y).plain for y in range(len(layout.rows))]
    assert re.fullmatch("┌┈ left ┈+┐┌┈ right ┈+┐", rows[0])
    assert re.findall(r"┃ +([^┃]+?) +┃", "\n".join(rows)) == ["c ⇢ child", "b"]
    assert any("↗ end" in row for row in rows)


def test_the_initial_state_is_on_top_whichever_way_a_pair_of_edges_was_declared():
    layout = lay_out(picture_of(trail_of([("b", "a", None), ("a", "b", None)]), None))
    assert layout.boxes["a"].top < layout.boxes["b"].top
