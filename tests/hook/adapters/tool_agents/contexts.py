"""Tools that write to what their framework gives them: plain data, an object that cannot be read, or nothing."""

import dataclasses
import functools
import queue

from talk import converse


@dataclasses.dataclass
class Paid:
    amount: int


def refund(order, amount, context_variables):
    print("RAN")
    context_variables["paid"].append(Paid(amount))
    context_variables["last"] = order
    context_variables.pop("open", None)


def notify(ctx, order, amount):
    ctx.put(order)


def look_up(ctx, order, amount):
    return order


variables = {"paid": [Paid(1)], "open": True}
for _ in range(2):
    converse(functools.partial(refund, context_variables=variables))
for tool in (notify, look_up):
    converse(functools.partial(tool, queue.SimpleQueue()), tool.__name__)
print(variables)
