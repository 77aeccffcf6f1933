import asyncio

from pydantic_ai import Agent
from pydantic_ai.capabilities import Hooks

from .driving import drive_async

hooks = Hooks()


@hooks.on.after_model_request
async def seen(ctx, *, request_context, response):
    print("hook saw", request_context.model.model_name, len(response.parts))
    return response


@hooks.on.model_request_error
async def failed(ctx, *, request_context, error):
    raise error


async def main():
    for capabilities in ([], [hooks]):
        agent = Agent("openai-chat:gpt-4o", capabilities=capabilities)
        agent.tool_plain(name="ping")(lambda: "pong")
        for entry in ("run", "run_stream", "run_stream_events"):
            output, result, seen = await drive_async(entry, agent, "hi")
            print(output, seen, result.usage, result.all_messages()[1].parts)
        async with agent.run_stream("hi") as result:
            async for _ in result.stream_text(debounce_by=None):
                await result.cancel()
                break
        print(result.cancelled, result.response.state)


asyncio.run(main())
