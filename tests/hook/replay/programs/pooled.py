"""A tool and then the program itself use one kept connection: `CLIENT=… URL=… [AFTER=path] python PROGRAM`."""

import asyncio
import http.client
import os
import ssl
from urllib.parse import urlsplit

import agent_hook

URL = urlsplit(os.environ["URL"])
assert URL.hostname == "localhost"
TLS = ssl._create_unverified_context() if URL.scheme == "https" else None


class Blocking:
    def __init__(self):
        self.connection = http.client.HTTPSConnection(URL.netloc, context=TLS) if TLS else None
        self.connection = self.connection or http.client.HTTPConnection(URL.netloc)

    async def get(self, path):
        self.connection.request("GET", path)
        self.connection.getresponse().read()

    def close(self):
        self.connection.close()


class OnTheLoop:
    streams = None

    async def get(self, path):
        reader, writer = self.streams = self.streams or await asyncio.open_connection(URL.hostname, URL.port, ssl=TLS)
        writer.write(f"GET {path} HTTP/1.1\r\n\r\n".encode())
        await reader.readuntil(b"\r\n\r\n")

    def close(self):
        self.streams[1].close()


client = {"blocking": Blocking, "loop": OnTheLoop}[os.environ["CLIENT"]]()


@agent_hook.tool
async def fetch():
    await client.get("/tool")


async def main():
    await fetch()
    await fetch()
    if path := os.environ.get("AFTER"):
        await client.get(path)
    client.close()


asyncio.run(main())
