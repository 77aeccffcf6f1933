import re

from dreadnode.agents import Agent
from dreadnode.agents.tools import tool
from dreadnode.generators.generator.base import GeneratedMessage, GenerateParams, Generator, Usage
from dreadnode.generators.message import Message


def did(what):
    with open("did.txt", "a") as log:
        log.write(re.sub("rg-[0-9a-f]+", "ID", what) + "\n")


class Fake(Generator):
    replies: list

    async def supports_function_calling(self):
        return True

    async def generate_messages(self, messages, params):
        return [self.answer(*request) for request in zip(messages, params, strict=True)]

    def answer(self, messages, params):
        did(f"{self.model} saw {[each.content[:80] for each in messages[1:]]} at {params.temperature}")
        reply = self.replies.pop(0)
        if isinstance(reply, Exception):
            return reply
        calls = (
            []
            if isinstance(reply, str)
            else [
                {"id": f"c{len(self.replies)}{at}", "function": {"name": name, "arguments": text}}
                for at, (name, text) in enumerate(reply)
            ]
        )
        message = Message("assistant", "" if calls else reply, tool_calls=calls or None)
        usage = Usage(input_tokens=10, output_tokens=2, total_tokens=12, cache_read_input_tokens=4)
        return GeneratedMessage(message=message, usage=usage, stop_reason="tool_calls" if calls else "stop")


@tool
def refund(amount: int) -> dict:
    "Pays money back."
    did(f"refund {amount}")
    return {"refunded": amount}


@tool
async def lookup(order: str) -> str:
    did(f"lookup {order}")
    return f"{order} is late"


def make(name, *replies, tools=(refund, lookup), model=None, **options):
    model = model or Fake(model=name, params=GenerateParams(), replies=list(replies))
    return Agent(name=name, model=model, instructions="Help.", tools=list(tools), **options)


def report(trajectory):
    end = trajectory.events[-1]
    said = [
        (each.role, each.content[:200], [call.arguments for call in each.tool_calls or ()], sorted(each.metadata))
        for each in trajectory.messages
    ]
    print(end.agent_name, end.stop_reason, repr(end.error), trajectory.usage.total_tokens, said)
