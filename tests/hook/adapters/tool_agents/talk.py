"""A loop on the `openai` client, for programs that differ only in how they run their tools."""

import json

import openai

SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "number"}}}
client = openai.OpenAI()


def converse(carry_out, name="refund"):
    """The scripted model asks for the tool that it is offered, and then repeats the result."""
    offered = [{"type": "function", "function": {"name": name, "description": "Pays back.", "parameters": SCHEMA}}]
    messages = [{"role": "user", "content": f"Use {name}."}]
    while True:
        reply = client.chat.completions.create(model="small", messages=messages, tools=offered).choices[0].message
        if not reply.tool_calls:
            print(reply.content)
            return
        messages.append(reply.to_dict())
        for call in reply.tool_calls:
            result = carry_out(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": str(result)})
