"""A loop on a bare HTTP client. The arguments are that library and the style."""

import asyncio
import json
import os
import sys
import urllib.request

import aiohttp
import httpx
import httpx2
import requests
import shop

LIBRARY, STYLE = sys.argv[1:]
URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
library = {"aiohttp": aiohttp, "httpx": httpx, "httpx2": httpx2, "requests": requests}.get(LIBRARY)


async def lines_awaited(body):
    if LIBRARY == "aiohttp":
        async with library.ClientSession() as session, session.post(URL, json=body) as response:
            return [line.decode() async for line in response.content]
    async with library.AsyncClient() as client:
        return [(await client.post(URL, json=body)).text]


def lines(body):
    if STYLE == "async" or LIBRARY == "aiohttp":
        return asyncio.run(lines_awaited(body))
    if LIBRARY == "urllib":
        with urllib.request.urlopen(URL, json.dumps(body).encode()) as response:
            return [line.decode() for line in response]
    if STYLE == "sync":
        return [library.post(URL, json=body).text]
    if LIBRARY == "requests":
        return [line.decode() for line in library.post(URL, json=body, stream=True).iter_lines()]
    with library.stream("POST", URL, json=body) as response:
        return list(response.iter_lines())


def ask(messages):
    body = {"model": "gpt-4o", "messages": messages, "tools": shop.OFFERED, "stream": STYLE == "streamed"}
    if not body["stream"]:
        return json.loads("".join(lines(body)))["choices"][0]["message"]
    body["stream_options"] = {"include_usage": True}
    chunks = [json.loads(line.removeprefix("data:")) for line in lines(body) if line.startswith("data: {")]
    deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
    if pieces := [piece for delta in deltas for piece in delta.get("tool_calls", ())]:
        function = {"name": "refund", "arguments": "".join(piece["function"]["arguments"] for piece in pieces)}
        return {"role": "assistant", "tool_calls": [{"id": pieces[0]["id"], "type": "function", "function": function}]}
    return {"content": "".join(delta.get("content") or "" for delta in deltas)}


messages = shop.opening()
while (reply := ask(messages)).get("tool_calls"):
    [call] = reply["tool_calls"]
    result = shop.refund(**json.loads(call["function"]["arguments"]))
    messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
print("ANSWER", reply["content"])
