"""A loop whose tool is on an MCP server. The first argument is the client's package."""

import asyncio
import json
import sys

import fastmcp.client.transports
import mcp
import openai
import shop


def connect(**server):
    if sys.argv[1] == "mcp":
        return mcp.Client(mcp.stdio_client(mcp.StdioServerParameters(**server)))
    return fastmcp.Client(fastmcp.client.transports.StdioTransport(**server, keep_alive=False))


async def main():
    messages, create = shop.opening(), openai.AsyncOpenAI().chat.completions.create
    async with connect(command=sys.executable, args=["mcp_server.py"], env={"INSTRUCTIONS": ""}) as client:
        await client.list_tools()
        options = {"model": "gpt-4o", "messages": messages, "tools": shop.OFFERED}
        while (reply := (await create(**options)).choices[0].message).tool_calls:
            [call] = reply.tool_calls
            result = await client.call_tool(call.function.name, json.loads(call.function.arguments))
            messages += [reply.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": result.content[0].text}]
    print("ANSWER", reply.content)


asyncio.run(main())
