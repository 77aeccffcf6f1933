import asyncio
import sys

import anthropic

import agent_hook


@agent_hook.tool
def refund(amount: int) -> str:
    """Pays money back."""
    print("RAN", amount)
    return f"paid={amount}"


def ask(**request):
    match sys.argv[1]:
        case "sync":
            return anthropic.Anthropic().messages.create(**request)
        case "async":
            return asyncio.run(anthropic.AsyncAnthropic().messages.create(**request))
    with anthropic.Anthropic().messages.stream(**request) as stream:
        return stream.get_final_message()


messages = [{"role": "user", "content": "Help."}]
while (block := ask(model="small", max_tokens=100, messages=messages).content[0]).type == "tool_use":
    result = {"type": "tool_result", "tool_use_id": block.id, "content": refund(**block.input)}
    messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]
print("ANSWER", block.text)
