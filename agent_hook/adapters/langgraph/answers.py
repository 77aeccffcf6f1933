"""What model and tool calls share in a replay: values and errors that are kept with their types."""

from typing import Any

from pydantic_core import PydanticCustomError, ValidationError

from agent_hook.adapters.langgraph.editable_call import EditableCall
from agent_hook.capture.types import describe_error, describe_types, revive, revive_error
from agent_hook.capture.walk import capture
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure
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

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        if not isinstance(error, ValidationError):
            return super().describe_answer(error)
        lines = [_plain_line(line) for line in error.errors()]
        attributes = describe_error(error) | {"class": "builtins:Exception"}
        return {"error": attributes, "validation": keep({"title": error.title, "lines": lines})}

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        if failure is None or "validation" not in described:
            return super().revive(result, described, failure)
        parts = restore(described["validation"], "error")
        error = ValidationError.from_exception_data(parts["title"], [_error_line(line) for line in parts["lines"]])
        vars(error).update(vars(revive_error(failure, described["error"])))
        return Answer(error=error)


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


def _plain_line(line: Any) -> dict[str, Any]:
    """A validator's own exception is kept as its text."""
    context = {key: str(part) if isinstance(part, Exception) else part for key, part in line.get("ctx", {}).items()}
    # LangChain validates a tool's injected runtime along with its arguments.
    given = line["input"]
    if isinstance(given, dict):
        given = {key: part for key, part in given.items() if type(part).__name__ != "ToolRuntime"}
    return {**line, "input": given} | ({"ctx": context} if context else {})


def _error_line(line: dict[str, Any]) -> Any:
    is_pydantics_own = line.pop("url", None) is not None
    return (
        line if is_pydantics_own else line | {"type": PydanticCustomError(line["type"], line["msg"], line.get("ctx"))}
    )
