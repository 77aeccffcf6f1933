import asyncio
import dataclasses

import agent_hook


@dataclasses.dataclass
class Chunk:
    text: str


@agent_hook.model
def talk():
    print("REAL")
    yield from ["Hel", "lo wo", Chunk("rld"), {"done": True}]
    return Chunk("whole")


def relay():
    print((yield from talk()))


@agent_hook.model
async def break_off():
    yield "half"
    raise ConnectionError("lost")


@agent_hook.model
def forward():
    return asyncio.sleep(0, "awaited")


async def main():
    print(await forward())
    try:
        async for chunk in break_off():
            print(chunk)
    except ConnectionError as error:
        print(repr(error))


print(list(relay()), next(talk()))
asyncio.run(main())
