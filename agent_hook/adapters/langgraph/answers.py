"""What model and tool calls share in a replay: values and errors that are kept with their types."""

from typing import Any

from agent_hook.adapters.langgraph.editable_call import EditableCall
from agent_hook.capture.types import describe_types, revive
from agent_hook.capture.walk import capture
from agent_hook.errors import Refused
from agent_hook.protocol.values import Json, is_placeholder, leaves
from agent_hook.replay.answer import Answer


class AnswerableCall(EditableCall):
    """An answer is played where the model or tool would run, so that LangChain's callbacks and streams see it."""

    stand_in: Answer | None = None

    def take_answer(self, answer: Answer) -> str | None:
        self.is_replayed, self.usage, self.stand_in = True, answer.usage, answer
        return None

    def take_stand_in(self) -> Answer | None:
        answer, self.stand_in = self.stand_in, None
        return answer


def keep(value: Any) -> Json:
    captured = capture(value)
    types = describe_types(value, captured)
    return {"value": captured} | ({"types": types} if types else {})


def restore(kept: Json, *path: str | int) -> Any:
    """Raises `Refused`."""
    if kept is None:
        raise Refused(f"its {path[0]} was redacted or not recorded whole")
    return revive(kept["value"], kept.get("types"), path)


def is_whole(captured: Json) -> bool:
    return not any(is_placeholder(leaf) for _, leaf in leaves(captured))
