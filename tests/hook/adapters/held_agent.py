"""Two agents whose conversation the provider holds. `HELD_BY` chooses between them."""

import json
import os

import anthropic
import openai

SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}


def pay(amount: int):
    print(amount)


def by_response_id():
    create = openai.OpenAI().responses.create
    settings = {"model": "gpt-4o", "tools": [{"type": "function", "name": "refund", "parameters": SCHEMA}]}
    reply = create(**settings, instructions="Be careful.", input="Refund twice.")
    while (call := reply.output[0]).type == "function_call":
        print(json.loads(call.arguments)["amount"])
        result = {"type": "function_call_output", "call_id": call.call_id, "output": "paid"}
        reply = create(**settings, previous_response_id=reply.id, input=[result])


def by_thread():
    create, settings = anthropic.Anthropic().beta.messages.create, {"model": "claude-sonnet-4-5", "max_tokens": 99}
    opening = {"system": "Be careful.", "tools": [{"name": "refund", "input_schema": SCHEMA}]}
    asked = {"role": "user", "content": "Refund twice."}
    reply = create(**settings, **opening, thread={"type": "create"}, messages=[asked])
    while (call := reply.content[0]).type == "tool_use":
        pay(**call.input)
        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "paid"}]}
        reply = create(**settings, thread={"type": "continue", "previous_message_id": reply.id}, messages=[result])


if __name__ == "__main__":
    by_thread() if os.environ["HELD_BY"] == "thread" else by_response_id()
