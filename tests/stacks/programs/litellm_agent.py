"""A loop on LiteLLM. The arguments are its route, and then sync, async or stream."""

import asyncio
import json
import os
import sys

import litellm
import shop

ROUTE, MODE = sys.argv[1:]
URL = os.environ["MODEL_URL"]
MODELS = {
    "openai": {"model": "openai/gpt-4o"},
    "vllm": {"model": "hosted_vllm/gpt-4o", "api_base": f"{URL}/v1"},
    "anthropic": {"model": "anthropic/claude-sonnet-4-5", "api_base": URL},
    "gemini": {"model": "gemini/gemini-2.5-flash", "api_base": f"{URL}/v1beta"},
    "ollama": {"model": "ollama_chat/llama3.1", "api_base": URL},
    "bedrock": {"model": "bedrock/converse/us.amazon.nova-pro-v1:0", "aws_bedrock_runtime_endpoint": URL},
}


async def ask(messages):
    request = {"messages": messages, "tools": shop.offer(), **MODELS[ROUTE]}
    if MODE == "stream":
        chunks = litellm.completion(stream=True, stream_options={"include_usage": True}, **request)
        return litellm.stream_chunk_builder(list(chunks))
    return await litellm.acompletion(**request) if MODE == "async" else litellm.completion(**request)


async def main():
    messages = [{"role": "user", "content": "Refund A7."}]
    while (reply := (await ask(messages)).choices[0].message).tool_calls:
        messages.append(reply.model_dump())
        for call in reply.tool_calls:
            result = shop.TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    print(reply.content)


asyncio.run(main())
