"""A tool in each shape that programs give one."""

import asyncio
import functools
import os
import types

import pydantic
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


class Request(pydantic.BaseModel):
    order: str
    amount: int


def packed(request: Request):
    return pay(request.amount)


def needs_more(database, order, amount):
    """Pays back."""
    return pay(amount)


def pay_with(database, order, amount):
    return pay(amount)


class FunctionTool:
    def __init__(self, name, function):
        self.name, self.function = name, function

    def run(self, **args):
        return self.function(**args)


class OwnTool:
    def __init__(self):
        self._name = "own_class"

    def run(self, args: Request, cancellation):
        return pay(args.amount)


class ToolInParts:
    def __init__(self):
        self.name, self.model = "nested", types.SimpleNamespace(call=lambda order, amount: pay(amount))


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
converse(lambda **args: packed(Request(**args)), "packed")
converse(functools.partial(needs_more, CONTEXT), "needs_more")
for tool in [
    FunctionTool("renamed", logged(lambda order, amount: pay(amount))),
    FunctionTool("partial", functools.partial(pay_with, CONTEXT)),
    FunctionTool("keywords", lambda **args: pay(args["amount"])),
]:
    converse(functools.partial(tool.run, **({"extra": CONTEXT} if tool.name == "keywords" else {})), tool.name)
own = OwnTool()
converse(lambda **args: own.run(Request(**args), CONTEXT), "own_class")
nested = ToolInParts()
converse(nested.model.call, "nested")
