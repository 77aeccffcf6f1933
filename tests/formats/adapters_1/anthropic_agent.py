import json

import anthropic

import agent_hook

client = anthropic.Anthropic(max_retries=0)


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
        return client.messages.create(model="small", max_tokens=100, messages=messages)
    with client.messages.stream(model="small", max_tokens=100, messages=messages) as stream:
        print(list(stream.text_stream))
        return stream.get_final_message()


def converse(streams):
    messages = [{"role": "user", "content": "Help."}]
    [call] = ask(messages, streams).content
    result = {"type": "tool_result", "tool_use_id": call.id, "content": carry_out(call.input)}
    messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    print(ask(messages, streams).content[0].text)


for name in ("plain", "streamed", "failed"):
    try:
        with agent_hook.run(name):
            converse(streams=name == "streamed")
    except anthropic.BadRequestError as error:
        print(type(error).__name__, error.status_code)
