"""Model calls through each HTTP client, with no SDK above it."""

import gzip
import http.server
import importlib.util
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from agent_hook.adapters.wire.framings import eventstream, json_array, ndjson, sse
from tests.provider import Provider, calls, fails, says

HERE = Path(__file__).parent
PROGRAM = (HERE / "transports_program.py").read_text()
INSTALLED = [name for name in ("httpx", "httpx2", "requests", "aiohttp", "urllib") if importlib.util.find_spec(name)]
WAYS = len(INSTALLED) + sum(name.startswith("httpx") for name in INSTALLED)
CHAT, STREAM = "/v1/chat/completions", {"stream": True}


def settings(url, *requests, libraries=INSTALLED):
    return {"URL": url, "NO_PROXY": "127.0.0.1", "LIBRARIES": " ".join(libraries), "REQUESTS": json.dumps(requests)}


def outputs(program):
    lines = [json.loads(line) for line in program.finish().splitlines()]
    assert "The program goes on" not in program.stderr, program.stderr
    return lines


def chunk(text, finish=None, **more):
    return {"id": "c", "choices": [{"index": 0, "delta": {"content": text}, "finish_reason": finish}], **more}


EVENTS = [chunk("né WAIT"), chunk("", "stop"), chunk("", usage={"prompt_tokens": 5, "completion_tokens": 3})]
ODD_STREAM = b": hello\r\n\r\n" + b"".join(
    f"data:{json.dumps(event, ensure_ascii=False, separators=(',', ':'))}\r\n\r\n".encode() for event in EVENTS
)
ODD_REPLY = b'{ "choices" : [ {"message": {"content": "Hello."}} ] }\n'


@pytest.fixture
def odd_server(lab):
    """It writes bytes that agdbg would spell otherwise. The model's name says which."""
    heard = threading.Semaphore(0)

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            heard.release()
            self.answer(200, {})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            stream, whole = {"content-type": sse.MEDIA_TYPE}, {"content-type": "application/json"}
            first, mark, rest = ODD_STREAM.partition(b"WAIT")
            match body.get("model"):
                case "halting":
                    self.answer(200, stream, first + mark, rest, wait=heard.acquire)
                case "zipped":
                    self.answer(200, stream | {"content-encoding": "gzip"}, gzip.compress(ODD_STREAM))
                case "plain":
                    self.answer(200, stream, sse.body([*EVENTS, sse.DONE]))
                case "short":
                    self.answer(200, stream, sse.body(EVENTS[:1]))
                case "gateway":
                    self.answer(200, whole, b'{"error": {"message": "upstream is down"}}')
                case "limited":
                    self.answer(429, {"content-type": "text/html"}, b"<p>Slow down.</p>")
                case "gone":
                    self.close_connection = True
                case _:
                    self.answer(200, whole, ODD_REPLY)

        def answer(self, status, headers, *parts, wait=lambda: None):
            self.send_response(status)
            for name, value in (headers | {"transfer-encoding": "chunked"}).items():
                self.send_header(name, value)
            self.end_headers()
            for at, part in enumerate(parts):
                if at:
                    wait()
                self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
            self.wfile.write(b"0\r\n\r\n")

        def log_message(self, *args):
            pass

    server = lab.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    lab.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


def test_the_program_gets_the_very_bytes_at_once_and_other_requests_are_not_recorded(lab, odd_server):
    others = [("/v1/orders", {}), ("/v1/messages", {"other": "to", "text": "Hi"})]
    requests = [(CHAT, {}), (CHAT, {"model": "halting", **STREAM}), *others]
    program, client = lab.record(PROGRAM, env=settings(odd_server, *requests))
    whole, streamed = [200, ODD_REPLY.decode()], [200, ODD_STREAM.decode()]
    assert outputs(program) == [whole, streamed, whole, whole] * WAYS
    recorded = [(each.entry.name, each.entry.status, each.entry.tokens) for each in client.calls("model")]
    assert recorded == [("small", "ok", None), ("halting", "ok", 8)] * WAYS
    assert "hush" not in client.source.file.read_text()


def test_a_compressed_stream_is_read(lab, odd_server):
    libraries = [name for name in INSTALLED if name != "urllib"]  # It does not decompress.
    env = settings(odd_server, (CHAT, {"model": "zipped", **STREAM}), libraries=libraries)
    program, client = lab.record(PROGRAM, env=env)
    assert outputs(program) == [[200, ODD_STREAM.decode()]] * (WAYS - 1)
    assert [each.streamed()[0] for each in client.calls("model")] == ["né WAIT"] * (WAYS - 1)


def test_failures_are_failed_calls_and_replay_as_do_chunks_after_the_finish_reason(lab, odd_server):
    requests = [(CHAT, {"model": name}) for name in ("gateway", "limited", "gone")]
    requests += [(CHAT, {"model": name, **STREAM}) for name in ("gateway", "short", "plain")]
    env = settings(odd_server, *requests)
    program, client = lab.record(PROGRAM, env=env)
    assert outputs(program) == outputs(lab.start(PROGRAM, env=env, name="off.py"))
    gateway, limited, gone, in_stream, short, plain = client.calls("model")[:6]
    assert gateway.error.message == in_stream.error.message == "upstream is down"
    assert (limited.error.type, short.error.type) == ("RateLimitError", "IncompleteStream")
    assert (gone.entry.status, plain.entry.status) == ("error", "ok")
    assert [each.entry.status for each in client.calls("model")] == [*["error"] * 5, "ok"] * WAYS
    assert lab.verify(PROGRAM, client, env=env).stdout == program.stdout


