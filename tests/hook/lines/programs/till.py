"""Tools of every kind. The first argument names the one to call. Tests find a line by its comment."""

import asyncio
import sys

import agent_hook

DISCOUNT = 10


def discounted(price):
    cut = price * DISCOUNT // 100  # cut
    return price - cut  # discounted


@agent_hook.tool
def plain(prices):
    total = sum([price for price in prices])  # noqa: C416 # plain
    due = discounted(total)  # plain due
    return due  # noqa: RET504 # plain end


@agent_hook.tool
async def awaited(prices):
    total = await asyncio.sleep(0, sum(prices))  # awaited
    due = discounted(total)  # awaited due
    return due  # noqa: RET504 # awaited end


@agent_hook.tool
def streamed(prices):
    yield (total := sum(prices))  # streamed
    due = discounted(total)  # streamed due
    yield due  # streamed end


@agent_hook.tool
async def flowing(prices):
    yield (total := sum(prices))  # flowing
    due = discounted(total)  # flowing due
    yield due  # flowing end


@agent_hook.tool
def broken(prices):
    api_key = "sk-live-0123456789abcdefghij"
    return share(sum(prices), len(api_key) * 0)  # broken


def share(total, people):
    return total // people  # share


@agent_hook.step
def checkout(prices):
    first = plain(prices)  # checkout
    second = plain([first])  # checkout again
    return first + second  # checkout end


async def beside(work):
    """Another task runs the same helper meanwhile."""

    async def chatter():
        while True:
            discounted(1)
            await asyncio.sleep(0)

    other = asyncio.create_task(chatter())
    try:
        return await work
    finally:
        other.cancel()


async def last_of(chunks):
    return [chunk async for chunk in chunks][-1]


def is_traced():
    monitoring = getattr(sys, "monitoring", None)
    return sys.gettrace() is not None or bool(monitoring and "agdbg" in map(monitoring.get_tool, range(6)))


def main(kind, prices):
    if kind == "awaited":
        return asyncio.run(beside(awaited(prices)))
    if kind == "flowing":
        return asyncio.run(last_of(flowing(prices)))
    if kind == "streamed":
        for chunk in streamed(prices):
            last = chunk
        return last
    return globals()[kind](prices)  # main


print("due", main(sys.argv[1], [60, 40]))
print("traced", is_traced())
