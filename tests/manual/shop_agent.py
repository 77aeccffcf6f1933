"""The guide's `app.py`. SYMPTOM names a section, and the model heeds what that section has the reader change."""

import json
import os

import agent_hook

SYMPTOM = os.environ["SYMPTOM"]


@agent_hook.tool
def find_order(order: str) -> str:
    """Looks an order up by its number."""
    if SYMPTOM == "its-context-grew":
        return "Order 8812 was scanned at a depot. " * 1500
    return "8812: a kettle, paid" if order.isdigit() else "nothing found"


@agent_hook.tool
def cancel(order: str) -> str:
    """Undoes an order."""
    return "cancelled"


@agent_hook.tool
def refund(order: str, amount: float) -> str:
    """Pays an order back."""
    if SYMPTOM == "it-is-stuck-waiting":
        agent_hook.wait_for_event({"APPROVE": None, "REJECT": None}, prompt=f"Refund {amount}?")
    return "refunded"


TOOLS = {tool.__name__: tool for tool in (find_order, cancel, refund)}


def says(text):
    return {"role": "assistant", "content": text}


def calls(name, **args):
    return says("") | {"tool_calls": [{"id": name, "function": {"name": name, "arguments": json.dumps(args)}}]}


@agent_hook.model
def ask(messages: list[dict], tools: list[dict], max_tokens: int) -> dict:
    prompt, last = json.dumps(messages), messages[-1]["content"]
    agent_hook.usage(input_tokens=len(prompt) // 4, output_tokens=20)
    if last in ("refunded", "cancelled"):
        answer = json.dumps({"order": "8812", "outcome": last})
        return says(answer[:max_tokens]) | {"finish_reason": "length" if len(answer) > max_tokens else "stop"}
    if SYMPTOM == "it-loops" and "digits" not in prompt:
        return calls("find_order", order="#8812")
    if "8812" not in last or len(messages) == 2:
        if SYMPTOM == "it-stalls" and "find_order" not in json.dumps(tools) + prompt:
            return says("I will look into it.")
        return calls("find_order", order="8812")
    if SYMPTOM == "it-calls-the-wrong-tool" and "Never cancel" not in prompt:
        return calls("cancel", order="8812")
    return calls("refund", order="8812", amount=float(os.environ.get("AMOUNT", 90)))


@agent_hook.step
def think(state: dict) -> dict:
    offered = {} if SYMPTOM == "it-stalls" else TOOLS
    tools = [{"name": name, "description": tool.__doc__} for name, tool in offered.items()]
    state["messages"].append(ask(state["messages"], tools, 20 if SYMPTOM == "its-output-is-bad" else 200))
    return state["messages"][-1]


@agent_hook.step
def act(state: dict, call: dict) -> None:
    result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
    state["messages"].append({"role": "tool", "tool_call_id": call["id"], "content": result})


state = {"messages": [{"role": "system", "content": "Help the customer."}, {"role": "user", "content": "Refund #8812"}]}
with agent_hook.run("support", state=state):
    for _ in range(8):
        reply = think(state)
        if "tool_calls" in reply:
            act(state, reply["tool_calls"][0])
        elif reply["content"].startswith("{"):
            print(json.loads(reply["content"])["outcome"])
            break
        else:
            state["messages"].append({"role": "user", "content": "Go on."})
