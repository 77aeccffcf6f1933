import asyncio
import gc
import weakref

from pydantic_ai import Agent, ModelHTTPError, ModelRetry, RunContext, UserError
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel

from .desk import desk
from .driving import ENTRIES, drive, parts, scripted


def agent_with(*wanted, model=None, **options):
    agent = Agent(model or scripted(*wanted), **options)

    @agent.tool
    def add(ctx: RunContext, a: int, b: int = 1):
        return [a + b, len(ctx.capabilities)]

    @agent.tool_plain
    def flaky():
        raise ModelRetry("again")

    @agent.tool_plain
    async def broken():
        raise KeyError("k")

    return agent


def down(messages, info):
    raise ModelHTTPError(503, "down")


async def down_streamed(messages, info):
    down(messages, info)
    yield


async def cut_off(messages, info):
    yield "half"
    raise ConnectionError("cut")


failing = FunctionModel(down, stream_function=down_streamed)
agents = [
    agent_with(("add", {"a": 1}), ("flaky", {}), ("add", "{not json"), ("made_up", {})),
    agent_with(("broken", {})),
    agent_with(("flaky", {}), retries=0),
    agent_with(model=scripted(streams=False)),
    agent_with(model=failing),
    agent_with(model=FunctionModel(down, stream_function=cut_off)),
    agent_with(model=FallbackModel(failing, scripted())),
    Agent("test", output_type=list[int]),
    desk,
]
for agent in agents:
    for entry in ENTRIES:
        try:
            output, result, seen = drive(entry, agent, "hi")
            told = [(part.part_kind, getattr(part, "content", None)) for part in parts(result.all_messages())]
            print(entry, output, seen, told, result.usage)
        except Exception as error:
            print(entry, repr(error), repr(error.__cause__))


async def leave_early():
    named_in_iter, named_in_stream = Agent(scripted()), Agent(scripted())
    async with named_in_iter.iter("hi") as run:
        await anext(run)
    async with named_in_stream.run_stream("a long enough prompt") as result:
        pass
    print(named_in_iter.name, named_in_stream.name, run.result, result.is_complete)


asyncio.run(leave_early())
named_in_sync = Agent(scripted())
named_in_sync.run_sync("hi")
print(named_in_sync.name)


class Connection:
    pass


deps = Connection()
gone = weakref.ref(deps)
desk.run_sync("hi", deps=deps)
del deps
gc.collect()
print("freed", gone() is None)
try:
    Agent().run_sync("hi")
except UserError as error:
    print(error)
