"""A request to a model that the wire cannot read never passes a breakpoint in silence."""

import pytest

from tests.provider import Provider, says

PROGRAM = """
import os, urllib.request
body = b'{"model": "m", "messages": []}'
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urllib.request.urlopen(urllib.request.Request(url, %s))
"""


@pytest.mark.parametrize(
    "request_", ["iter([body]), {'Content-Length': len(body)}", "body, {'Content-Encoding': 'gzip'}"]
)
def test_it_is_held_before_it_is_sent(lab, request_):
    provider = lab.enter_context(Provider([says("Hello.")]))
    program, client = lab.debug(PROGRAM % request_, "model", env=provider.env)
    assert "cannot read" in client.debugger.hold.reason and provider.requests == []
    client.do("continue")
    program.finish()
    assert len(provider.requests) == 1
