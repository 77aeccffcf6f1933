"""Sends a conversation through each SDK, whole and streamed, and prints the reply as that SDK reads it."""

import asyncio
import json

import boto3
import ollama
from google import genai
from google.adk.utils.streaming_utils import StreamingResponseAggregator
from google.genai import types

ARGUMENTS = {"amount": 9}
SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}


def gemini(streams):
    tool = types.FunctionDeclaration(name="refund", parameters=types.Schema.model_validate(SCHEMA))
    asked = types.ModelContent(types.Part.from_function_call(name="refund", args=ARGUMENTS))
    answered = types.UserContent(types.Part.from_function_response(name="refund", response={"paid": 9}))
    request = {
        "model": "m",
        "contents": ["Hi", asked, answered],
        "config": {"tools": [{"function_declarations": [tool]}]},
    }
    with genai.Client() as client:
        if streams:
            parts = asyncio.run(aggregated(client.models.generate_content_stream(**request)))
        else:
            parts = client.models.generate_content(**request).parts
    calls = [[part.function_call.name, part.function_call.args] for part in parts if part.function_call]
    return "".join(part.text or "" for part in parts), calls


async def aggregated(chunks):
    aggregator = StreamingResponseAggregator()
    for chunk in chunks:
        async for _ in aggregator.process_response(chunk):
            pass
    return aggregator.close().content.parts


def converse(streams):
    client = boto3.client("bedrock-runtime")
    asked = {"toolUse": {"toolUseId": "a", "name": "refund", "input": ARGUMENTS}}
    answered = {"toolResult": {"toolUseId": "a", "content": [{"json": {"paid": 9}}]}}
    request = {
        "modelId": "m",
        "messages": [{"role": "assistant", "content": [asked]}, {"role": "user", "content": [answered]}],
        "toolConfig": {"tools": [{"toolSpec": {"name": "refund", "inputSchema": {"json": SCHEMA}}}]},
    }
    if not streams:
        said, use = client.converse(**request)["output"]["message"]["content"]
        return said["text"], [[use["toolUse"]["name"], use["toolUse"]["input"]]]
    events = list(client.converse_stream(**request)["stream"])
    [start] = [each["contentBlockStart"]["start"] for each in events if "contentBlockStart" in each]
    deltas = [each["contentBlockDelta"]["delta"] for each in events if "contentBlockDelta" in each]
    arguments = json.loads("".join(each["toolUse"]["input"] for each in deltas if "toolUse" in each))
    return "".join(each.get("text", "") for each in deltas), [[start["toolUse"]["name"], arguments]]


def ollama_chat(streams):
    asked = {"role": "assistant", "tool_calls": [{"function": {"name": "refund", "arguments": ARGUMENTS}}]}
    tools = [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}]
    reply = ollama.chat("m", [asked, {"role": "tool", "content": '{"paid": 9}'}], tools=tools, stream=streams)
    messages = [each.message for each in (reply if streams else [reply])]
    calls = [[call.function.name, call.function.arguments] for each in messages for call in each.tool_calls or ()]
    return "".join(each.content for each in messages), calls


if __name__ == "__main__":
    readings = [ask(streams) for ask in (gemini, converse, ollama_chat) for streams in (False, True)]
    print(json.dumps([*readings, gemini(True)]))
