"""Makes, in turn, the requests that WAYS names."""

import asyncio
import contextlib
import gzip
import http.client
import io
import json
import lzma
import os
import socket
import urllib.request

import aiohttp
import httpx
import requests
import urllib3
from websockets.exceptions import InvalidHandshake
from websockets.sync.client import connect

import agent_hook

URL = os.environ["URL"]
CHAT, OWN_CHAT = f"{URL}/v1/chat/completions", f"{URL}/api/chat"
ASKED = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
BODY = json.dumps(ASKED).encode()
ZIPPED_STREAM = ASKED | {"model": "zipped", "stream": True}


def send(url, body, headers=None):
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    with urllib.request.urlopen(urllib.request.Request(url, body, headers or {})) as response:
        return response.read()


async def with_aiohttp(url, **given):
    async with aiohttp.ClientSession() as session, session.post(url, **given) as response:
        await response.read()


def no_model_calls():
    fields = {"model": "m", "messages": "Hi"}
    with httpx.Client(verify=False) as client:
        client.post(OWN_CHAT, data=fields)
        client.post(OWN_CHAT, data=fields, files={"notes": io.BytesIO(b"Hi")})
    requests.post(OWN_CHAT, fields)
    requests.post(OWN_CHAT, fields, files={"notes": io.BytesIO(b"Hi")})
    asyncio.run(with_aiohttp(OWN_CHAT, data=fields))
    asyncio.run(with_aiohttp(OWN_CHAT, data=fields | {"notes": io.BytesIO(b"Hi")}))
    send(OWN_CHAT, b"model=m&messages=Hi")
    send(OWN_CHAT, gzip.compress(b'{"room": 7}'), {"Content-Encoding": "gzip"})
    send(f"{URL}/v1/messages", {"messages": [{"destination_number": "1", "content": "Hi"}]})
    send(f"{URL}/tickets/responses", {"conversation": 7, "prompt": "How was it?"})
    send(f"{URL}/model/churn/invoke", {"input": {"age": 7}})
    urllib3.request("POST", OWN_CHAT, fields=fields)


def iterator():
    send(CHAT, iter([BODY]), {"Content-Length": len(BODY)})


def packed():
    send(CHAT, lzma.compress(BODY), {"Content-Encoding": "xz"})


def bare_http_client():
    connection = http.client.HTTPConnection(URL.removeprefix("http://"))
    connection.request("POST", "/v1/chat/completions", BODY)
    connection.getresponse().read()


def bare_urllib3():
    urllib3.request("POST", CHAT, json=ASKED)


def raw_socket():
    host, port = URL.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(b"POST /v1/chat/completions HTTP/1.0\r\nContent-Length: %d\r\n\r\n%b" % (len(BODY), BODY))
        connection.makefile("rb").read()


def another_format():
    send(f"{URL}/v1/completions", {"model": "m", "prompt": "Hi"})


def websocket():
    with contextlib.suppress(InvalidHandshake):  # The server speaks only HTTP.
        connect(f"{URL}/v1/responses".replace("http", "ws"), proxy=None)


def background():
    send(f"{URL}/v1/responses", {"model": "queued", "input": "Hi", "tools": [{"type": "shell"}], "background": True})


def zipped_for_urllib():
    print(gzip.decompress(send(CHAT, ZIPPED_STREAM)).decode().split()[-1])


def zipped_and_raw():
    with httpx.stream("POST", CHAT, json=ZIPPED_STREAM, verify=False) as response:
        print(gzip.decompress(b"".join(response.iter_raw())).decode().split()[-1])


def gzipped():
    send(CHAT, gzip.compress(BODY), {"Content-Encoding": "gzip"})


@agent_hook.model
def decorated():
    bare_urllib3()
    raw_socket()
    another_format()


for way in os.environ["WAYS"].split():
    globals()[way]()
