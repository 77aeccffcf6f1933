"""A loop whose tools are on an MCP server, which this file also is. The mode is the client: mcp or fastmcp."""

import asyncio
import json
import sys

import mcp
import shop
from mcp.server.mcpserver import MCPServer

MODE = sys.argv[1]


def connect():
    if MODE == "mcp":
        return mcp.Client(mcp.stdio_client(mcp.StdioServerParameters(command=sys.executable, args=[__file__, "serve"])))
    from fastmcp.client import Client, transports

    return Client(transports.StdioTransport(sys.executable, [__file__, "serve"], keep_alive=False))


async def main():
    from openai import AsyncOpenAI

    messages, complete = [{"role": "user", "content": "Refund A7."}], AsyncOpenAI().chat.completions.create
    async with connect() as client:
        while (
            reply := (await complete(model="gpt-4o", messages=messages, tools=shop.offer())).choices[0].message
        ).tool_calls:
            messages.append(reply)
            for call in reply.tool_calls:
                result = await client.call_tool(call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.content[0].text})
    print(reply.content)


if MODE == "serve":
    server = MCPServer("shop")
    for function in shop.TOOLS.values():
        server.tool()(function)
    server.run()
else:
    asyncio.run(main())
