"""Three threads make the very same call, in the order that ORDER gives."""

import contextlib
import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import agent_hook

order = [int(each) for each in os.environ["ORDER"]]
turns = [threading.Event() for _ in range(4)]
numbers, drawn = itertools.count(), {}


@agent_hook.tool
def draw():
    return next(numbers)


def work(worker):
    turns[order.index(worker)].wait()
    drawn[worker] = draw()
    turns[order.index(worker) + 1].set()


turns[0].set()
with agent_hook.run("lottery") if "run" in os.environ["WAY"] else contextlib.nullcontext():
    if "pool" in os.environ["WAY"]:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, range(3)))
    else:
        threads = [threading.Thread(target=work, args=(worker,)) for worker in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
print(sorted(drawn.items()))
