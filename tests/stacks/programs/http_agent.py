"""A loop with no SDK. The mode is the HTTP client: httpx, requests, aiohttp or urllib."""

import asyncio
import importlib
import json
import os
import sys
import urllib.request

import shop

MODE, URL = sys.argv[1], os.environ["OPENAI_BASE_URL"] + "/chat/completions"


async def post_with_aiohttp(aiohttp, body):
    async with aiohttp.ClientSession() as session, session.post(URL, json=body) as response:
        return await response.json()


def post(body):
    if MODE == "urllib":
        request = urllib.request.Request(URL, json.dumps(body).encode(), {"Content-Type": "application/json"})
        with urllib.request.urlopen(request) as response:
            return json.load(response)
    client = importlib.import_module(MODE)
    return asyncio.run(post_with_aiohttp(client, body)) if MODE == "aiohttp" else client.post(URL, json=body).json()


messages = [{"role": "user", "content": "Refund A7."}]
while True:
    messages.append(
        reply := post({"model": "gpt-4o", "messages": messages, "tools": shop.offer()})["choices"][0]["message"]
    )
    if not reply.get("tool_calls"):
        break
    for call in reply["tool_calls"]:
        result = shop.TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
print(reply["content"])
