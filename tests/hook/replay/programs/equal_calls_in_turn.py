"""Threads make the very same call one after another. With EXTRA, one that makes no call comes before them."""

import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import agent_hook

numbers = itertools.count()


@agent_hook.tool
def draw():
    return next(numbers)


def serve():
    with agent_hook.run("request"):
        print(draw())


extra = [int] * ("EXTRA" in os.environ)
with agent_hook.run("polling"), ThreadPoolExecutor(1) as pool:
    for work in extra + [lambda: print(draw())] * 3:
        pool.submit(work).result()
for work in extra + [serve] * 3:
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
