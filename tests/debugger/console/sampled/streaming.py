"""One model function yields an SDK's chunks, and another returns its stream unread."""

import openai

import agent_hook

client = openai.OpenAI()
REQUEST = {"model": "small", "messages": [{"role": "user", "content": "Help."}], "stream": True}


@agent_hook.tool
def refund(amount):
    print("paid")


@agent_hook.model
def yielding():
    yield from client.chat.completions.create(**REQUEST)


@agent_hook.model
def returning():
    return client.chat.completions.create(**REQUEST)


for ask in (yielding, returning):
    print(list(ask())[-1].choices[0].finish_reason)
