"""A tool in each shape that programs give one."""

import asyncio
import functools
import os

from talk import converse


def pay(amount):
    print("RAN", amount)
    return f"paid={amount}"


def plain(order, amount):
    return pay(amount)


async def awaited(order: str, *, amount: int = 0):
    return pay(amount)


async def chunked(order, amount):
    yield pay(amount)


async def first_chunk(**args):
    return "".join([chunk async for chunk in chunked(**args)])


def make_closure(fee):
    def closure(order, amount):
        return pay(amount - fee)

    return closure


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@logged
def with_context(ctx, order, amount):
    assert ctx is CONTEXT
    return pay(amount)


class Shop:
    def method(self, order, amount):
        return pay(amount)


class RefundTool:
    name = "as_class"

    def _run(self, order, amount):
        return pay(amount)


CONTEXT = {"differs in each process": os.getpid()}
converse(plain, "plain")
converse(lambda **args: asyncio.run(awaited(**args)), "awaited")
converse(lambda **args: asyncio.run(first_chunk(**args)), "chunked")
first = make_closure(0)
converse(first, "closure")
converse(make_closure(0), "closure")
converse(functools.partial(with_context, CONTEXT), "with_context")
converse(Shop().method, "method")
converse(RefundTool()._run, "as_class")
