"""An agent for `langgraph dev`, whose model asks for one refund and then repeats the result."""

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

VERB = "paid"


class Scripted(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        asked = [{"name": "refund", "args": {"amount": 900}, "id": "c1"}]
        reply = AIMessage(messages[-1].content) if messages[-1].type == "tool" else AIMessage("", tool_calls=asked)
        return ChatResult(generations=[ChatGeneration(message=reply)])


async def refund(amount: int) -> str:
    """Refunds an order."""
    return f"{VERB} {amount}"


graph = create_agent(Scripted(), [refund])
