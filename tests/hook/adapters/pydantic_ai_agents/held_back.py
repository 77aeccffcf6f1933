import asyncio

from pydantic_ai import Agent
from pydantic_ai.models.function import DeltaToolCall, FunctionModel


async def stream(messages, info):
    for word in ("one ", "two"):
        yield word
    if messages[0].parts[0].content == "broken":
        raise ConnectionError("cut")


async def order(messages, info):
    yield {0: DeltaToolCall(name=info.output_tools[0].name, json_args='{"response": 1}')}


async def main():
    agent = Agent(FunctionModel(stream_function=stream, model_name="small"))
    for prompt, settings in [("kept", {}), ("edited", {}), ("broken", {}), ("timed", {"request_timeout": 600})]:
        pieces = []
        try:
            async with agent.run_stream(prompt, model_settings=settings) as result:
                async for piece in result.stream_text(delta=True, debounce_by=None):
                    pieces.append(piece)
            print(pieces, result.all_messages()[-1].text)
        except ConnectionError as error:
            print(pieces, error)
    async with Agent(FunctionModel(stream_function=order), output_type=int).run_stream("hi") as result:
        print(await result.get_output())


asyncio.run(main())
