"""Posts the REQUESTS through each HTTP client in LIBRARIES, and prints what it reads."""

import asyncio
import json
import os
import ssl
import urllib.error
import urllib.request

import agent_hook  # noqa: F401

URL = os.environ["URL"]
HELLO = [{"role": "user", "content": "Hi"}]
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Each client would spend most of its time loading certificates.
HEADERS = {"content-type": "application/json", "x-goog-api-key": "hush1"}


def with_httpx(name, url, body, seen):
    with (
        __import__(name).Client(verify=TLS) as client,
        client.stream("POST", url, json=body, headers=HEADERS) as response,
    ):
        for chunk in response.iter_bytes():
            seen(chunk)
        return response.status_code


async def with_async_httpx(name, url, body, seen):
    async with __import__(name).AsyncClient(verify=TLS) as client, client.stream("POST", url, json=body) as response:
        async for chunk in response.aiter_bytes():
            seen(chunk)
        return response.status_code


def with_requests(name, url, body, seen):
    with __import__(name).post(url, json=body, headers=HEADERS, stream=True) as response:
        for chunk in response.iter_content(None):
            seen(chunk)
        return response.status_code


async def with_aiohttp(name, url, body, seen):
    async with (
        __import__(name).ClientSession() as session,
        session.post(url, json=body, headers=HEADERS, ssl=TLS) as response,
    ):
        async for chunk in response.content.iter_any():
            seen(chunk)
        return response.status


def with_urllib(name, url, body, seen):
    try:
        response = urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), HEADERS))
    except urllib.error.HTTPError as error:
        response = error
    with response:
        while chunk := response.read1():
            seen(chunk)
        return response.status


WAYS = {
    "httpx": [with_httpx, with_async_httpx],
    "httpx2": [with_httpx, with_async_httpx],
    "requests": [with_requests],
    "aiohttp": [with_aiohttp],
    "urllib": [with_urllib],
}


def post(name, way, path, body):
    received = bytearray()

    def seen(chunk):
        received.extend(chunk)
        if received.endswith(b"WAIT"):  # The server sends the rest of this frame only once it hears of this half.
            urllib.request.urlopen(f"{URL}/heard").close()

    try:
        status = way(name, f"{URL}{path}{'&' if '?' in path else '?'}key=hush2", body, seen)
        status = asyncio.run(status) if asyncio.iscoroutine(status) else status
    except Exception as error:
        status = type(error).__name__
    print(json.dumps([status, received.decode()]))


for name in os.environ["LIBRARIES"].split():
    for way in WAYS[name]:
        for path, more in json.loads(os.environ["REQUESTS"]):
            post(name, way, path, {"model": "small", "messages": HELLO} | more if "other" not in more else more)
