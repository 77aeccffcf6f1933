import os

import openai

import agent_hook

agent_hook.listen(redact=["badge"])
KEY = os.environ["THE_KEY"]


def pieces(text):
    return [text[start : start + 3] for start in range(0, len(text), 3)]


@agent_hook.model
def own_model():
    for piece in pieces(f'{{"note": "{KEY}", "badge": "Qz7", "pin": "Qz7"}}'):
        yield {"choices": [{"delta": {"content": None, "tool_calls": [{"function": {"arguments": piece}}]}}]}


@agent_hook.model
def thinking():
    yield from ({"content": "a ", "reasoning": piece} for piece in pieces(f"use {KEY} now"))


@agent_hook.tool
def download(pin, max_tokens):
    yield from (piece.encode() for piece in pieces(f"use {KEY} now"))


with agent_hook.run("r", state={"badge": "Qz7"}):
    list(own_model()), list(thinking())
    assert KEY.encode() in b"".join(download("Qz7", 5))
    messages = [{"role": "user", "content": "hi"}]
    list(openai.OpenAI().chat.completions.create(model="m", messages=messages, stream=True))
    list(openai.OpenAI().responses.create(model="m", input="hi", stream=True))
    agent_hook.wait_for_event(["GO"])
