import asyncio

import agents
from agents import Agent, Runner, function_tool
from desk import Basket, add, connect
from shop import attempt, report


def clerk(**options):
    return Agent(name="Clerk", model="small-1", **options)


@agents.input_guardrail
async def judged(context, agent, given):
    verdict = await Runner.run(Agent(name="Judge", model="judge-1"), given, context=context.context)
    context.context.read += 1
    return agents.GuardrailFunctionOutput(output_info=None, tripwire_triggered=verdict.final_output == "Bad.")


@function_tool(failure_error_function=None)
async def fatal() -> str:
    raise KeyError("fatal")


@function_tool
async def endless() -> str:
    await asyncio.Event().wait()


async def both():
    runs = [Runner.run(clerk(tools=[add]), given, context=Basket()) for given in ("add slow", "add quick")]
    report(baskets=[each.context_wrapper.context for each in await asyncio.gather(*runs)])


for mode in ("run", "streamed"):
    for given in ("add fine", "stall"):
        connect()
        attempt(mode, clerk(tools=[add], input_guardrails=[judged]), given, context=(basket := Basket()))
        report(basket=basket)
    connect()
    attempt(mode, clerk(tools=[fatal, endless]), "fail")
    connect()
    attempt(mode, clerk(tools=[add]), "add chained", context=Basket(), auto_previous_response_id=True)
connect()
asyncio.run(both())
