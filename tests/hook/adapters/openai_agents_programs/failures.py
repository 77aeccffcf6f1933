import asyncio

import agents
import openai
from agents import Agent, Runner
from desk import connect
from shop import events, go, report


def attempt_with(mode, **settings):
    connect()
    try:
        result = go(mode, Agent(name="Clerk", model="small-1", model_settings=agents.ModelSettings(**settings)))
        report(final=result.final_output, requests=result.context_wrapper.usage.requests)
    except openai.APIStatusError as error:
        report(error=repr(error), status=[error.status_code, error.response.status_code])
    except (openai.APIError, agents.ModelBehaviorError) as error:
        report(error=repr(error), events=events)


async def impatient():
    connect()
    result = Runner.run_streamed(Agent(name="Clerk", model="small-1"), "hello")
    async for event in result.stream_events():
        if getattr(getattr(event, "data", None), "delta", None) == "enough":
            result.cancel()
    report(final=result.final_output)


again = agents.ModelRetrySettings(max_retries=1, policy=lambda context: True, backoff={"initial_delay": 0})
for mode in ("run", "streamed"):
    attempt_with(mode)
    attempt_with(mode, retry=again)
attempt_with("streamed")
asyncio.run(impatient())
