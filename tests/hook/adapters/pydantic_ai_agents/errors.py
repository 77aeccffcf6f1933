import asyncio

import pydantic
from pydantic_ai import Agent, ModelHTTPError, Tool, UsageLimits
from pydantic_ai.capabilities import ModelFallback
from pydantic_ai.models.fallback import FallbackModel

from .chat_models import chat


def broken():
    print("REAL broken\n", end="")
    raise KeyError("no such order")


def invalid():
    pydantic.TypeAdapter(int).validate_python("x")


async def read(agent, most=None, cancels=False, **options):
    async with agent.run_stream("Hello.", **options) as result:
        async for text in result.stream_text(delta=True, debounce_by=None):
            print(text)
            if text == most:
                if not cancels:
                    break
                await result.cancel()
    return result.response.state


async def run(agent):
    result = await agent.run("Hello.")
    return result.output, result.usage, [each.error for each in result.response.failed_attempts or ()]


async def main():
    for attempt in (
        run(Agent(chat("busy"))),
        read(Agent(chat("busy"))),
        read(Agent(chat("cut"))),
        read(Agent(chat()), "nd goo"),
        read(Agent(chat()), "nd goo", cancels=True),
        read(Agent(chat()), usage_limits=UsageLimits(output_tokens_limit=1)),
        run(Agent(FallbackModel(chat("busy"), chat()))),
        run(Agent(FallbackModel(chat("busy"), chat("busy")))),
        run(Agent(chat("busy"), capabilities=[ModelFallback(chat())])),
        run(Agent(chat("tools"), tools=[broken])),
        run(Agent(chat("tools"), tools=[Tool(invalid, name="broken")])),
    ):
        try:
            print(await attempt)
        except Exception as error:
            print(type(error), error, getattr(error, "status_code", None), getattr(error, "exceptions", None))
            print(type(error.__cause__) if isinstance(error, ModelHTTPError) else "")


asyncio.run(main())
