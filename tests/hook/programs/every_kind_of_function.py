import asyncio
import inspect

import agent_hook


@agent_hook.tool(name="renamed")
def plain(a: int, /, b: str = "x") -> str:
    "Docs."
    return b * a


@agent_hook.model
async def coroutine(prompt):
    return prompt


@agent_hook.step
def generator():
    try:
        print("got", (yield "a"))
        yield "b"
    except KeyError:
        yield "caught"
    finally:
        print("closed")
    return "done"


@agent_hook.model
async def async_generator():
    try:
        print("got", (yield "a "))
        yield "b"
    except KeyError:
        yield "caught"
    finally:
        print("closed")


@agent_hook.trace
class Store:
    def get(self, key):
        return self._load(key)

    def _load(self, key):
        return key

    @staticmethod
    def make():
        return 1

    @classmethod
    def name(cls):
        return cls.__name__


boom = ValueError("boom")


@agent_hook.tool
def failing():
    raise boom


def delegate():
    print("returned", (yield from generator()))


async def main():
    print(await coroutine("p"), [chunk async for chunk in async_generator()])
    stream = async_generator()
    print(await stream.asend(None), await stream.asend("sent"), await stream.athrow(KeyError()))
    await stream.aclose()


print(plain(2), inspect.signature(plain), plain.__doc__, plain.__name__)
print(inspect.iscoroutinefunction(coroutine), inspect.isgeneratorfunction(generator), end=" ")
print(inspect.isasyncgenfunction(async_generator))
list(delegate())
stream = generator()
print(next(stream), stream.send("sent"), stream.throw(KeyError()))
stream.close()
asyncio.run(main())
print(Store().get(1), Store.make(), Store().name())
try:
    failing()
except ValueError as error:
    print(error is boom, error.__context__, error.__dict__)
try:
    plain(1, wrong=2)
except TypeError as error:
    print(error)
