"""The program that made `format_1.jsonl`. Neither file may change: later versions must still read the recording."""

import dataclasses
import datetime
import decimal

import agent_hook

RULES = "Refund only what the order cost. " * 40


@dataclasses.dataclass
class Order:
    total: decimal.Decimal
    placed: datetime.date


state = {"messages": [{"role": "system", "content": RULES}], "orders": {}}


@agent_hook.model
def ask(messages):
    yield from ("Refund ", "8812.")


@agent_hook.tool
def find_order(number, api_key):
    state["orders"][number] = Order(decimal.Decimal("900.00"), datetime.date(2026, 1, 2))
    return state["orders"][number].total


@agent_hook.tool
def refund(amount):
    raise TimeoutError("the gateway is down")


@agent_hook.step
def turn():
    state["messages"].append({"role": "assistant", "content": "".join(ask(state["messages"]))})


with agent_hook.run("support", state=state):
    for _ in range(8):
        turn()
    total = find_order(8812, api_key="not-a-real-key")
    agent_hook.enter("review")
    agent_hook.wait_for_event(["APPROVE", "REJECT"])
    try:
        refund(total)
    except TimeoutError as error:
        print(repr(error), state["orders"])
