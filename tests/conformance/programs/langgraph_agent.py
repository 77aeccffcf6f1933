import asyncio
import sys

import shop
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

agent = create_agent(ChatOpenAI(model="small", max_retries=0), [shop.refund], system_prompt=shop.INSTRUCTIONS)
question = {"messages": [{"role": "user", "content": "Help."}]}
match sys.argv[1]:
    case "sync":
        print("ANSWER", agent.invoke(question)["messages"][-1].content)
    case "async":
        print("ANSWER", asyncio.run(agent.ainvoke(question))["messages"][-1].content)
    case "streamed":
        chunks = agent.stream(question, stream_mode="messages")
        print("ANSWER", "".join(chunk.content for chunk, _ in chunks if chunk.type != "tool"))
