"""A loopback server that answers from a script, as OpenAI, Anthropic, Gemini, Bedrock Converse or Ollama would.

    provider = Provider([calls(("refund", {"amount": 900})), says("Done.")])
    lab.debug(source, "tool refund", env=provider.env)

Each request takes the next reply; the last one repeats. A reply may be a function of the request's body.
"""

import contextlib
import functools
import http.server
import itertools
import json
import struct
import threading
import zlib
from dataclasses import dataclass, field

INPUT_TOKENS, OUTPUT_TOKENS = 11, 7


@dataclass
class Scripted:
    text: str | None = None
    tool_calls: list = field(default_factory=list)
    """(id, name, arguments as JSON text)."""
    status: int = 200
    stalls_until: threading.Event | None = None
    """A stream waits for this after the last piece of text or arguments."""
    breaks_off: bool = False
    """A stream reports an error there, and ends."""
    verbatim: dict | list | None = None
    """A whole reply, or a stream's events, to send as they are."""


_ids = itertools.count(1)


def says(text):
    return Scripted(text)


def calls(*wanted, text=None):
    """Each is (name, arguments) or (name, arguments, id). Arguments that are a string are sent as they are."""
    return Scripted(
        text,
        [
            (given[0] if given else f"call_{next(_ids)}", name, args if isinstance(args, str) else json.dumps(args))
            for name, args, *given in wanted
        ],
    )


def fails(status):
    return Scripted(status=status)


def _pieces(text):
    return [text[start : start + 6] for start in range(0, len(text or ""), 6)]


def _chat(reply, body):
    head = {"id": "chatcmpl-1", "created": 1, "model": body["model"]}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    finish = "tool_calls" if reply.tool_calls else "stop"
    if not body.get("stream"):
        message = {"role": "assistant", "content": reply.text}
        if reply.tool_calls:
            message["tool_calls"] = [
                {"id": key, "type": "function", "function": {"name": name, "arguments": args}}
                for key, name, args in reply.tool_calls
            ]
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    deltas = [{"role": "assistant", "content": ""}, *({"content": piece} for piece in _pieces(reply.text))]
    for index, (key, name, args) in enumerate(reply.tool_calls):
        deltas.append(
            {
                "tool_calls": [
                    {"index": index, "id": key, "type": "function", "function": {"name": name, "arguments": ""}}
                ]
            }
        )
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in _pieces(args)]
    head["object"] = "chat.completion.chunk"
    chunks = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if (body.get("stream_options") or {}).get("include_usage"):
        chunks.append({**head, "choices": [], "usage": usage})
    return [*chunks, "[DONE]"]


def _responses(reply, body):
    part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
    output = [{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}] * bool(
        reply.text
    )
    output += [
        {
            "type": "function_call",
            "id": f"fc_{key}",
            "call_id": key,
            "name": name,
            "arguments": args,
            "status": "completed",
        }
        for key, name, args in reply.tool_calls
    ]
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"], "status": "completed",
                "output": output, "parallel_tool_calls": True, "tool_choice": "auto", "tools": [],
                "usage": usage}  # fmt: skip
    if not body.get("stream"):
        return response
    events = [("created", {"response": {**response, "status": "in_progress", "output": [], "usage": None}})]
    for index, item in enumerate(output):
        at = {"output_index": index, "item_id": item["id"]}
        emptied = {"content": []} if item["type"] == "message" else {"arguments": ""}
        events.append(
            ("output_item.added", {"output_index": index, "item": {**item, **emptied, "status": "in_progress"}})
        )
        if item["type"] == "message":
            at["content_index"] = 0
            events.append(("content_part.added", {**at, "part": {**part, "text": ""}}))
            events += [("output_text.delta", {**at, "delta": piece, "logprobs": []}) for piece in _pieces(reply.text)]
            events.append(("output_text.done", {**at, "text": reply.text, "logprobs": []}))
            events.append(("content_part.done", {**at, "part": part}))
        else:
            events += [
                ("function_call_arguments.delta", {**at, "delta": piece}) for piece in _pieces(item["arguments"])
            ]
            events.append(
                ("function_call_arguments.done", {**at, "name": item["name"], "arguments": item["arguments"]})
            )
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append(("completed", {"response": response}))
    return [
        {"type": f"response.{kind}", "sequence_number": number, **fields}
        for number, (kind, fields) in enumerate(events)
    ]


