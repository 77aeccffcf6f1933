import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import litellm
from dreadnode.generators.generator import get_generator
from dreadnode.generators.generator.base import GenerateParams

from .fakes import did

litellm.suppress_debug_info = True


def provider(*replies):
    replies = list(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            did("request")
            reply = replies.pop(0)
            body = (
                {"error": {"message": "slow down"}}
                if reply == 429
                else {
                    "id": "r",
                    "object": "chat.completion",
                    "created": 1,
                    "model": "gpt-4o",
                    "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **reply}}],
                    "usage": {"prompt_tokens": 30, "completion_tokens": 5, "total_tokens": 35},
                }
            )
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
