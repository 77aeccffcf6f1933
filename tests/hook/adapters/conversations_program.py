"""Conversations on a bare client, with no run around them."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import openai

import agent_hook

client = openai.OpenAI()


@agent_hook.tool
def refund(order):
    return f"refunded {order}"


@agent_hook.tool
def report():
    return "filed"


def ask(messages):
    return client.chat.completions.create(model="m", messages=messages).choices[0].message


def converse(order, meet=lambda: None):
    messages = [{"role": "user", "content": f"Refund {order}."}]
    reply = ask(messages)
    meet()
    result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": refund(order)}
    ask([*messages, reply.to_dict(), result])


match sys.argv[1]:
    case "in turn":
        for order in "abc":
            converse(order)
    case "threads":
        barrier = threading.Barrier(3)
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda order: converse(order, barrier.wait), "abc"))
        report()
    case "one growing prompt":
        for turns in (1, 2, 3):
            ask([{"role": "user", "content": "Go on. " * turns}])
    case "endless":
        for number in range(1000):
            ask([{"role": "user", "content": f"{number} is what?"}])
