"""A request to a model that the wire cannot read never passes a breakpoint in silence, and no other is touched."""

import gzip
import http.server
import json
import threading
from pathlib import Path

import pytest

for library in ("aiohttp", "httpx", "requests", "websockets"):
    pytest.importorskip(library)

PROGRAM = Path(__file__).with_name("unseen_program.py").read_text()
# What each hold says, and whether the request has by then been sent.
UNSEEN = {
    "iterator": ("an iterator", False),
    "packed": ("packed", False),
    "bare_http_client": ("http.client alone", False),
    "bare_urllib3": ("urllib3 alone", False),
    "raw_socket": ("straight to a socket", False),
    "another_format": ("v1/completions", False),
    "websocket": ("WebSocket", False),
    "background": ("in the background", True),
    "zipped_for_urllib": ("still compressed", True),
    "zipped_and_raw": ("still compressed", True),
}


@pytest.fixture
def server(lab):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.bodies.append(body)
            self.send_response(200)
            reply = b'{"status": "queued", "output": []}' if b"queued" in body else b'{"choices": []}'
            if b'"zipped"' in body:
                reply = gzip.compress(b"data: [DONE]\n\n")
                self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(reply)

        def do_GET(self):
            self.do_POST()

        def log_message(self, *args):
            pass

    server = lab.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    server.bodies, server.env = [], {"URL": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    lab.callback(server.shutdown)
    return server


def test_each_holds_an_armed_program_once_unless_a_decorator_records_it(lab, server):
    program, client = lab.debug(PROGRAM, "tool", env=server.env | {"WAYS": " ".join([*UNSEEN, "decorated"])})
    for earlier, (reason, is_sent) in enumerate(UNSEEN.values()):
        assert reason in client.debugger.hold.reason and len(server.bodies) == earlier + is_sent
        where = client.at("continue")
    assert (where, program.finish().split()) == ("the end", ["[DONE]"] * 2)
    assert [each.entry.status for each in client.calls("model")] == ["ok", "cancelled", "cancelled", "ok"]


def test_forms_uploads_and_other_services_pass_a_breakpoint_and_a_replay_that_allows_them(lab, server):
    env = server.env | {"WAYS": "no_model_calls gzipped"}
    program, client = lab.debug(PROGRAM, "model", env=env)
    assert (client.at(), len(server.bodies)) == ("before model m", 12)
    assert client.at("set args.model edited", "continue") == "the end"
    program.finish()
    assert json.loads(gzip.decompress(server.bodies[-1]))["model"] == "edited"
    assert (len(client.calls("model")), "cannot read" in program.stderr) == (1, False)
    lab.verify(PROGRAM, client, "--allow", "127.0.0.1", env=env)
    assert len(server.bodies) == 25
