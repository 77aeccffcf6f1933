"""An agent with no framework and no client. Its model's text is `refund AMOUNT` when it wants the tool."""

import json
import os
import urllib.request


def reply(prompt):
    body = json.dumps({"model": "small", "messages": [{"role": "user", "content": prompt}]}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as response:
        message = json.load(response)["choices"][0]["message"]
    for call in message.get("tool_calls", ()):
        return f"refund {json.loads(call['function']['arguments'])['amount']}"
    return message["content"]


def reply_pieces(prompt):
    text = reply(prompt)
    return [text[:3], text[3:]]


def converse(ask, refund):
    text = ask("Help.")
    return ask(refund(int(text.split()[1]))) if text.startswith("refund") else text


async def converse_async(ask, refund):
    text = await ask("Help.")
    return await ask(await refund(int(text.split()[1]))) if text.startswith("refund") else text
