import json
import sys

import boto3
import shop

client = boto3.client("bedrock-runtime")


def ask(**request):
    """The reply's one block."""
    if sys.argv[1] == "sync":
        return client.converse(**request)["output"]["message"]["content"][0]
    events = list(client.converse_stream(**request)["stream"])
    deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
    for start in (event["contentBlockStart"]["start"] for event in events if "contentBlockStart" in event):
        return {"toolUse": start["toolUse"] | {"input": json.loads("".join(d["toolUse"]["input"] for d in deltas))}}
    return {"text": "".join(delta["text"] for delta in deltas)}


messages = [{"role": "user", "content": [{"text": "Help."}]}]
tools = {"tools": [{"toolSpec": {"name": "refund", "inputSchema": {"json": shop.SCHEMA}}}]}
options = {"modelId": "small", "system": [{"text": shop.INSTRUCTIONS}], "toolConfig": tools}
while use := (block := ask(messages=messages, **options)).get("toolUse"):
    result = {"toolUseId": use["toolUseId"], "content": [{"text": shop.refund(**use["input"])}]}
    messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [{"toolResult": result}]}]
print("ANSWER", block["text"])
