"""A tool's output in a recording, and what it changed in place in the run's context or state."""

import contextlib
import dataclasses
import json
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.types import Command, Send, interrupt

from agent_hook import kit
from agent_hook.kit.values import Json, capture, is_whole, keep, leaves, members_of, public_attributes, restore, same

_MADE_ANEW = ("content", "tool_call_id", "type")
_PLAIN_MESSAGE = vars(ToolMessage("", tool_call_id=""))


def as_content(result: Any) -> str:
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)


def keep_message(message: ToolMessage, result: Any, name: str) -> Json:
    """Only what differs from the message that the result alone would make."""
    plain, members = _PLAIN_MESSAGE | {"name": name}, vars(message) | (message.model_extra or {})
    fields = {key: part for key, part in members.items() if key not in _MADE_ANEW and part != plain.get(key)}
    return keep(fields | ({} if message.content == as_content(result) else {"content": message.content}))


def restore_message(kept: Json, result: Any, name: str, call_id: str) -> ToolMessage:
    return ToolMessage(**{"content": as_content(result), "name": name, **restore(kept, "result")}, tool_call_id=call_id)


def keep_handoff(command: Any) -> Json:
    """A `Command` that holds a `Send`, which is no record and so is not captured. None for any other value."""
    if not isinstance(command, Command):
        return None
    is_single = not isinstance(command.goto, list | tuple)
    targets: Any = [command.goto] if is_single else command.goto
    if not any(isinstance(each, Send) for each in targets):
        return None
    goto = [public_attributes(each) if isinstance(each, Send) else each for each in targets]
    return keep(dataclasses.replace(command, goto=goto[0] if is_single else goto))


def restore_handoff(kept: Json) -> Any:
    def target(each: Any) -> Any:
        return Send(**each) if isinstance(each, dict) else each

    command = restore(kept, "result")
    goto = [target(each) for each in command.goto] if isinstance(command.goto, list) else target(command.goto)
    return dataclasses.replace(command, goto=goto)


def unless_secret(written: list[Json]) -> list[Json]:
    """The redactor does not know a credential by its pieces."""
    text = "".join(leaf for each in written for _, leaf in leaves(each["value"]) if isinstance(leaf, str))
    return written if is_whole(capture(text)) else [None]


def with_ids(recorded: Json, new_ids: dict[str, str]) -> Json:
    if isinstance(recorded, dict):
        return {key: with_ids(part, new_ids) for key, part in recorded.items()}
    if isinstance(recorded, list):
        return [with_ids(part, new_ids) for part in recorded]
    return new_ids.get(recorded, recorded) if isinstance(recorded, str) else recorded


class WatchedMembers:
    """The `context=` of a graph's call, or the values of its state, which a tool may be given and change in place."""

    def __init__(self, name: str, holder: Any) -> None:
        self._name, self._holder = name, holder
        self._before = {key: capture(part) for key, part in self._members().items()}

    def _members(self) -> dict[Any, Any]:
        members = members_of(self._holder)
        return dict(members) if isinstance(members, dict) else {}

    def keep_changes(self) -> Json:
        now, before = self._members(), self._before
        changed = {key: part for key, part in now.items() if key not in before or not same(capture(part), before[key])}
        removed = [key for key in before if key not in now]
        return keep(changed) | {"removed": removed} if changed or removed else None

    def apply(self, kept: Json) -> None:
        """In place, since the program may hold the lists and dicts inside. Raises `Refused`."""
        members = self._members()
        stored = self._holder if isinstance(self._holder, dict) else getattr(self._holder, "__dict__", {})
        for key, new in restore(kept, self._name).items():
            old: Any = members.get(key)
            if isinstance(old, list | dict | set) and isinstance(new, type(old)):
                old.clear()
                getattr(old, "extend" if isinstance(old, list) else "update")(new)
            elif isinstance(self._holder, dict):
                stored[key] = new
            else:
                try:
                    setattr(self._holder, key, new)
                except (AttributeError, TypeError, ValueError):
                    raise kit.Refused(f"it changed {self._name}.{key}, and that cannot be done again") from None
        for key in kept["removed"]:
            stored.pop(key, None)


class StandInTool(BaseTool):
    """Gives an output under another tool's name and callbacks."""

    answer: Any
    stream_writer: Any
    times_to_ask: int

    @classmethod
    def of(cls, tool: Any, answer: kit.Answer, stream_writer: Any, times_to_ask: int) -> "StandInTool":
        names = "name", "description", "callbacks", "tags", "metadata", "verbose"
        shared = {name: getattr(tool, name) for name in names}
        return cls(answer=answer, stream_writer=stream_writer, times_to_ask=times_to_ask, **shared)

    def _to_args_and_kwargs(self, *args: Any, **options: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (), {}

    def _run(self, *args: Any, **options: Any) -> Any:
        for _ in range(self.times_to_ask):  # The node's next `interrupt()` must not get the answer meant for the tool.
            with contextlib.suppress(GraphInterrupt):
                interrupt(None)
        for chunk in self.answer.chunks or () if self.stream_writer else ():
            self.stream_writer(chunk)
        if self.answer.error is not None:
            raise self.answer.error
        return self.answer.result

    async def _arun(self, *args: Any, **options: Any) -> Any:
        return self._run()
