"""Model calls through an HTTP client: a streamed chunk, and a long conversation recorded and replayed.

The provider's time does not count: a stream comes from another process, and a bare conversation's cost is taken off.

The reply has 1,000 chunks and is read through `openai`; the figure is the best of 20. The conversation has 2,000 tool
calls, and goes through httpx2 with a mock transport.
"""

import contextlib
import http.server
import itertools
import json
import os
import random
import threading
import time
from pathlib import Path

from tests.benchmarks.measuring import Row, cpu_seconds, in_child

CHUNKS, STREAMS, TURNS = 1000, 10, 2000
URL = "http://127.0.0.1:9/v1"
WORDS = "the order left our depot on Monday and a refund is due once it has come back to us".split()  # noqa: SIM905
HEAD = {"id": "chatcmpl-9f2Kq7", "created": 1, "model": "gpt-4o-2024-08-06", "system_fingerprint": "fp_5b3a"}
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
TOOLS = [{"type": "function", "function": {"name": "find_order", "parameters": SCHEMA}}]


def frames(seed):
    rng = random.Random(seed)
    for at in range(CHUNKS):
        last = "stop" if at == CHUNKS - 1 else None
        choice = {"index": 0, "delta": {"content": f" {rng.choice(WORDS)}"}, "logprobs": None, "finish_reason": last}
        event = {**HEAD, "object": "chat.completion.chunk", "choices": [choice], "obfuscation": rng.randbytes(4).hex()}
        yield f"data: {json.dumps(event)}\n\n".encode()
    yield b"data: [DONE]\n\n"


class Streaming(http.server.BaseHTTPRequestHandler):
    """Sends each event as a chunk of its own, as providers do."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        seed = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(frame), frame) for frame in [*frames(seed), b""]))

    def log_message(self, *_):
        pass


def seconds_for_a_chunk(port, is_on):
    import openai

    import agent_hook

    if is_on:
        agent_hook.listen()
    client, numbers = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="-"), itertools.count()

    def read():
        messages = [{"role": "user", "content": f"Where is order {next(numbers)}?"}]
        assert sum(1 for _ in client.chat.completions.create(model="gpt-4o", messages=messages, stream=True)) == CHUNKS

    read()
    return min(cpu_seconds(read) for _ in range(STREAMS)) / CHUNKS


def chunk_row():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Streaming) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = os.environ | {"NO_PROXY": "127.0.0.1"}
        seconds = [in_child(seconds_for_a_chunk, server.server_port, is_on, env=env) for is_on in (True, False) * 2]
        server.shutdown()
    return Row("A streamed chunk through `openai`", min(seconds[::2]), min(seconds[1::2]), "the hook off", 2)


def find_order(order: int) -> str:
    return json.dumps({"order": order, "notes": " ".join(random.Random(order).choices(WORDS, k=30))})


def reply(turn):
    function = {"name": "find_order", "arguments": json.dumps({"order": turn})}
    message = {"role": "assistant", "content": None}
    message["tool_calls"] = [{"id": f"call_{turn}", "type": "function", "function": function}]
    usage = {"prompt_tokens": 80 * turn, "completion_tokens": 12}
    return {**HEAD, "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}], "usage": usage}


def converse(way, turns=TURNS):
    """The CPU seconds of the whole conversation, and of encoding its prompts. `way` is bare, record or a recording."""
    import httpx2

    import agent_hook
    from agent_hook import testing

    if way == "record":
        agent_hook.listen()
    replies = map(reply, range(turns))
    client = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, json=next(replies))))
    messages, encoding, started = [{"role": "user", "content": "Check every order."}], 0, time.process_time()
    with contextlib.nullcontext() if way in ("bare", "record") else testing.replay(way):
        for _ in range(turns):
            before = time.process_time()
            body = json.dumps({"model": "gpt-4o", "messages": messages, "tools": TOOLS}).encode()
            encoding += time.process_time() - before
            message = client.post(f"{URL}/chat/completions", content=body).json()["choices"][0]["message"]
            [call] = message["tool_calls"]
            found = find_order(**json.loads(call["function"]["arguments"]))
            messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": found}]
    return time.process_time() - started, encoding


def conversation_rows(turns=TURNS):
    home = Path(os.environ["AGDBG_HOME"], "conversation")
    env = os.environ | {"AGDBG_HOME": str(home)}
    whole, encoding = in_child(converse, "bare", turns)
    rest = whole - encoding
    for verb in ("record", "replay"):
        way = verb if verb == "record" else str(next(home.rglob("*.jsonl")))
        whole, encoding = in_child(converse, way, turns, env=env)
        what = f"What it adds to {verb} a conversation of {turns:,} turns over HTTP"
        yield Row(what, whole - encoding - rest, encoding, "`json.dumps` of every prompt", 1)


def rows():
    yield chunk_row()
    yield from conversation_rows()
