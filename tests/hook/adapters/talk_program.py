import asyncio
import contextlib
import inspect
import json

import agent_hook  # noqa: F401  It is only for AGDBG=1 to act on.

# isort: split
import anthropic
import openai

SCHEMA = {
    "type": "object",
    "properties": {"order": {"type": "string"}, "amount": {"type": "number"}},
    "required": ["order", "amount"],
    "additionalProperties": False,
}
REFUND = {"name": "refund", "description": "Pays money back."}


async def got(value):
    return await value if inspect.isawaitable(value) else value


async def each(stream):
    if hasattr(stream, "__aiter__"):
        async for item in stream:
            yield item
    else:
        for item in stream:
            yield item


@contextlib.asynccontextmanager
async def entered(manager):
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context if hasattr(manager, "__aenter__") else stack.enter_context
        yield await got(enter(manager))


def plain(value):
    return value.model_dump(mode="json", exclude_unset=True, warnings=False)


class Talk:
    def __init__(self, api, style="create", mode="sync"):
        self.api, self.style, self.mode, self.seen = api, style, mode, []
        self.messages = [{"role": "user", "content": "Refund order 8812."}]
        prefix = "Async" * (mode == "async")
        if api in ("chat", "responses"):
            self.client = getattr(openai, prefix + "OpenAI")(max_retries=0, http_client=HTTP["openai", mode])
            self.resource = self.client.chat.completions if api == "chat" else self.client.responses
        else:
            self.client = getattr(anthropic, prefix + "Anthropic")(max_retries=0, http_client=HTTP["anthropic", mode])
            self.resource = self.client.messages if api == "messages" else self.client.beta.messages

    def request(self):
        function = {**REFUND, "parameters": SCHEMA, "strict": True}
        if self.api == "chat":
            usage = {"stream_options": {"include_usage": True}} if self.style in STREAMED else {}
            return {"messages": self.messages, "tools": [{"type": "function", "function": function}], **usage}
        if self.api == "responses":
            return {"input": self.messages, "tools": [{"type": "function", **function}]}
        return {"messages": self.messages, "tools": [{**REFUND, "input_schema": SCHEMA}], "max_tokens": 99}

    def note(self, value):
        self.seen.append([type(value).__name__, getattr(value, "_request_id", None), plain(value)])
        return plain(value)

    async def ask(self, model="small"):
        resource, request, style = self.resource, {"model": model, **self.request()}, self.style
        if style in ("create", "parse"):
            return self.read(self.note(await got(getattr(resource, style)(**request))))
        if style == "raw":
            raw = await got(resource.with_raw_response.create(**request))
            self.seen.append([type(raw).__name__, raw.headers.get("x-request-id"), raw.http_response.json()])
            return self.read(self.note(await got(raw.parse())))
        if style == "unread":
            async with entered(resource.with_streaming_response.create(**request)) as raw:
                return self.read(self.note(await got(raw.parse())))
        if style == "helper":
            async with entered(resource.stream(**request)) as stream:
                async for event in each(stream):
                    self.seen.append(event.type)
                final = {"chat": "completion", "responses": "response"}.get(self.api, "message")
                return self.read(self.note(await got(getattr(stream, "get_final_" + final)())))
        if style == "lines":
            async with entered(resource.with_streaming_response.create(**request, stream=True)) as raw:
                async for line in each(raw.iter_lines()):
                    self.seen.append(line)
            lines, self.seen = [line for line in self.seen if isinstance(line, str)], [self.seen]
            return self.add_up([json.loads(line[5:]) for line in lines if line.startswith("data: {")])
        if style == "raw_stream":
            stream = await got((await got(resource.with_raw_response.create(**request, stream=True))).parse())
        else:
            stream = await got(resource.create(**request, stream=True))
        self.seen.append(type(stream).__name__)
        return self.add_up([self.note(chunk) async for chunk in each(stream)])

    def read(self, reply):
        if self.api == "chat":
            message = reply["choices"][0]["message"]
            wanted = [(c["id"], c["function"]) for c in message.get("tool_calls") or []]
            assert all(f.get("parsed_arguments") in (None, json.loads(f["arguments"])) for _, f in wanted)
            return message["content"] or "", [[key, f["name"], f["arguments"]] for key, f in wanted]
        if self.api == "responses":
            text = "".join(part["text"] for item in reply["output"] for part in item.get("content") or [])
            return text, [[c["call_id"], c["name"], c["arguments"]] for c in reply["output"] if "call_id" in c]
        text = "".join(block.get("text", "") for block in reply["content"])
        return text, [[b["id"], b["name"], json.dumps(b["input"])] for b in reply["content"] if "input" in b]

    def add_up(self, events):
        text, wanted = "", []
        for event in events:
            kind, delta = event.get("type"), (event.get("choices") or [event])[0].get("delta", {})
            opened = event.get("item" if kind == "response.output_item.added" else "content_block") or {}
            if "name" in opened:
                wanted.append([opened.get("call_id") or opened["id"], opened["name"], ""])
            elif kind == "response.completed":
                assert self.read(event["response"]) == (text, wanted)
            elif kind == "response.output_text.delta":
                text += delta
            elif kind == "response.function_call_arguments.delta":
                wanted[-1][2] += delta
            elif "partial_json" in delta:
                wanted[-1][2] += delta["partial_json"]
            elif isinstance(delta, dict):
                text += delta.get("content") or delta.get("text") or ""
                for call in delta.get("tool_calls") or []:
                    wanted += [[call["id"], call["function"]["name"], ""]] if "id" in call else []
                    wanted[-1][2] += call["function"]["arguments"]
        return text, wanted

    def tell(self, wanted, results):
        pairs = [(key, result) for (key, _, _), result in zip(wanted, results, strict=True)]
        if self.api == "chat":
            asked = [{"id": k, "type": "function", "function": {"name": n, "arguments": a}} for k, n, a in wanted]
            self.messages.append({"role": "assistant", "content": None, "tool_calls": asked})
            self.messages += [{"role": "tool", "tool_call_id": key, "content": result} for key, result in pairs]
        elif self.api == "responses":
            for (key, name, arguments), result in zip(wanted, results, strict=True):
                self.messages.append({"type": "function_call", "call_id": key, "name": name, "arguments": arguments})
                self.messages.append({"type": "function_call_output", "call_id": key, "output": result})
        else:
            asked = [{"type": "tool_use", "id": k, "name": n, "input": json.loads(a)} for k, n, a in wanted]
            told = [{"type": "tool_result", "tool_use_id": key, "content": result} for key, result in pairs]
            self.messages += [{"role": "assistant", "content": asked}, {"role": "user", "content": told}]

    async def loop(self, model="small"):
        paid = []
        while True:
            text, wanted = await self.ask(model)
            if not wanted:
                return {"text": text, "paid": paid}
            results = [refund(**json.loads(arguments)) for _, _, arguments in wanted]
            paid += [result["paid"] for result in results]
            self.tell(wanted, [json.dumps(result) for result in results])

    def run(self, work):
        if self.mode == "async":
            return LOOP.run_until_complete(work)
        try:
            work.send(None)  # Nothing in it really waits, so it needs no event loop.
        except StopIteration as stop:
            return stop.value


refund = lambda order, amount: {"paid": amount}  # noqa: E731  Without a name, it is only observed.


def show(value):
    print(json.dumps(value))


LOOP = asyncio.new_event_loop()
HTTP = {
    (package.__name__, mode): getattr(package, f"Default{prefix}HttpxClient")()
    for package in (openai, anthropic)
    for mode, prefix in (("sync", ""), ("async", "Async"))
}
STREAMED = ("stream", "helper", "raw_stream", "lines")
