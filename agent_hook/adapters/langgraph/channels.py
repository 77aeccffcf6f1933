"""Reads and writes a running graph's state, which LangGraph keeps in one channel for each key."""

import typing
import uuid
from collections.abc import Iterable
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.channels import AnyValue, BinaryOperatorAggregate, EphemeralValue, LastValue, UntrackedValue
from langgraph.types import Overwrite

from agent_hook import kit
from agent_hook.adapters.langgraph.seams import CONFIGURABLE, SENDS, STATE_WORDS, adapter, internal
from agent_hook.kit.values import Fields, capture, same

_SAVING = ("_put_checkpoint", "checkpoint_id_saved", "prev_checkpoint_config", "_delta_channels_forced_snapshot")
_WRAPPERS = (typing.Annotated, typing.Required, typing.NotRequired)


def read(loop: Any, keys: Iterable[str]) -> dict[str, Any]:
    return {key: loop.channels[key].get() for key in keys if loop.channels[key].is_available()}


def due_nodes(loop: Any) -> list[str]:
    """Once a step is done: the nodes that its writes have sent something to, and then those that they trigger."""
    sent = [send.node for send in read(loop, [SENDS]).get(SENDS, ())]
    return sent + sorted(name for name, node in loop.nodes.items() if read(loop, node.triggers))


def has_reducer(channel: Any) -> bool:
    return not isinstance(channel, LastValue | AnyValue | EphemeralValue | UntrackedValue)


def holds_messages(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, BaseMessage) for item in value)


def value_type(channel: Any) -> Any:
    """A new message is typed as a plain object, which `as_messages` then reads the way LangChain does."""
    is_conversation = channel.is_available() and holds_messages(channel.get())
    return list[dict[str, Any]] if is_conversation else _bare(channel.ValueType)


def update_types(loop: Any, keys: Iterable[str]) -> Fields:
    """What a node may return. A key with a reducer takes anything, since only the reducer knows its input."""
    return Fields(
        {key: Any if has_reducer(loop.channels[key]) else _bare(loop.channels[key].ValueType) for key in keys}
    )


def _bare(annotation: Any) -> Any:
    return _bare(typing.get_args(annotation)[0]) if typing.get_origin(annotation) in _WRAPPERS else annotation


def as_messages(items: Any) -> list[BaseMessage]:
    try:
        messages = convert_to_messages(items)
    except (ValueError, NotImplementedError, KeyError, TypeError) as error:
        raise kit.Refused(f'a message is {{"role": …, "content": …}}: {str(error).splitlines()[0]}') from None
    return [message if message.id else message.model_copy(update={"id": str(uuid.uuid4())}) for message in messages]


def check_writable(loop: Any, key: str, value: Any) -> None:
    for owner, names in ((loop, (*_SAVING, "_emit")), ("langgraph.pregel._io", ("map_output_values",))):
        if adapter.require(owner, *names, without="edit the state", loses=STATE_WORDS) is None:
            raise kit.Refused(adapter.lost["set state"])
    trial = loop.channels[key].copy()
    trial.update([_replacement(trial, value)])
    if not same(capture(trial.get()), capture(value)):
        raise kit.Refused(f"state.{key} is kept in a {type(trial).__name__}, whose value cannot be replaced")


def write(loop: Any, changed: dict[str, Any]) -> None:
    """Replaces values past their reducers, in the live channels that routers read and in the checkpoint."""
    versions = loop.checkpoint["channel_versions"]
    version = loop.checkpointer_get_next_version(max(versions.values(), default=None), None)
    for key, value in changed.items():
        loop.channels[key].update([_replacement(loop.channels[key], value)])
        versions[key] = version
        if type(loop.channels[key]).__name__ == "DeltaChannel":
            loop._delta_channels_forced_snapshot.add(key)
    _save_again(loop)


def announce(loop: Any, changed: dict[str, Any]) -> None:
    """A graph returns the last values that it streamed, and streams them only after a node has written some."""
    loop._emit("values", internal("_io").map_output_values, loop.output_keys, list(changed.items()), loop.channels)


def _replacement(channel: Any, value: Any) -> Any:
    takes_first_as_it_is = isinstance(channel, BinaryOperatorAggregate) and not channel.is_available()
    return Overwrite(value) if has_reducer(channel) and not takes_first_as_it_is else value


def _save_again(loop: Any) -> None:
    """Rewrites the checkpoint that this step began from, since an interrupt or an error leaves no newer one.

    It keeps its id, as the tasks' ids and their saved writes derive from that.
    """
    saved_id = loop.checkpoint_id_saved
    if loop.checkpointer is None or (loop.durability == "exit" and loop.checkpoint["id"] != saved_id):
        return
    parent = loop.prev_checkpoint_config and loop.prev_checkpoint_config[CONFIGURABLE].get("checkpoint_id")
    config = loop.checkpoint_config
    loop.checkpoint_config = {**config, CONFIGURABLE: {**config[CONFIGURABLE], "checkpoint_id": parent}}
    loop.checkpoint_id_saved = None
    try:
        loop._put_checkpoint(loop.checkpoint_metadata)
    finally:
        loop.checkpoint_id_saved, loop.checkpoint_config = saved_id, config