def _messages(reply, body):
    content = [{"type": "text", "text": reply.text}] * bool(reply.text)
    content += [
        {"type": "tool_use", "id": key, "name": name, "input": json.loads(args)} for key, name, args in reply.tool_calls
    ]
    stop = {"stop_reason": "tool_use" if reply.tool_calls else "end_turn", "stop_sequence": None}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "content": content,
               **stop, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}}  # fmt: skip
    if not body.get("stream"):
        return message
    opening = {
        **message,
        "content": [],
        "stop_reason": None,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1},
    }
    events = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(content):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        else:
            pieces = _pieces(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    return [
        *events,
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def _gemini(reply, body, streams=False):
    def response(parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0, **more}], "responseId": "r1"}

    asked = [{"functionCall": {"name": name, "args": json.loads(args)}} for _, name, args in reply.tool_calls]
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    usage = {"usageMetadata": {**usage, "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS}}
    if not streams:
        return response([{"text": reply.text}] * bool(reply.text) + asked, finishReason="STOP") | usage
    parts = [{"text": piece} for piece in _pieces(reply.text)] + asked
    return [*(response([part]) for part in parts), response([{"text": ""}], finishReason="STOP") | usage]


def _converse(reply, body, streams=False):
    content = [{"text": reply.text}] * bool(reply.text)
    content += [
        {"toolUse": {"toolUseId": key, "name": name, "input": json.loads(args)}} for key, name, args in reply.tool_calls
    ]
    stop = {"stopReason": "tool_use" if reply.tool_calls else "end_turn"}
    usage = {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS, "totalTokens": INPUT_TOKENS + OUTPUT_TOKENS}
    metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
    if not streams:
        return {"output": {"message": {"role": "assistant", "content": content}}, **stop, **metadata}
    events = [{"messageStart": {"role": "assistant"}}]
    for index, block in enumerate(content):
        at = {"contentBlockIndex": index}
        deltas = [{"text": piece} for piece in _pieces(block.get("text"))]
        if use := block.get("toolUse"):
            deltas = [{"toolUse": {"input": piece}} for piece in _pieces(json.dumps(use.pop("input")))]
            events.append({"contentBlockStart": {**at, "start": block}})
        events += [{"contentBlockDelta": {**at, "delta": delta}} for delta in deltas]
        events.append({"contentBlockStop": at})
    return [*events, {"messageStop": stop}, {"metadata": metadata}]


def _ollama(reply, body):
    def chunk(**message):
        head = {"model": body["model"], "created_at": "2026-01-01T00:00:00Z", "done": False}
        if "prompt" in body:
            return {**head, "response": message.get("content", "")}
        return {**head, "message": {"role": "assistant", "content": "", **message}}

    asked = [{"function": {"name": name, "arguments": json.loads(args)}} for _, name, args in reply.tool_calls]
    end = {"done": True, "done_reason": "stop", "prompt_eval_count": INPUT_TOKENS, "eval_count": OUTPUT_TOKENS}
    if not body.get("stream", True):
        return chunk(content=reply.text or "", **({"tool_calls": asked} if asked else {})) | end
    said = [chunk(content=piece) for piece in _pieces(reply.text)]
    return [*said, *(chunk(tool_calls=[call]) for call in asked), chunk() | end]


def _embeddings(reply, body):
    return {"object": "list", "model": body["model"], "data": [{"object": "embedding", "index": 0, "embedding": [0.5]}]}


def _count_tokens(reply, body):
    return {"input_tokens": INPUT_TOKENS}


_ENDPOINTS = {
    "completions": _chat,
    "responses": _responses,
    "compact": _responses,
    "messages": _messages,
    "invoke": _messages,
    "generateContent": _gemini,
    "streamGenerateContent": functools.partial(_gemini, streams=True),
    "converse": _converse,
    "converse-stream": functools.partial(_converse, streams=True),
    "chat": _ollama,
    "generate": _ollama,
    "embeddings": _embeddings,
    "count_tokens": _count_tokens,
}
_FAILURE = {"type": "error", "error": {"type": "api_error", "message": "scripted failure"}}


def _endpoint(path):
    return path.partition("?")[0].rpartition("/")[2].rpartition(":")[2]


def answer_at(path, reply, body):
    """A whole reply as a dict, or a stream as a list of events."""
    return reply.verbatim or _ENDPOINTS[_endpoint(path)](reply, body)


def _sse_frame(event):
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()


def _json_line(event):
    return json.dumps(event).encode() + b"\n"


def _aws_frame(event):
    [(kind, payload)] = event.items()
    role = "exception" if kind.endswith("Exception") else "event"
    fields = {f":{role}-type": kind, ":content-type": "application/json", ":message-type": role}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + b"\x07" + struct.pack(">H", len(value)) + value.encode()
        for name, value in fields.items()
    )
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(headers) + len(data) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + data
    return message + struct.pack(">I", zlib.crc32(message))


# For each endpoint: the media type of its stream, how an event is written, and the event that reports a failure.
_SSE = "text/event-stream", _sse_frame, _FAILURE
_NDJSON = "application/x-ndjson", _json_line, {"error": "scripted failure"}
_STREAMS = {
    "streamGenerateContent": (*_SSE[:2], {"error": {"code": 500, "message": "scripted failure", "status": "INTERNAL"}}),
    "converse-stream": (
        "application/vnd.amazon.eventstream",
        _aws_frame,
        {"internalServerException": {"message": "scripted failure"}},
    ),
    "chat": _NDJSON,
    "generate": _NDJSON,
}


def _is_piece(event):
    match event:
        case {"candidates": [candidate]}:
            return "finishReason" not in candidate
        case {"done": done}:
            return not done
        case dict() if len(event) == 1 and "type" not in event:
            return "contentBlockDelta" in event
    if isinstance(event, dict) and "type" in event:
        return event["type"].endswith(".delta") or event["type"] == "content_block_delta"
    return isinstance(event, dict) and any(choice["delta"] for choice in event["choices"])


def _paced(events, reply, failure):
    last_piece = max((at for at, event in enumerate(events) if _is_piece(event)), default=0)
    yield from events[: last_piece + 1]
    if reply.stalls_until is not None:
        reply.stalls_until.wait()
    yield from [failure] if reply.breaks_off else events[last_piece + 1 :]


class Provider:
    """A context manager: `lab.enter_context(Provider([...]))`."""

    def __init__(self, script):
        self.requests = []
        self.headers = []
        provider = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                provider.requests.append(body)
                provider.headers.append(self.headers)
                reply = script[min(len(provider.requests), len(script)) - 1]
                reply = reply(body) if callable(reply) else reply
                answer = _FAILURE
                media_type, frame, failure = _STREAMS.get(_endpoint(self.path), _SSE)
                if reply.status == 200:
                    answer = answer_at(self.path, reply, body)
                self.send_response(reply.status)
                self.send_header("Content-Type", media_type if isinstance(answer, list) else "application/json")
                for name in ("x-request-id", "request-id"):
                    self.send_header(name, "req_1")
                self.end_headers()
                if isinstance(answer, dict):
                    self.wfile.write(json.dumps(answer).encode())
                for event in _paced(answer, reply, failure) if isinstance(answer, list) else ():
                    self.wfile.write(frame(event))

            def handle(self):
                with contextlib.suppress(ConnectionError):  # Tests cancel requests and leave streams early.
                    super().handle()

            def log_message(self, *args):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_KEY": "not-a-key",
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "not-a-key",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GOOGLE_API_KEY": "not-a-key",
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": url,
            "AWS_ACCESS_KEY_ID": "not-a-key",
            "AWS_SECRET_ACCESS_KEY": "not-a-key",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "OLLAMA_HOST": url,
            "NO_PROXY": "127.0.0.1",
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self._server.shutdown()
        self._server.server_close()
