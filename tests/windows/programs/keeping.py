"""keeping.py PORT [send|unseen]: a tool leaves its connection open, or the program connects from C."""

import asyncio
import ctypes
import socket
import struct
import sys

import agent_hook

PORT, HOW = int(sys.argv[1]), sys.argv[2:]
kept = []


@agent_hook.tool
async def connect():
    if HOW != ["unseen"]:
        kept.extend(await asyncio.open_connection("127.0.0.1", PORT))


async def main():
    if HOW == ["unseen"]:
        kept.append(socket.socket())
        address = struct.pack("=H", socket.AF_INET) + struct.pack("!H4s8x", PORT, socket.inet_aton("127.0.0.1"))
        assert ctypes.windll.ws2_32.connect(kept[0].fileno(), address, len(address)) == 0
        assert ctypes.windll.ws2_32.send(kept[0].fileno(), b"pay", 3, 0) == 3  # Wine lists it only once it is used.
    await connect()
    if HOW == ["send"]:
        kept[1].write(b"pay")
    kept[-1].close()


asyncio.run(main())
