"""Conversations that the provider holds, taking turns on one thread. The third request fails and is made again."""

import contextlib
import json
import os
import urllib.error
import urllib.request

import agent_hook  # noqa: F401


def ask(**request):
    body = json.dumps({"model": "m", **request}).encode()
    with contextlib.suppress(urllib.error.HTTPError):
        return json.load(urllib.request.urlopen(f"{os.environ['OPENAI_BASE_URL']}/responses", body))["id"]


first = ask(input="a1")
ask(input="b1", conversation="conv_b")
ask(input="a2", previous_response_id=first)
ask(input="c1", conversation={"id": "conv_c"})
ask(input="a3", previous_response_id=first)
ask(input="b2", conversation="conv_b")
ask(input="c2", conversation="conv_c")
