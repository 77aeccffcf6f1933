"""The input that a running node holds. It may change that in place, and it does not see later edits of the state."""

import contextlib
import copy
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Command

from agent_hook.adapters.langgraph import channels
from agent_hook.adapters.langgraph.invocation import Invocation
from agent_hook.capture.copying import copied
from agent_hook.capture.shapes import public_attributes
from agent_hook.capture.walk import capture
from agent_hook.protocol.values import Json, is_whole, same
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

    @shielded
    def start_over(self) -> None:
        """Without its own changes, as on a resume. Without the user's too: its calls give their first outcomes."""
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
        has_reducer = channels.has_reducer(self._graph.loop.channels[key])
        if has_reducer and not isinstance(returned, dict):  # An equal number or item may be meant as one more.
            is_conversation = isinstance(returned, list) and isinstance(old, list) and isinstance(edited, list)
            return self._with_edited_messages(key, returned, old, edited) if is_conversation else returned
        if _is_unchanged(returned, old):
            return edited
        are_lists = all(isinstance(each, list) for each in (old, edited, returned))
        if are_lists and old and _is_unchanged(returned[: len(old)], old):
            return [*edited, *returned[len(old) :]]
        if not has_reducer:
            self.replaced_edits.add(key)
        return returned

    def _with_edited_messages(self, key: str, returned: list[Any], old: list[Json], edited: list[Any]) -> list[Any]:
        """`add_messages` replaces a message by a returned one of the same id."""
        was = {each["id"]: each for each in old if isinstance(each, dict) and isinstance(each.get("id"), str)}
        now = {each.id: each for each in edited if isinstance(each, BaseMessage)}
        kept = []
        for message in returned:
            known = message.id if isinstance(message, BaseMessage) else None
            if known is None or known not in was or (known in now and same(capture(now[known]), was[known])):
                kept.append(message)
            elif _is_unchanged(message, was[known]):
                kept += [now[known]] if known in now else []
            else:
                kept.append(message)
                self.replaced_edits.add(key)
        return kept


def _is_unchanged(value: Any, captured: Json) -> bool:
    return is_whole(captured) and same(capture(value), captured)
