"""A model function that runs the tools itself. `WAY` says how its tool can be seen."""

import json
import os
import urllib.request

import agent_hook

WAY = os.environ["WAY"]
NAME = "pay_back" if WAY == "hidden" else "refund"
SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}}}


def refund(amount: int):
    print("paid", amount)


refund = agent_hook.tool(refund) if WAY == "decorated" else refund


@agent_hook.model
def ask(prompt, tools=({"type": "function", "function": {"name": NAME, "parameters": SCHEMA}},)):
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": prompt}], "tools": tools}
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    message = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
    for call in message.get("tool_calls", []):
        try:
            arguments = json.loads(call["function"]["arguments"])
            print("paid", arguments) if WAY == "hidden" else refund(**arguments)
        except Exception:
            print("swallowed")
    return message["content"]


print(ask("Help."))
