"""A loop on the ollama client."""

import ollama
import shop

messages = [{"role": "user", "content": "Refund A7."}]
while (reply := ollama.chat("llama3.1", messages, tools=list(shop.TOOLS.values())).message).tool_calls:
    messages.append(reply)
    for call in reply.tool_calls:
        result = shop.TOOLS[call.function.name](**call.function.arguments)
        messages.append({"role": "tool", "tool_name": call.function.name, "content": result})
print(reply.content)
