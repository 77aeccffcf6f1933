"""Which graphs an edit of the state changes, and whether it can take effect in them."""

import itertools
from collections.abc import Iterator
from typing import Any

from langgraph.types import Command

from agent_hook.adapters.langgraph import channels
from agent_hook.adapters.langgraph.invocation import Invocation
from agent_hook.capture.shapes import is_pydantic_model, public_attributes
from agent_hook.capture.walk import capture
from agent_hook.errors import Refused
from agent_hook.protocol.values import ABSENT, same


def share_of(
    graph: Invocation, owners: dict[str, Invocation], old: dict[str, Any], changed: dict[str, Any]
) -> dict[str, Any]:
    """What an edit changes in one graph. One around a subgraph would otherwise bring back what it had handed in."""
    share = {}
    for key, new in changed.items():
        own = graph.values.get(key, ABSENT)
        if owners[key] is not graph and not _hands_its_state_to(graph, owners[key]):
            continue
        if owners[key] is graph or (own is not ABSENT and same(capture(own), capture(old.get(key)))):
            share[key] = new
        elif channels.holds_messages(own) and channels.holds_messages(old.get(key)) and isinstance(new, list):
            handed_in, inside = [each.id for each in own], [each.id for each in old[key]]
            if inside[: len(handed_in)] == handed_in:
                added = set(inside[len(handed_in) :])
                share[key] = list(itertools.takewhile(lambda each: each.id not in added, new))  # noqa: B023
    return share


def _hands_its_state_to(graph: Invocation, inner: Invocation) -> bool:
    """Not through a `Send` or a node's own code, where a key of the same name may mean something else."""
    between = itertools.takewhile(lambda each: each is not graph, inner.lineage())
    return all(getattr(each.parent, "is_subgraph", False) for each in between)


def check_edit(owner: Invocation, key: str, value: Any) -> None:
    channels.check_writable(owner.loop, key, value)
    if not channels.has_reducer(owner.loop.channels[key]):
        for step in list(owner.steps.values()):
            if not step.pending and key in _updated_keys(step.result):
                advice = f"edit its result instead: set result.{'update.' * isinstance(step.result, Command)}{key}"
                raise Refused(
                    f"{step.name} has returned a new {key}, which would replace this edit; "
                    + ("edit it at the next step" if step.frame.ended else advice)
                )
    schema: Any = owner.graph.builder.state_schema
    if is_pydantic_model(schema) and key in schema.model_fields:
        try:
            schema.__pydantic_validator__.validate_assignment(schema.model_construct(**owner.values), key, value)
        except ValueError as error:
            raise Refused(f"state.{key}: {' '.join(str(error).splitlines()[2:3]).strip() or error}") from None


def _updated_keys(update: Any) -> Iterator[str]:
    if isinstance(update, Command):
        yield from _updated_keys(update.update)
    elif isinstance(update, list | tuple):
        for part in update:
            yield from _updated_keys(part)
    else:
        yield from update if isinstance(update, dict) else public_attributes(update)
