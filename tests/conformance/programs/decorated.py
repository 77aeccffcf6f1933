"""The model and the tool, marked with agdbg's decorators."""

import asyncio
from collections.abc import Iterator

import by_hand
import shop

import agent_hook

refund = agent_hook.tool(shop.refund)


@agent_hook.tool(name="refund")
async def refund_async(amount: int) -> str:
    return shop.refund(amount)


@agent_hook.model
def ask(instructions: str, prompt: str) -> str:
    return by_hand.reply(instructions, prompt)


@agent_hook.model
async def ask_async(instructions: str, prompt: str) -> str:
    return await asyncio.to_thread(by_hand.reply, instructions, prompt)


@agent_hook.model
def ask_in_pieces(instructions: str, prompt: str) -> Iterator[str]:
    yield from by_hand.reply_pieces(instructions, prompt)


def converse(ask=ask, question="Help."):
    text = ask(shop.INSTRUCTIONS, question)
    return converse(ask, refund(int(text.split()[1]))) if text.startswith("refund") else text


async def converse_async(question="Help."):
    text = await ask_async(shop.INSTRUCTIONS, question)
    return await converse_async(await refund_async(int(text.split()[1]))) if text.startswith("refund") else text
