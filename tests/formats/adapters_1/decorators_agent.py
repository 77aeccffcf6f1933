import asyncio

import agent_hook


@agent_hook.model
def ask(prompt):
    print("RAN ask")
    if prompt == "fail":
        raise ConnectionError("the model is down")
    return {"role": "assistant", "content": "Refund it.", "usage": {"input_tokens": 11, "output_tokens": 7}}


@agent_hook.model
async def stream(prompt):
    print("RAN stream")
    for piece in ("Refund ", "it."):
        yield piece


@agent_hook.tool
async def refund(amount):
    print("RAN refund")
    if amount > 500:
        raise ValueError("over the limit")
    return {"paid": amount}


async def main():
    with agent_hook.run("plain"):
        print(ask("refund")["content"], await refund(5))
    with agent_hook.run("streamed"):
        print([piece async for piece in stream("refund")])
    with agent_hook.run("failed"):
        try:
            await refund(900)
        except ValueError as error:
            print(repr(error))
        try:
            ask("fail")
        except ConnectionError as error:
            print(repr(error))
    with agent_hook.run("approved"):
        event = await agent_hook.wait_for_event_async(["approve", "reject"])
        print(event.type, await refund(50))


asyncio.run(main())
