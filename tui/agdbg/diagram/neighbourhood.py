"""Cuts a picture that is too tangled to read down to one box and the boxes next to it."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace

from agdbg.diagram.layers import arrows_passing
from agdbg.diagram.picture import Picture
from agent_hook.protocol.events import Edge

_MOST_ARROWS = 1000
_MOST_ARROWS_PASSING_A_ROW = 48
_MOST_PASSES = 3000
_MOST_ARROWS_EACH_WAY = 8


def tangled_parts(picture: Picture) -> set[int]:
    """The `id` of the picture, or of each of its regions, whose arrows nobody could follow if it were drawn whole."""
    if picture.regions:
        return {part for _, inside in picture.regions for part in tangled_parts(inside)}
    if len(picture.arrows) <= _MOST_ARROWS:
        passing = arrows_passing(picture)
        if max(passing) <= _MOST_ARROWS_PASSING_A_ROW and sum(passing) <= _MOST_PASSES:
            return set()
    return {id(picture)}


def readable(picture: Picture, tangled: set[int], centres: Sequence[str], last_taken: Collection[Edge]) -> Picture:
    """Each tangled part is shown around the first of `centres` that it has."""
    if picture.regions and tangled:
        regions = tuple((box, readable(inside, tangled, centres, last_taken)) for box, inside in picture.regions)
        return replace(picture, regions=regions, note=next((each.note for _, each in regions if each.note), ""))
    if id(picture) not in tangled:
        return picture
    boxes = {box.node.id: box for box in picture.boxes}
    centre = next(node for node in itertools.chain(centres, boxes) if node in boxes)
    touching = [arrow for arrow in picture.arrows if centre in (arrow.source, arrow.target)]
    touching.sort(key=lambda arrow: not any(edge in last_taken for edge in arrow.edges))
    arriving = [arrow for arrow in touching if arrow.source != centre][:_MOST_ARROWS_EACH_WAY]
    leaving = [arrow for arrow in touching if arrow.source == centre][:_MOST_ARROWS_EACH_WAY]
    shown = dict.fromkeys([*(arrow.source for arrow in arriving), centre, *(arrow.target for arrow in leaving)])
    left_out = len(touching) - len(arriving) - len(leaving)
    note = f"{len(shown)} of {len(boxes)} nodes" + (f", {left_out} more arrows here" if left_out else "")
    return Picture(tuple(boxes[node] for node in shown), (*arriving, *leaving), centre=centre, note=note)


def is_at_the_rim(picture: Picture, node: str) -> bool:
    """Whether the node is shown only as a neighbour of another, without its own arrows."""
    is_neighbour = picture.centre not in (None, node) and any(box.node.id == node for box in picture.boxes)
    return is_neighbour or any(is_at_the_rim(inside, node) for _, inside in picture.regions)
