import asyncio
import dataclasses

from pydantic_ai import Agent, CustomEvent, RunCancelled, RunContext
from pydantic_ai.capabilities import Capability

from .chat_models import chat
from .driving import parts


@dataclasses.dataclass(kw_only=True)
class Progress(CustomEvent):
    percent: int


async def prepare(ctx: RunContext):
    print("REAL prepare\n", end="")
    ctx.load_capability("extra")
    await ctx.emit(Progress(percent=50))


async def stop(ctx: RunContext, lingers: bool):
    print("REAL stop\n", end="")
    ctx.cancel()
    if lingers:
        await asyncio.Event().wait()


async def show(ctx, events):
    print([event.percent async for event in events if isinstance(event, Progress)])


extra = Capability(id="extra", description="More.", instructions="Be thorough.", defer_loading=True)
agent = Agent(chat(), tools=[prepare, stop], capabilities=[extra])
for prompt in ("prepare {}", 'load_capability {"id":"extra"}', 'stop {"lingers":false}', 'stop {"lingers":true}'):
    try:
        print([part.part_kind for part in parts(agent.run_sync(prompt, event_stream_handler=show).all_messages())])
    except RunCancelled:
        print("cancelled")
