import asyncio

from dreadnode.agents import Fail, Finish, RetryWithFeedback, events
from dreadnode.agents.engines.native import NativeEngine
from dreadnode.agents.tools import tool
from dreadnode.core.hook import hook
from dreadnode.generators.exceptions import Stop
from dreadnode.generators.generator.base import GenerateParams
from dreadnode.generators.message import Message

import agent_hook

from .fakes import Fake, did, make, refund, report
from .http_provider import provider


@tool
async def first() -> dict:
    await second_ran.wait()
    return {"after": "second"}


@tool
async def second() -> str:
    second_ran.set()
    return "before first"


@tool
@agent_hook.tool
def decorated() -> str:
    did("decorated")
    return "once"


@tool
def broken() -> str:
    raise KeyError("gone")


@tool(catch=False)
def fatal() -> str:
    raise OSError("disk")


@tool(catch=False)
def give_up() -> str:
    raise Finish("enough")


@tool
def stop() -> str:
    return Stop("done")


@tool
def dump() -> str:
    return "line\n" * 7000


@tool
async def delegate() -> Message:
    return Message("tool", (await make("inner", "from inside").run("go")).messages[-1].content, metadata={"a": 1})


@hook(events.ToolStart)
async def deny(event):
    return RetryWithFeedback(feedback="not allowed", tool_call_id=event.tool_call.id)


@hook(events.GenerationStep)
async def judge(event):
    verdicts = Fake(model="judge", params=GenerateParams(), replies=["bad", ValueError("unsure")])
    batch = await verdicts.generate_messages([event.messages] * 2, params=[verdicts.params] * 2)
    print([type(each).__name__ for each in batch])
    return Fail("judged bad")


class Mood(events.AgentEvent):
    level: int


class Moody(NativeEngine):
    async def run_loop(self, ctx):
        yield Mood(level=3)
        async for event in super().run_loop(ctx):
            yield event


async def main():
    global second_ran
    second_ran = asyncio.Event()
    one_by_one = [[(name, "{}")] for name in ("decorated", "broken", "made_up", "dump", "delegate")]
    bad = [[("refund", '{"amount":"x"}')], [("refund", "{oops")]]
    tools = [first, second, decorated, broken, dump, delegate, refund, stop]
    agent = make("busy", [("first", "{}"), ("second", "{}")], *one_by_one, *bad, [("stop", "{}")], tools=tools)
    async with agent.stream("go") as stream:
        print([type(event).__name__ async for event in stream])
    report(agent.trajectory)
    for agent in [
        make("stalls", "hm", stop_conditions=[lambda steps: False], engine=Moody()),
        make("limited", [("lookup", '{"order":"A"}')], max_steps=1),
        make("failing", ValueError("no model")),
        make("fatal", [("fatal", "{}")], tools=[fatal]),
        make("quits", [("give_up", "{}")], tools=[give_up]),
        make("denied", [("refund", '{"amount":1}')], "sorry", hooks=[deny]),
        make("judged", "hi", hooks=[judge]),
        make("in_xml", '<tool-call name="lookup">{"order": "X"}</tool-call>', "ok", tool_mode="json-in-xml"),
        make("real", model=provider(429, {"content": "over http"}), backoff_base_factor=0, backoff_jitter=False),
    ]:
        report(await agent.run("go"))


asyncio.run(main())
