"""An MCP server over stdio and its client, with or without a model. Prints what the server really did."""

import asyncio
import json
import sys
from pathlib import Path

import pydantic
from mcp import Client, StdioServerParameters, stdio_client, types

import agent_hook

LOG = Path("served.txt")


class Consent(pydantic.BaseModel):
    reason: str


def refund(order: str, amount: int) -> str:
    """The client's process has this function too, but never calls it."""
    with LOG.open("a") as log:
        print("RAN", amount, file=log)
    if amount < 0:
        raise ValueError("nothing to pay")
    return f"paid={amount}"


def serve():
    from typing import Annotated

    from mcp.server.mcpserver import Elicit, MCPServer, Resolve

    def ask_why():
        return Elicit("Why?", Consent)

    def close_account(consent: Annotated[Consent, Resolve(ask_why)]) -> str:
        return f"closed: {consent.reason}"

    server = MCPServer("shop", log_level="ERROR")
    server.tool()(refund)
    server.tool()(close_account)
    server.run()


async def answer(context, params):
    return types.ElicitResult(action="accept", content={"reason": "the program's"})


async def with_a_model(client):
    import openai

    listed = (await client.list_tools()).tools
    offered = [{"type": "function", "function": {"name": t.name, "parameters": t.input_schema}} for t in listed]
    messages, create = [{"role": "user", "content": "Help."}], openai.AsyncOpenAI().chat.completions.create
    while (reply := (await create(model="small", messages=messages, tools=offered)).choices[0].message).tool_calls:
        [call] = reply.tool_calls
        result = await client.call_tool(call.function.name, json.loads(call.function.arguments))
        messages += [reply.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": result.content[0].text}]
    print(reply.content)


async def failing(client):
    async def call():
        result = await client.call_tool("refund", {"order": "1", "amount": -1})
        print(result.is_error, result.content[0].text.splitlines()[0])

    for _ in range(3):
        await call()
    for _ in range(2):
        await agent_hook.tool(call, name="refund")()


async def main(mode):
    LOG.write_text("")
    server = StdioServerParameters(command=sys.executable, args=[__file__, "serve"])
    async with Client(
        stdio_client(server), elicitation_callback=answer, mode=mode.replace("failing", "auto")
    ) as client:
        if mode == "failing":
            await failing(client)
            return
        await with_a_model(client)
        print((await client.call_tool("refund", {"order": "1", "amount": 5})).structured_content)
        for _ in range(2):
            print((await client.call_tool("close_account")).content[0].text)
    print(LOG.read_text(), end="")


if sys.argv[1] == "serve":
    serve()
else:
    asyncio.run(main(sys.argv[1]))
