import asyncio
import sys

import anthropic
import shop

import agent_hook

refund = agent_hook.tool(shop.refund)


def ask(**request):
    match sys.argv[1]:
        case "sync":
            return anthropic.Anthropic().messages.create(**request)
        case "async":
            return asyncio.run(anthropic.AsyncAnthropic().messages.create(**request))
    with anthropic.Anthropic().messages.stream(**request) as stream:
        return stream.get_final_message()


messages = [{"role": "user", "content": "Help."}]
options = {"max_tokens": 100, "system": shop.INSTRUCTIONS, "messages": messages}
while (block := ask(model="small", **options).content[0]).type == "tool_use":
    result = {"type": "tool_result", "tool_use_id": block.id, "content": refund(**block.input)}
    messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]
print("ANSWER", block.text)
