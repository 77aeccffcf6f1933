import asyncio

from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.config import get_stream_writer
from langgraph.graph import MessagesState

from tests.hook.adapters.langgraph_agents.basics import Log, chain, out
from tests.hook.adapters.langgraph_agents.shop import ask, model, pay, shop, show, shown

ORDER = ask('pay {"amount": 5} | pay {"amount": 6} | pay {"amount": 7}')
ONE = ask('pay {"amount": 5}')
show(shop().invoke(ORDER))
show(create_agent(ChatOpenAI(model="gpt-test", use_responses_api=True), [pay]).invoke(ONE))
for chunk, about in shop().stream(ONE, stream_mode="messages"):
    out(shown(chunk), about["langgraph_node"])
for message in shop().stream_events(ONE, version="v3").messages:
    out("v3", list(message.text))
for result in shop().batch([ask(f'pay {{"amount": {n}}}') for n in range(4)]):
    show(result)
for chunk in model.stream("outside a graph"):
    out(shown(chunk))
out(shown(next(ChatOpenAI(model="whole", disable_streaming=True).stream("in one piece"))))
out(repr(model.generate([[HumanMessage("x")]]).llm_output), pay.invoke({"amount": 1}))


def talk(state):
    return {"log": [chunk.text for chunk in model.stream("in a node")]}


for chunk, about in chain(Log, talk).stream({}, stream_mode="messages"):
    out(shown(chunk), about["ls_model_name"])


@tool
def report(runtime: ToolRuntime) -> str:
    "Reports its progress."
    out("REAL report")
    runtime.stream_writer({"done": (1, 2)})
    get_stream_writer()("all")
    return "reported"


out(repr(list(shop(report).stream(ask("report {}"), stream_mode="custom"))), pay.run({"amount": 2}))


async def main():
    show(await shop().ainvoke(ORDER))
    out(await pay.arun({"amount": 3}))
    nested = chain(MessagesState, ("shop", shop(report)))
    async for path, chunk in nested.astream(ask("report {}"), stream_mode="custom", subgraphs=True):
        out(len(path), chunk)
    async for event in shop().astream_events(ONE):
        data = event["data"]
        out(event["event"], event["name"], str(getattr(data.get("chunk", data.get("output")), "content", "")))
    async for chunk in model.astream("awaited"):
        out(shown(chunk))


asyncio.run(main())
