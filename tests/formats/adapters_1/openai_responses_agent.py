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


def ask(items, streams):
    if not streams:
        return client.responses.create(model="small", input=items)
    events = list(client.responses.create(model="small", input=items, stream=True))
    print([event.delta for event in events if event.type == "response.output_text.delta"])
    return events[-1].response


def converse(streams):
    items = [{"role": "user", "content": "Help."}]
    [call] = ask(items, streams).output
    output = carry_out(json.loads(call.arguments))
    items += [call, {"type": "function_call_output", "call_id": call.call_id, "output": output}]
    print(ask(items, streams).output_text)


for name in ("plain", "streamed", "failed"):
    try:
        with agent_hook.run(name):
            converse(streams=name == "streamed")
    except openai.BadRequestError as error:
        print(type(error).__name__, error.status_code)
