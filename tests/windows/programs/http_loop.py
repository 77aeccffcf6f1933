import json
import os

import httpx


def refund(amount):
    with open("refunds.txt", "a") as file:
        file.write(f"{amount}\n")
    return "refunded"


parameters = {"type": "object", "properties": {"amount": {"type": "number"}}}
tools = [{"type": "function", "function": {"name": "refund", "parameters": parameters}}]
messages = [{"role": "user", "content": "My order is late"}]
while messages[-1]["role"] != "assistant":
    request = {"model": "gpt-4o", "messages": messages, "tools": tools}
    reply = httpx.post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json=request).json()
    messages.append(reply["choices"][0]["message"])
    for call in messages[-1].get("tool_calls") or ():
        result = refund(**json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
