"""A made-up framework, for the example adapter in `docs/agdbg-acme`."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from by_hand import reply, reply_pieces


def _words(messages):
    return messages[0]["content"], messages[-1]["content"]


@dataclass
class Reply:
    text: str


@dataclass
class Model:
    name: str

    def generate(self, messages):
        return Reply(reply(*_words(messages)))

    async def agenerate(self, messages):
        return Reply(await asyncio.to_thread(reply, *_words(messages)))

    def stream(self, messages):
        yield from map(Reply, reply_pieces(*_words(messages)))


@dataclass
class Tool:
    name: str
    schema: dict
    function: Callable

    def call(self, arguments):
        return self.function(**arguments)

    async def acall(self, arguments):
        return self.function(**arguments)


@dataclass
class Agent:
    name: str
    model: Model
    tool: Tool
    memory: list = field(default_factory=list)

    def hear(self, text):
        self.memory.append({"role": "user", "content": text})
        return self.memory

    def run(self, prompt, *, streams=False):
        while True:
            replies = self.model.stream(self.hear(prompt)) if streams else [self.model.generate(self.hear(prompt))]
            text = "".join(each.text for each in replies)
            if not text.startswith(self.tool.name):
                return text
            prompt = self.tool.call({"amount": int(text.split()[1])})

    async def arun(self, prompt):
        while (text := (await self.model.agenerate(self.hear(prompt))).text).startswith(self.tool.name):
            prompt = await self.tool.acall({"amount": int(text.split()[1])})
        return text
