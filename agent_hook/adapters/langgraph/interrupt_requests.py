"""What a graph asks when it is interrupted, as idle entries, and the value that their answers resume it with."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from langgraph.types import Interrupt

from agent_hook import kit
from agent_hook.adapters.langgraph.tool_catalog import schema_named
from agent_hook.kit.values import Json, capture, convert, edit

_DECISIONS = ("approve", "edit", "reject", "respond")
_RESPONSE = {
    "type": "object",
    "properties": {"message": {"type": "string"}},
    "required": ["message"],
    "additionalProperties": False,
}


class Entry(kit.Interrupt):
    """One idle entry: for `interrupt(value)`, or for a static interrupt."""

    answer: kit.Event | None = None

    def __init__(self, accepts: Mapping[str, Any], prompt: Any, name: str | None = None) -> None:
        super().__init__(accepts, prompt, name=name, check=self.value_of)

    def value_of(self, event: kit.Event) -> Any:
        """What LangGraph is resumed with. Raises `Refused`."""
        return event.data


class _Approval(Entry):
    """One tool call that `HumanInTheLoopMiddleware` asks about."""

    def __init__(self, action: dict[str, Any], allowed: Sequence[str], schema: Json = None) -> None:
        self._action, self._allowed, self._decision_schema = action, allowed, schema
        self._argument_schema = schema_named(action["name"])
        # Arguments that are left out keep the model's values.
        partial = {key: part for key, part in self._argument_schema.items() if key != "required"}
        usual = kit.Approval(action["name"], action["args"], schema=partial | {"default": action["args"]})
        accepts = {**usual.accepts, "respond": _RESPONSE}
        if "edit" not in allowed:
            accepts["approve"] = accepts["approve"] | {"properties": {}}
        offered = {*allowed, *(["approve"] if "edit" in allowed else [])}
        # The middleware's description ends by quoting the arguments, where a secret would escape redaction by key.
        why = str(action.get("description") or "").removesuffix(f"\n\nTool: {action['name']}\nArgs: {action['args']}")
        prompt = f"{action['name']} {json.dumps(capture(action['args']), ensure_ascii=False)}" + (why and f": {why}")
        super().__init__({name: each for name, each in accepts.items() if name in offered}, prompt, action["name"])

    def value_of(self, event: kit.Event) -> Any:
        decision = self._decision(event)
        return convert(decision, self._decision_schema, (event.type,)) if self._decision_schema else decision

    def _decision(self, event: kit.Event) -> dict[str, Any]:
        if event.type != "approve":
            message = event.data.get("reason", event.data.get("message"))
            return {"type": event.type} | ({} if message is None else {"message": message})
        asked = self._action["args"]
        wanted = {**capture(asked), **event.data.get("args", {})}
        args = edit(asked, ("args",), wanted, self._argument_schema, in_place=False)
        if args is asked and "approve" in self._allowed:
            return {"type": "approve"}
        if "edit" not in self._allowed:
            raise kit.Refused(f"the program does not allow edits of {self._action['name']}")
        return {"type": "edit", "edited_action": {"name": self._action["name"], "args": args}}


class InterruptRequest:
    """One of LangGraph's interrupts. It has several entries where the middleware asks about several tool calls."""

    def __init__(self, call: kit.Handle, asked: Interrupt | str, where: str | None = None) -> None:
        """For a static interrupt, `asked` is a sentence that describes it."""
        self.call = call
        self.asked = asked
        self.where = where or call.where
        self.is_static = isinstance(asked, str)
        self.id = None if isinstance(asked, str) else asked.id
        self.entries: list[Entry] = []
        value = getattr(asked, "value", None)
        self._is_batch = isinstance(value, dict) and value.keys() == {"action_requests", "review_configs"}

    def new_entries(self, warning: str | None = None) -> list[Entry]:
        """Each wait needs entries of its own: a request may first be held in place, and then be parked."""
        self.entries = self._entries()
        for entry in self.entries:
            entry.warning, entry.where = warning, self.where
        return self.entries

    def ask(self, warning: str | None = None) -> kit.Pending[list[kit.Event | None]]:
        return self.call.ask(*kit.shielded(self.new_entries)(warning) or (), as_one=True)

    def withdraw(self) -> None:
        for entry in self.entries:
            entry.withdraw()

    def _entries(self) -> list[Entry]:
        if isinstance(self.asked, str):
            return [Entry({"resume": None}, self.asked)]
        value, schema = self.asked.value, self.asked.response_schema
        if self._is_batch:
            reviews = zip(value["action_requests"], value["review_configs"], strict=True)
            return [_Approval(action, review["allowed_decisions"]) for action, review in reviews]
        if isinstance(value, dict) and value.get("type") == "tool_approval" and isinstance(schema, dict):
            allowed = [word for word in _DECISIONS if f"'const': '{word}'" in repr(schema)]
            if allowed:
                return [_Approval(value, allowed, schema)]
        return [Entry({"resume": schema if isinstance(schema, dict) else Any}, value)]

    @property
    def is_answered(self) -> bool:
        return all(entry.answer is not None for entry in self.entries)

    def resume_value(self) -> Any:
        values = [entry.value_of(entry.answer) for entry in self.entries if entry.answer is not None]
        return {"decisions": values} if self._is_batch else values[0]
