"""What model and tool calls share in a replay."""

from agent_hook.adapters.langgraph.editable_call import EditableCall
from agent_hook.engine.answer import Answer


class AnswerableCall(EditableCall):
    """An answer is played where the model or tool would run, so that LangChain's callbacks and streams see it."""

    stand_in: Answer | None = None

    def take_answer(self, answer: Answer) -> str | None:
        self.is_replayed, self.usage, self.stand_in = True, answer.usage, answer
        return None

    def take_stand_in(self) -> Answer | None:
        answer, self.stand_in = self.stand_in, None
        return answer
