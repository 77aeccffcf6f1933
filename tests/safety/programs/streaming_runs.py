"""Opens runs in generators that are resumed in another context each time, as a web server's responses are."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor

from starlette.concurrency import iterate_in_threadpool

import agent_hook


@agent_hook.tool
def stock(user: str) -> int:
    return 3


@contextlib.contextmanager
def conversation(user):
    with agent_hook.run(user):
        yield


def body(user, opener=agent_hook.run):
    with opener(user), ThreadPoolExecutor() as pool:
        yield stock(user)
        yield pool.submit(stock, user).result()
        yield stock(user)


async def async_body(user):
    async with agent_hook.run(user):
        for _ in range(3):
            yield stock(user)


async def respond(chunks):
    while await asyncio.ensure_future(anext(chunks, None)):
        pass


async def main():
    in_threads = map(iterate_in_threadpool, [body("ann"), body("bob", conversation)])
    await asyncio.gather(*map(respond, [*in_threads, async_body("cy"), async_body("di")]))


asyncio.run(main())
list(zip(body("ed"), body("flo"), strict=True))
