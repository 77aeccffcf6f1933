"""The input that a running node holds. It may change that in place, and it does not see later edits of the state."""

import contextlib
import copy
from collections.abc import Iterable
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Command

from agent_hook.adapters.langgraph import channels
from agent_hook.adapters.langgraph.invocation import Invocation
from agent_hook.capture.copying import copied
from agent_hook.capture.shapes import public_attributes
from agent_hook.capture.walk import capture
from agent_hook.protocol.values import ABSENT, Json, is_whole, same
from agent_hook.shield import shielded


class NodeInput:
    def __init__(self, value: Any, graph: Invocation, *, may_start_over: bool) -> None:
        self.value = value
        self.before_edits: dict[str, Json] = {}
        """What each key of the state held when it was first edited, since the node read it."""
        self.replaced_edits: set[str] = set()
        self._graph = graph
        self._as_given = None
        with contextlib.suppress(Exception):  # A value of any shape.
            self._as_given = copied(value) if may_start_over else None

    def expect_edit(self, keys: Iterable[str]) -> None:
        defaults = {} if isinstance(self.value, dict) else public_attributes(self.value)
        for key in set(keys) - self.before_edits.keys():
            self.before_edits[key] = capture(self._graph.values.get(key, defaults.get(key)))

    @shielded
    def start_over(self) -> None:
        """Gives the node its input as it first was, without the changes that the node made in place."""
        if self._as_given is not None and not same(capture(self.value), capture(self._as_given)):
            self.value = copied(self._as_given)

    @shielded
    def with_edits(self, update: Any) -> Any:
        """Many nodes hand back the whole state, or all its messages. What they only pass on must not undo an edit."""
        if isinstance(update, list):
            return [self.with_edits(part) or part for part in update]
        if isinstance(update, Command):
            kept = {"update": self.with_edits(update.update) or update.update} if update.graph is None else {}
        else:
            members = update if isinstance(update, dict) else public_attributes(update)
            kept = {key: self._with_edit(key, members[key]) for key in self.before_edits if key in members}
        if isinstance(update, dict):
            return update | kept
        update = copy.copy(update) if kept else update
        for key, value in kept.items():
            object.__setattr__(update, key, value)
        return update

    def _with_edit(self, key: str, returned: Any) -> Any:
        old, edited = self.before_edits[key], self._graph.values[key]
        channel = self._graph.loop.channels[key]
        are_lists = all(isinstance(each, list) for each in (old, edited, returned))
        are_dicts = all(type(each) is dict for each in (old, edited, returned))
        if channels.has_reducer(channel):  # Elsewhere an equal number or item may be meant as one more.
            if are_dicts and channels.overwrites(channel, returned) and channels.overwrites(channel, edited):
                return self._with_edited_members(key, returned, old, edited)
            return self._with_edited_messages(key, returned, old, edited) if are_lists else returned
        if _is_unchanged(returned, old):
            return edited
        if are_lists and old and _is_unchanged(returned[: len(old)], old):
            return [*edited, *returned[len(old) :]]
        if are_dicts and old and old.keys() <= returned.keys():
            added = {name: member for name, member in edited.items() if name not in old}
            return added | self._with_edited_members(key, returned, old, edited)
        self.replaced_edits.add(key)
        return returned

    def _with_edited_members(self, key: str, returned: dict[Any, Any], old: Json, edited: dict[Any, Any]) -> Any:
        kept = dict(returned)
        for name, member in returned.items():
            was, now = old.get(name, ABSENT), capture(edited[name]) if name in edited else ABSENT
            if same(was, now):
                continue
            if was is ABSENT or not _is_unchanged(member, was):
                self.replaced_edits.add(key)
            elif name in edited:
                kept[name] = edited[name]
            else:
                del kept[name]
        return kept

    def _with_edited_messages(self, key: str, returned: list[Any], old: list[Json], edited: list[Any]) -> list[Any]:
        """`add_messages` replaces a message by a returned one of the same id."""
        was = {each["id"]: each for each in old if isinstance(each, dict) and isinstance(each.get("id"), str)}
        now = {each.id: each for each in edited if isinstance(each, BaseMessage)}
        by_id = {each.id: each for each in returned if isinstance(each, BaseMessage) and each.id in was}
        kept = self._with_edited_members(key, by_id, was, now)
        ids = (each.id if isinstance(each, BaseMessage) else None for each in returned)
        pairs = zip(ids, returned, strict=True)
        return [kept.get(known, each) for known, each in pairs if known in kept or known not in by_id]


def _is_unchanged(value: Any, captured: Json) -> bool:
    return is_whole(captured) and same(capture(value), captured)
