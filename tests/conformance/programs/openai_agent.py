import asyncio
import json
import sys

import openai
import shop

import agent_hook

refund = agent_hook.tool(shop.refund)


def ask(**request):
    match sys.argv[1]:
        case "sync":
            return openai.OpenAI().chat.completions.create(**request)
        case "async":
            return asyncio.run(openai.AsyncOpenAI().chat.completions.create(**request))
    with openai.OpenAI().chat.completions.stream(**request) as stream:
        return stream.get_final_completion()


messages = shop.opening()
while (reply := ask(model="small", messages=messages).choices[0].message).tool_calls:
    [call] = reply.tool_calls
    result = refund(**json.loads(call.function.arguments))
    messages += [reply.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": result}]
print("ANSWER", reply.content)
