"""A loopback server that speaks the OpenAI and Anthropic wire formats, and answers from a script.

    provider = Provider([calls(("refund", {"amount": 900})), says("Done.")])
    lab.debug(source, "tool refund", env=provider.env)

Each request takes the next reply; the last one repeats. A reply may be a function of the request's body.
"""

import contextlib
import http.server
import itertools
import json
import threading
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


def _embeddings(reply, body):
    return {"object": "list", "model": body["model"], "data": [{"object": "embedding", "index": 0, "embedding": [0.5]}]}


def _count_tokens(reply, body):
    return {"input_tokens": INPUT_TOKENS}


_ENDPOINTS = {
    "completions": _chat,
    "responses": _responses,
    "messages": _messages,
    "embeddings": _embeddings,
    "count_tokens": _count_tokens,
}
_FAILURE = {"type": "error", "error": {"type": "api_error", "message": "scripted failure"}}


def _is_piece(event):
    if isinstance(event, dict) and "type" in event:
        return event["type"].endswith(".delta") or event["type"] == "content_block_delta"
    return isinstance(event, dict) and any(choice["delta"] for choice in event["choices"])


def _paced(events, reply):
    last_piece = max((at for at, event in enumerate(events) if _is_piece(event)), default=0)
    yield from events[: last_piece + 1]
    if reply.stalls_until is not None:
        reply.stalls_until.wait()
    yield from [_FAILURE] if reply.breaks_off else events[last_piece + 1 :]


class Provider:
    """A context manager: `lab.enter_context(Provider([...]))`."""

    def __init__(self, script):
        self.requests = []
        provider = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                provider.requests.append(body)
                reply = script[min(len(provider.requests), len(script)) - 1]
                reply = reply(body) if callable(reply) else reply
                answer = _FAILURE
                if reply.status == 200:
                    endpoint = self.path.partition("?")[0].rpartition("/")[2]
                    answer = _ENDPOINTS[endpoint](reply, body)
                self.send_response(reply.status)
                self.send_header(
                    "Content-Type", "text/event-stream" if isinstance(answer, list) else "application/json"
                )
                for name in ("x-request-id", "request-id"):
                    self.send_header(name, "req_1")
                self.end_headers()
                if isinstance(answer, dict):
                    self.wfile.write(json.dumps(answer).encode())
                for event in _paced(answer, reply) if isinstance(answer, list) else ():
                    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
                    self.wfile.write(
                        f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
                    )

            def handle(self):
                with contextlib.suppress(ConnectionError):  # Tests cancel requests and leave streams early.
                    super().handle()

            def log_message(self, *args):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_KEY": "not-a-key",
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "not-a-key",
            "NO_PROXY": "127.0.0.1",
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self._server.shutdown()
        self._server.server_close()
