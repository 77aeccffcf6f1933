import asyncio
import threading

import agents
from agents import Agent, RunContextWrapper, Runner, function_tool
from desk import Basket, Item
from shop import ask, report, script

import agent_hook

begun, tripped = threading.Event(), threading.Event()


@function_tool
def hoard(context: RunContextWrapper) -> str:
    context.context.items.append(Item(name="early"))
    begun.set()
    tripped.wait()
    context.context.items.append(Item(name="late"))


@agent_hook.model
async def judge():
    await asyncio.to_thread(begun.wait)


@agents.input_guardrail
async def guard(context, agent, given):
    await judge()
    return agents.GuardrailFunctionOutput(None, tripwire_triggered=True)


async def main():
    clerk = Agent(name="Clerk", model=script([ask("hoard")]), tools=[hoard], input_guardrails=[guard])
    async with agent_hook.run("shop", state=(basket := Basket())):
        try:
            await Runner.run(clerk, "hello", context=basket)
        except agents.InputGuardrailTripwireTriggered:
            report(basket=basket)
        tripped.set()
        await asyncio.get_running_loop().shutdown_default_executor()
    report(basket=basket)


asyncio.run(main())
