import asyncio

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from agent_hook.testing import script
from tests.hook.adapters.langgraph_agents.basics import out, thread
from tests.hook.adapters.langgraph_agents.shop import ask, model, shop

wants = {"tool_calls": [{"name": "pay", "args": {"amount": 900}}]}
guarded = shop(middleware=[HumanInTheLoopMiddleware({"pay": True})], checkpointer=InMemorySaver())
replies = [wants, AIMessage("Paid."), "streamed", TimeoutError("slow")]
with script(replies=replies, results={"pay": [{"paid": 1}]}, events=[("approve", {"args": {"amount": 1}})]) as run:
    out([each.text.splitlines()[-1] for each in guarded.invoke(ask("hi"), thread("t"))["messages"][2:]])
    out([chunk.text for chunk in model.stream("hi")])
    try:
        asyncio.run(model.ainvoke("hi"))
    except TimeoutError as error:
        out(repr(error))
out(run.states, run.calls[1])
try:
    with script(replies=[wants]):
        shop().invoke(ask("hi"))
except AssertionError as error:
    out(str(error))
