import json

import openai


def refund(amount):
    print("refunding for real")
    return f"paid {amount}"


client = openai.OpenAI(max_retries=0)
messages = [{"role": "user", "content": "Help."}]
while (reply := client.chat.completions.create(model="small", messages=messages).choices[0].message).tool_calls:
    messages.append(reply)
    for call in reply.tool_calls:
        result = refund(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print(reply.content)
