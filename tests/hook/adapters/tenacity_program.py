"""Retries a request first where none of its own code sees the failures, and then where it does, and by its id."""

import contextlib
import json
import os
from urllib.request import Request, urlopen

import tenacity

import agent_hook  # noqa: F401

URL = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
BODY = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]}).encode()


def ask(url, body):
    print("asking")
    return urlopen(url, body)


for send in (urlopen, ask):
    response = tenacity.Retrying(stop=tenacity.stop_after_attempt(3))(send, URL, BODY)
    print(json.load(response)["choices"][0]["message"]["content"])

for request_id in "abb":
    with contextlib.suppress(OSError):
        urlopen(Request(URL, BODY, {"x-ms-client-request-id": request_id}))
