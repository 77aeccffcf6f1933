import json

import openai

import agent_hook

client = openai.OpenAI(max_retries=0)


@agent_hook.tool
def refund(amount):
    print("RAN refund")
    if amount > 500:
        raise ValueError("over the limit")
    return {"paid": amount}


def carry_out(arguments):
    try:
        return json.dumps(refund(**arguments))
    except ValueError as error:
        return str(error)


def ask(messages, streams):
    if not streams:
        return client.chat.completions.create(model="small", messages=messages).choices[0].message
    with client.chat.completions.stream(model="small", messages=messages) as stream:
        print([event.delta for event in stream if event.type == "content.delta"])
        return stream.get_final_completion().choices[0].message


def converse(streams):
    messages = [{"role": "user", "content": "Help."}]
    [call] = ask(messages, streams).tool_calls
    function = {"name": call.function.name, "arguments": call.function.arguments}
    messages.append({"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]})
    messages.append({"role": "tool", "tool_call_id": call.id, "content": carry_out(json.loads(function["arguments"]))})
    print(ask(messages, streams).content)


for name in ("plain", "streamed", "failed"):
    try:
        with agent_hook.run(name):
            converse(streams=name == "streamed")
    except openai.BadRequestError as error:
        print(type(error).__name__, error.status_code)
