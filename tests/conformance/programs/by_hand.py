"""An agent with no framework and no client. Its model's text is `refund AMOUNT` when it wants the tool."""

import json
import os
import urllib.request


def reply(instructions, prompt):
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": prompt}]
    body = json.dumps({"model": "small", "messages": messages}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as response:
        message = json.load(response)["choices"][0]["message"]
    for call in message.get("tool_calls", ()):
        return f"refund {json.loads(call['function']['arguments'])['amount']}"
    return message["content"]


def reply_pieces(instructions, prompt):
    text = reply(instructions, prompt)
    return [text[:3], text[3:]]
