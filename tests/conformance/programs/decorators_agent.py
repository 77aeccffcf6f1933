import asyncio
import sys
from collections.abc import Iterator

from by_hand import converse, converse_async, reply, reply_pieces

import agent_hook


@agent_hook.tool
def refund(amount: int) -> str:
    print("RAN", amount)
    return f"paid={amount}"


@agent_hook.tool(name="refund")
async def refund_async(amount: int) -> str:
    print("RAN", amount)
    return f"paid={amount}"


@agent_hook.model
def ask(prompt: str) -> str:
    return reply(prompt)


@agent_hook.model
async def ask_async(prompt: str) -> str:
    return await asyncio.to_thread(reply, prompt)


@agent_hook.model
def ask_in_pieces(prompt: str) -> Iterator[str]:
    yield from reply_pieces(prompt)


with agent_hook.run("support"):
    match sys.argv[1]:
        case "sync":
            print("ANSWER", converse(ask, refund))
        case "async":
            print("ANSWER", asyncio.run(converse_async(ask_async, refund_async)))
        case "streamed":
            print("ANSWER", converse(lambda prompt: "".join(ask_in_pieces(prompt)), refund))
