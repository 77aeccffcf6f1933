import asyncio

from pydantic_ai import Agent

from .driving import scripted

agent = Agent(scripted())


async def with_run_stream(seen):
    async with agent.run_stream("hi") as result:
        seen += [await anext(result.stream_text(debounce_by=None)), "read"]
        raise TimeoutError("reader")


async def with_iter(seen):
    async with agent.iter("hi") as run:
        async for node in run:
            if Agent.is_model_request_node(node):
                async with node.stream(run.ctx) as stream:
                    seen += [text async for text in stream.stream_text(debounce_by=None)] + ["read"]


for read in (with_run_stream, with_iter, with_run_stream):
    seen = []
    try:
        asyncio.run(read(seen))
    except TimeoutError as error:
        print(seen, error)
