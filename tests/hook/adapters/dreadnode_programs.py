"""Unmodified dreadnode programs, and a lab that runs them in dreadnode's own environment."""

import os
from pathlib import Path

import pytest

from tests.harness import Lab

BIN = Path(__file__).parents[3] / ".envs" / "dreadnode" / "bin"
needs_dreadnode = pytest.mark.skipif(not (BIN / "agdbg").exists(), reason="run .ci/envs/dreadnode.sh first")

PRELUDE = """
    import asyncio, json, os, re, threading
    from dreadnode.agents import Agent, Continue, Fail, Finish, RetryWithFeedback, events
    from dreadnode.agents.tools import Tool, tool
    from dreadnode.core.hook import hook
    from dreadnode.generators.exceptions import Stop
    from dreadnode.generators.generator.base import GeneratedMessage, GenerateParams, Generator, Usage
    from dreadnode.generators.message import Message

    def did(what):
        with open("did.txt", "a") as log:
            log.write(re.sub("rg-[0-9a-f]+", "ID", what) + "\\n")

    class Fake(Generator):
        replies: list

        async def supports_function_calling(self):
            return True

        async def generate_messages(self, messages, params):
            return [self.answer(*request) for request in zip(messages, params)]

        def answer(self, messages, params):
            did(f"{self.model} saw {[each.content[:80] for each in messages[1:]]} at {params.temperature}")
            reply = self.replies.pop(0)
            if isinstance(reply, Exception):
                return reply
            calls = [] if isinstance(reply, str) else [
                {"id": f"c{len(self.replies)}{at}", "function": {"name": name, "arguments": text}}
                for at, (name, text) in enumerate(reply)
            ]
            message = Message("assistant", "" if calls else reply, tool_calls=calls or None)
            usage = Usage(input_tokens=10, output_tokens=2, total_tokens=12, cache_read_input_tokens=4)
            return GeneratedMessage(message=message, usage=usage, stop_reason="tool_calls" if calls else "stop")

    @tool
    def refund(amount: int) -> dict:
        "Pays money back."
        did(f"refund {amount}")
        return {"refunded": amount}

    @tool
    async def lookup(order: str) -> str:
        did(f"lookup {order}")
        return f"{order} is late"

    def make(name, *replies, tools=(refund, lookup), model=None, **options):
        model = model or Fake(model=name, params=GenerateParams(), replies=list(replies))
        return Agent(name=name, model=model, instructions="Help.", tools=list(tools), **options)

    def report(trajectory):
        end = trajectory.events[-1]
        said = [
            (each.role, each.content[:200], [call.arguments for call in each.tool_calls or ()], sorted(each.metadata))
            for each in trajectory.messages
        ]
        print(end.agent_name, end.stop_reason, repr(end.error), trajectory.usage.total_tokens, said)
"""

PROVIDER = """
    from http.server import BaseHTTPRequestHandler, HTTPServer
    import litellm
    from dreadnode.generators.generator import get_generator

    litellm.suppress_debug_info = True

    def provider(*replies):
        replies = list(replies)

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["content-length"]))
                did("request")
                reply = replies.pop(0)
                body = {"error": {"message": "slow down"}} if reply == 429 else {
                    "id": "r", "object": "chat.completion", "created": 1, "model": "gpt-4o",
                    "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **reply}}],
                    "usage": {"prompt_tokens": 30, "completion_tokens": 5, "total_tokens": 35},
                }
                self.send_response(429 if reply == 429 else 200)
                self.send_header("content-type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *args):
                pass

        server = HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        params = GenerateParams(api_base=f"http://127.0.0.1:{server.server_port}/v1", extra={"max_retries": 0})
        generator = get_generator("openai/gpt-4o", params=params)
        generator.api_key = "none"
        return generator
"""


class DreadnodeLab(Lab):
    """Its `agdbg` is the one installed beside dreadnode."""

    def __init__(self, folder, monkeypatch):
        super().__init__(folder)
        for name in [name for name in os.environ if name.startswith(("DREADNODE", "OTEL")) or name.endswith("_KEY")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(folder))
        monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        monkeypatch.setattr("tests.harness.AGDBG", [str(BIN / "agdbg")])

    def start(self, source, *args, env=None, name="agent.py"):
        return self.spawn([BIN / "python", self.write(source, name), *args], env)

    def done(self):
        """What models and tools really did since this was last asked."""
        log = self.folder / "did.txt"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return lines
