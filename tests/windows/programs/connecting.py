"""connecting.py HOW PORT: an async agent that also connects outside any tool."""

import _winapi
import asyncio
import socket
import subprocess
import sys

import agent_hook


@agent_hook.tool
async def look_up(order):
    return "late"


async def main(how, port):
    with agent_hook.run("support"):
        await look_up("8812")
        if how == "loop":
            _, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.close()
        elif how == "socket":
            socket.create_connection(("127.0.0.1", port)).close()
        elif how == "pipe":
            open(rf"\\.\pipe\shop-{port}", "r+b").close()
        elif how == "handle":
            _winapi.CreateFile(rf"\\.\pipe\shop-{port}", _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
        else:
            subprocess.run("echo hello", shell=True, check=True)


asyncio.run(main(sys.argv[1], int(sys.argv[2])))
