"""Makes the SDKs' requests that are more than one turn: retries, embeddings, a compaction and a signed request."""

import os
import sys

import anthropic
import openai

import agent_hook  # noqa: F401

HELLO = [{"role": "user", "content": "Hi"}]

if "SIGNED" in os.environ:
    client = anthropic.AnthropicBedrock(base_url=os.environ["ANTHROPIC_BASE_URL"])
    print(client.messages.create(model="small", max_tokens=9, messages=HELLO).content[0].text)
    sys.exit()

gpt = openai.OpenAI(max_retries=1)
for _ in range(2):
    try:
        print(gpt.chat.completions.create(model="small", messages=HELLO).choices[0].message.content)
    except openai.RateLimitError as error:
        print(error.status_code, error.body)
for _ in range(5):
    print(gpt.embeddings.create(model="vectors", input=["Dear {name},"]).data[0].embedding)
print(gpt.responses.compact(model="small", input=HELLO).output[0].content[0].text)
