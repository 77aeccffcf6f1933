"""What a graph asks when it is interrupted, as idle entries, and the value that their answers resume it with."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agent_hook.adapters.langgraph.invocation import invocation_of
from agent_hook.capture.edits import edit
from agent_hook.capture.schemas import convert
from agent_hook.capture.walk import capture
from agent_hook.control import catalog
from agent_hook.control.waiting import Waiting
from agent_hook.engine.approvals import Interrupt, approval_events
from agent_hook.engine.calls import Call
from agent_hook.engine.questions import Event
from agent_hook.errors import Refused

_DECISIONS = ("approve", "edit", "reject", "respond")
_RESPONSE = {
    "type": "object",
    "properties": {"message": {"type": "string"}},
    "required": ["message"],
    "additionalProperties": False,
}


class Entry(Interrupt):
    """`interrupt(value)`, or a static interrupt."""

    check_thread: Callable[[], None] | None = None

    def __init__(self, inquiry: "Inquiry", accepts: Mapping[str, Any], prompt: Any) -> None:
        super().__init__(inquiry.call, accepts, prompt)
        self._where = inquiry.where or inquiry.call.where
        self.answer: Event | None = None

    def check(self, event: Event) -> None:
        self.value_of(event)
        if self.check_thread is not None:
            self.check_thread()

    def value_of(self, event: Event) -> Any:
        return event.data


class _Approval(Entry):
    """One tool call that `HumanInTheLoopMiddleware` asks about."""

    def __init__(self, inquiry: "Inquiry", action: dict[str, Any], allowed: Sequence[str], schema: Any = None) -> None:
        self._action, self._allowed, self._decision_schema = action, allowed, schema
        tool = catalog.tools[action["name"]]() if action["name"] in catalog.tools else None
        self._argument_schema: dict[str, Any] = dict(tool.describe()[1]) if tool else {"type": "object"}
        # Arguments that are left out keep the model's values.
        partial = {key: part for key, part in self._argument_schema.items() if key != "required"}
        accepts = approval_events(partial | {"default": action["args"]}) | {"respond": _RESPONSE}
        if "edit" not in allowed:
            accepts["approve"] = accepts["approve"] | {"properties": {}}
        offered = {*allowed, *(["approve"] if "edit" in allowed else [])}
        # The middleware's own wording ends in the call, over several lines and past redaction by key.
        why = str(action.get("description") or "").removesuffix(f"\n\nTool: {action['name']}\nArgs: {action['args']}")
        prompt = f"{action['name']} {json.dumps(capture(action['args']), ensure_ascii=False)}" + (why and f": {why}")
        super().__init__(inquiry, {name: each for name, each in accepts.items() if name in offered}, prompt)
        self.stop.name = action["name"]

    def value_of(self, event: Event) -> Any:
        decision = self._decision(event)
        return convert(decision, self._decision_schema, (event.type,)) if self._decision_schema else decision

    def _decision(self, event: Event) -> dict[str, Any]:
        if event.type != "approve":
            message = event.data.get("reason", event.data.get("message"))
            return {"type": event.type} | ({} if message is None else {"message": message})
        asked = self._action["args"]
        wanted = {**capture(asked), **event.data.get("args", {})}
        args = edit(asked, ("args",), wanted, self._argument_schema, in_place=False)
        if args is asked and "approve" in self._allowed:
            return {"type": "approve"}
        if "edit" not in self._allowed:
            raise Refused(f"the program does not allow edits of {self._action['name']}")
        return {"type": "edit", "edited_action": {"name": self._action["name"], "args": args}}


class Inquiry:
    def __init__(self, call: Call, asked: Any, where: str | None = None) -> None:
        """`asked` is LangGraph's `Interrupt`, or a sentence that describes a static interrupt."""
        self.call = call
        self.asked = asked
        self.where = where
        self.is_static = isinstance(asked, str)
        self.entries: list[Entry] = []

    def new_entries(self, warning: str | None = None) -> list[Entry]:
        """An entry serves one wait: in place first, perhaps, and then parked."""
        invocation = invocation_of(self.call)
        self.entries = self._entries()
        batch: list[Waiting] = []
        for entry in self.entries:
            entry.batch = batch
            entry.warning = warning or (invocation.warning if invocation and not invocation.is_over else None)
        return self.entries

    @property
    def _is_batch(self) -> bool:
        value = None if self.is_static else self.asked.value
        return isinstance(value, dict) and value.keys() == {"action_requests", "review_configs"}

    def _entries(self) -> list[Entry]:
        if self.is_static:
            return [Entry(self, {"resume": None}, self.asked)]
        value, schema = self.asked.value, self.asked.response_schema
        if self._is_batch:
            reviews = zip(value["action_requests"], value["review_configs"], strict=True)
            return [_Approval(self, action, review["allowed_decisions"]) for action, review in reviews]
        if isinstance(value, dict) and value.get("type") == "tool_approval" and isinstance(schema, dict):
            allowed = [word for word in _DECISIONS if f"'const': '{word}'" in repr(schema)]
            if allowed:
                return [_Approval(self, value, allowed, schema)]
        return [Entry(self, {"resume": schema if isinstance(schema, dict) else Any}, value)]

    @property
    def is_answered(self) -> bool:
        return all(entry.answer is not None for entry in self.entries)

    def resume_value(self) -> Any:
        values = [entry.value_of(entry.answer) for entry in self.entries if entry.answer is not None]
        return {"decisions": values} if self._is_batch else values[0]
