from langchain.agents import create_agent
from langchain_core.messages import AIMessageChunk
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import MessagesState

import agent_hook
from tests.hook.adapters.langgraph_agents.basics import ASK, chain


@tool
@agent_hook.tool
def look_up(order: str) -> dict:
    """Finds an order."""
    return {"total": 900}


@agent_hook.step
def closing(state):
    return {"messages": [sum(model.stream("bye"), AIMessageChunk(""))]}


model = ChatOpenAI(model="small-1", temperature=0.5, stream_usage=True)
graph = chain(MessagesState, ("helper", create_agent(model, [look_up])), ("close", closing))
agent_hook.listen()
graph.invoke(ASK)
list(graph.stream(ASK, stream_mode="messages", subgraphs=True))