def test_an_error_that_quotes_the_url_is_recorded_without_its_query(lab):
    pytest.importorskip("requests")
    with Provider([]) as gone:
        env = settings(gone.url, (CHAT, {}), libraries=["requests"])
    program, client = lab.record(PROGRAM, env=env)
    assert outputs(program) == [["ConnectionError", ""]]
    assert CHAT in client.calls("model")[0].error.message
    assert "hush" not in client.source.file.read_text()
    assert lab.verify(PROGRAM, client, env=env).stdout == program.stdout


def test_a_refused_connection_replays_though_its_error_holds_a_tls_context(lab):
    pytest.importorskip("aiohttp")
    with Provider([]) as gone:
        env = settings(gone.url, (CHAT, {}), libraries=["aiohttp"])
    program, client = lab.record(PROGRAM, env=env)
    assert outputs(program) == [["ClientConnectorError", ""]]
    assert lab.verify(PROGRAM, client, env=env).stdout == program.stdout


def test_a_request_is_edited_or_skipped_and_a_streamed_tool_call_is_rewritten(lab):
    provider = lab.enter_context(Provider([calls(("refund", {"amount": 900}))]))
    env = settings(provider.url, ("/api/chat", {}), (CHAT, {}), (CHAT, STREAM))
    program, client = lab.debug(PROGRAM, "model", "tool refund", env=env)
    for _ in range(WAYS):
        assert client.at("set args.messages[0].content A longer greeting.", "continue") == "before tool refund"
        assert client.at("set args.amount 90", "continue") == "before model small"
        client.at("return Made up.")
        client.at("return Streamed.")
    printed = [text for _, text in outputs(program)]
    assert all('"amount": 90}' in text for text in printed[0::3])
    assert all(json.loads(text)["choices"][0]["message"]["content"] == "Made up." for text in printed[1::3])
    assert all('"content": "Streamed."' in text and text.endswith("[DONE]\n\n") for text in printed[2::3])
    assert [body["messages"][0]["content"] for body in provider.requests] == ["A longer greeting."] * WAYS


def test_botocore_is_edited_and_replayed_and_its_retries_are_attempts(lab):
    pytest.importorskip("botocore")
    source = (HERE / "bedrock_program.py").read_text()
    with Provider([fails(500), says("Hello."), calls(("refund", {"amount": 900})), fails(400)]) as provider:
        program, client = lab.debug(source, "model", "tool refund", env=provider.env)
        assert client.at("set args.messages[0].content[0].text Edited.", "continue") == "before model small"
        assert client.at("continue") == "before tool refund"
        client.at("set args.amount 90", "continue")
        client.at("continue")
        whole, streamed, status = outputs(program)
    assert [body["messages"][0]["content"][0]["text"] for body in provider.requests] == [*["Edited."] * 2, "Hi", "Hi"]
    assert (whole["message"]["content"], status) == ([{"text": "Hello."}], 400)
    assert "90}" in json.dumps(streamed) and "metadata" in streamed[-1]
    first, second, *_ = (each.entry for each in client.calls("model"))
    assert (first.status, second.status, second.retry_of) == ("error", "ok", first)
    assert lab.verify(source, client, "--live", "refund", env=provider.env).stdout == program.stdout


@pytest.mark.parametrize("framing", [sse, ndjson, json_array, eventstream])
def test_a_framing_finds_its_events_wherever_the_bytes_are_cut(framing):
    events = [{"said": {"text": 'né } \n\n "]'}}, {"type": "ping"}, {"throttlingException": {"message": "Wait."}}]
    buffer, found = bytearray(), []
    for byte in framing.body(events):
        buffer.append(byte)
        if end := framing.frame_end(buffer, len(buffer) - 1):
            found.append(framing.read(bytes(buffer[:end])))
            assert framing.read(framing.rewrite(bytes(buffer[:end]), events[0])) == events[0]
            del buffer[:end]
    assert found == events


def test_importing_a_client_does_not_load_the_engine():
    check = (
        "import sys; from agent_hook.process import switch; switch.arm(); import urllib.request; "
        "names = 'adapters.wire.transports.urllib', 'adapters.wire.dialects', 'engine.calls'; "
        "print(*(f'agent_hook.{name}' in sys.modules for name in names))"
    )
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "True False False\n"


def test_an_sdks_retries_are_attempts_and_embeddings_and_compactions_replay(lab):
    pytest.importorskip("openai"), pytest.importorskip("anthropic")
    source = (HERE / "retrying_program.py").read_text()
    with Provider([fails(500), says("Hello."), fails(429), fails(429), says("In short.")]) as provider:
        program, client = lab.record(source, env=provider.env)
    entries = [each.entry for each in client.calls("model")]
    assert [each.status for each in entries] == ["error", "ok", "error", "error", *["ok"] * 6]
    assert [each.retry_of for each in entries] == [None, entries[0], None, entries[2], *[None] * 6]
    replayed = lab.verify(source, client, env=provider.env)
    assert (replayed.stdout, "8 answers" in replayed.stderr) == (program.stdout, True)
    found = lab.agdbg("check", client.source.file, code=1).stdout
    assert found.count(" warning ") == found.count("rate-limit") == 1, found


def test_an_edited_request_of_anthropics_bedrock_client_is_signed_again(lab):
    pytest.importorskip("boto3"), pytest.importorskip("anthropic"), pytest.importorskip("openai")
    provider = lab.enter_context(Provider([says("Hello.")]))
    source = (HERE / "retrying_program.py").read_text()
    program, client = lab.debug(source, "model", env=provider.env | {"SIGNED": "1"})
    client.at("set args.model small", "finish")
    client.at("set args.max_tokens 7", "retry")
    client.at("continue")
    assert program.finish() == "Hello.\n"
    assert [body["max_tokens"] for body in provider.requests] == [9, 7]
    assert len({headers["Authorization"] for headers in provider.headers}) == 2
