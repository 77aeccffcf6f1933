from pydantic_ai import Agent
from pydantic_ai.models.function import FunctionModel

from .driving import drive


async def stream(messages, info):
    if messages[0].parts[0].content == "late":
        yield "half"
    raise ConnectionError("cut")


agent = Agent(FunctionModel(stream_function=stream, model_name="small"))
for entry in ("run_stream", "run_stream_events"):
    for prompt in ("early", "late"):
        try:
            print(drive(entry, agent, prompt)[0])
        except ConnectionError as error:
            print(error)
