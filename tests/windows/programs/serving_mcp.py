"""What a coding agent does through `agdbg mcp`, with the SDK's own client."""

import os
import sys

import anyio
from mcp import Client, StdioServerParameters


async def main():
    server = StdioServerParameters(command=sys.executable, args=["-m", "agdbg", "mcp"], env=dict(os.environ))
    async with Client(server) as client:
        for tool, arguments in [
            ("launch", {"arguments": ["--break", "tool refund", "shop.py"]}),
            ("console", {"commands": ["set args.amount 90", "continue", "wait", "output"]}),
            ("launch", {"arguments": ["--replay", "last", "--verify", "shop.py"]}),
            ("launch", {"arguments": ["--break", "tool refund", "shop.py"]}),
        ]:
            result = await client.call_tool(tool, arguments | {"timeout": 60})
            assert not result.is_error, ascii(result)
            sys.stdout.buffer.write(result.content[0].text.encode() + b"\n")


anyio.run(main)
