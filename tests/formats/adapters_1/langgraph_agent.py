import openai
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver


def refund(amount: int) -> str:
    """Pays money back."""
    print("RAN refund")
    if amount > 500:
        raise ValueError("over the limit")
    return f"paid {amount}"


def close(account: str) -> str:
    """Closes an account."""
    print("RAN close")
    return f"closed {account}"


model = ChatOpenAI(model="small", max_retries=0)
agent = create_agent(model, [refund])
question = {"messages": [{"role": "user", "content": "Help."}]}

print([message.content for message in agent.invoke(question)["messages"]])
print([chunk.content for chunk, _ in agent.stream(question, stream_mode="messages") if chunk.content])
for _ in range(2):
    try:
        agent.invoke(question)
    except (ValueError, openai.BadRequestError) as error:
        print(type(error).__name__)

careful = create_agent(
    model, [close], middleware=[HumanInTheLoopMiddleware({"close": True})], checkpointer=InMemorySaver()
)
print([message.content for message in careful.invoke(question, {"configurable": {"thread_id": "1"}})["messages"]])
