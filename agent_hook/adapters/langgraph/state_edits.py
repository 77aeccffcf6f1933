"""`set state`: which graphs an edit changes, and whether it can take effect in them."""

import itertools
from collections.abc import Iterator
from typing import Any

from langgraph.types import Command

from agent_hook import kit
from agent_hook.adapters.langgraph import channels
from agent_hook.adapters.langgraph.invocation import Invocation
from agent_hook.kit.values import ABSENT, Fields, Json, Path, capture, edit, is_pydantic_model, public_attributes, same


def edit_state(here: Invocation, path: Path, value: Json) -> None:
    """All of the edit applies, in this graph and those around it, or none does."""
    owners = {key: each for each in reversed(list(here.lineage())) for key in each.keys}
    old = here.state()
    types = Fields({key: channels.value_type(owner.loop.channels[key]) for key, owner in owners.items()})
    new = edit(old, path, value, types, in_place=False)
    changed = {key: item for key, item in new.items() if key not in old or item is not old[key]}
    for key in changed:
        if channels.holds_messages(old.get(key)):
            changed[key] = channels.as_messages(changed[key])
    shares = {each: _share_of(each, owners, old, changed) for each in here.lineage()}
    for owner, share in shares.items():
        for key, item in share.items():
            _check_edit(owner, key, item)
    for owner, share in reversed(shares.items()):
        if share:
            owner.write(share)
            channels.announce(owner.loop, share)


def _share_of(
    graph: Invocation, owners: dict[str, Invocation], old: dict[str, Any], changed: dict[str, Any]
) -> dict[str, Any]:
    """The edit's part in one graph. A graph around a subgraph needs it too, or its old value would come back."""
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
    """False across a `Send` or a node's own code, where a key of the same name may mean something else."""
    between = itertools.takewhile(lambda each: each is not graph, inner.lineage())
    return all(getattr(each.parent.owner, "is_subgraph", False) for each in between)


def _check_edit(owner: Invocation, key: str, value: Any) -> None:
    channels.check_writable(owner.loop, key, value)
    if not channels.has_reducer(owner.loop.channels[key]):
        for step in [each.handle for each in list(owner.steps.values())]:
            if not step.is_pending and key in updated_keys(step.result):
                advice = f"edit its result instead: set result.{'update.' * isinstance(step.result, Command)}{key}"
                raise kit.Refused(
                    f"{step.name} has returned a new {key}, which would replace this edit; "
                    + ("edit it at the next step" if step.has_ended else advice)
                )
    schema: Any = owner.graph.builder.state_schema
    if is_pydantic_model(schema) and key in schema.model_fields:
        try:
            schema.__pydantic_validator__.validate_assignment(schema.model_construct(**owner.values), key, value)
        except ValueError as error:
            raise kit.Refused(f"state.{key}: {' '.join(str(error).splitlines()[2:3]).strip() or error}") from None


def updated_keys(update: Any) -> Iterator[str]:
    if isinstance(update, Command):
        yield from updated_keys(update.update)
    elif isinstance(update, list | tuple):
        for part in update:
            yield from updated_keys(part)
    else:
        yield from update if isinstance(update, dict) else public_attributes(update)
