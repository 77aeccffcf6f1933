import asyncio
import dataclasses

import agents
import openai
import pydantic
from agents import Agent, RunContextWrapper, function_tool
from shop import events, go, ran, refund, report


@dataclasses.dataclass
class Basket:
    owner: str = "Ann"
    items: list = dataclasses.field(default_factory=list)
    read: int = 0


class Item(pydantic.BaseModel):
    name: str


@function_tool
async def add(context: RunContextWrapper, name: str) -> Item:
    ran.append(["add", name])
    context.context.items.append(Item(name=name))
    await asyncio.sleep(0.05 if name == "slow" else 0)
    return Item(name=name)


def connect(api="responses"):
    agents.set_default_openai_api(api)
    agents.set_default_openai_client(openai.AsyncOpenAI(max_retries=0), use_for_tracing=False)


def desk(mode, api="responses"):
    connect(api)
    expert = Agent(name="Expert", instructions="Be exact.", model="large-1", tools=[refund])
    tools = [add, expert.as_tool("consult", "Asks.")]
    clerk = Agent(name="Clerk", instructions="Be brief.", model="small-1", tools=tools, output_type=Item)
    result = go(mode, clerk, context=(basket := Basket()))
    usage = result.context_wrapper.usage
    report(
        final=repr(result.final_output),
        basket=basket,
        events=events,
        usage=usage,
        raw=result.raw_responses,
        history=result.to_input_list(),
    )
