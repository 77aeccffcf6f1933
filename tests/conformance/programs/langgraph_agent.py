import asyncio
import sys

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def refund(amount: int) -> str:
    """Pays money back."""
    print("RAN", amount)
    return f"paid={amount}"


agent = create_agent(ChatOpenAI(model="small", max_retries=0), [refund])
question = {"messages": [{"role": "user", "content": "Help."}]}
match sys.argv[1]:
    case "sync":
        print("ANSWER", agent.invoke(question)["messages"][-1].content)
    case "async":
        print("ANSWER", asyncio.run(agent.ainvoke(question))["messages"][-1].content)
    case "streamed":
        chunks = agent.stream(question, stream_mode="messages")
        print("ANSWER", "".join(chunk.content for chunk, _ in chunks if chunk.type != "tool"))
