"""A shop's support agent. Its model is scripted; everything else is real, and uses only `agent_hook`'s public API."""

import json
import logging
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import agent_hook

log = logging.getLogger("support")
PACE = float(os.environ.get("AGDBG_DEMO_PACE", "1"))
APPROVAL_LIMIT = 500

MACHINE = {
    "initial": "triage",
    "states": {
        "triage": {"on": {"ORDER": "look_up", "OTHER": "reply"}},
        "look_up": {"on": {"FOUND": "decide"}},
        "decide": {"on": {"LARGE": "review", "SMALL": "pay"}},
        "review": {"on": {"APPROVE": "pay", "REJECT": "reply"}},
        "pay": {"on": {"RETRY": "pay", "PAID": "reply"}},
        "reply": {"type": "final"},
    },
}
ORDERS: dict[str, dict[str, Any]] = {
    "8812": {"item": "Espresso machine", "price": 900.0, "percent_off": 0, "note": "Box crushed in transit."},
    "7340": {"item": "Milk jug", "price": 24.0, "percent_off": 10, "note": "Wrong size picked."},
}
TICKETS = [
    "My espresso machine (order 8812) arrived with a cracked boiler. I'd like my money back.",
    "Order 7340: you sent the small jug, not the large one. Please refund it.",
]
SYSTEM = "You are the support agent of a coffee shop.\nLook the order up before you promise anything."
TOOLS = [
    {
        "name": "find_order",
        "description": "Look an order up by its number.",
        "parameters": {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]},
    },
    {
        "name": "refund",
        "description": "Pay an amount back to the card that paid for the order.",
        "parameters": {
            "type": "object",
            "properties": {"order": {"type": "string"}, "amount": {"type": "number"}},
            "required": ["order", "amount"],
        },
    },
]


@dataclass
class Ticket:
    messages: list[dict[str, Any]]
    status: str = "new"
    attempts: int = 0
    order: dict[str, Any] | None = None
    request: dict[str, Any] = field(default_factory=dict)


@dataclass
class Rejection:
    reason: str


class GatewayTimeout(Exception):
    pass


gateway_failures = [2]


@agent_hook.tool
def find_order(order: str) -> dict[str, Any]:
    """Look an order up by its number."""
    price, percent_off = ORDERS[order]["price"], ORDERS[order]["percent_off"]
    discount = price * percent_off / 10  # The demo's bug: a percent is a hundredth.
    total = price - discount
    return {"order": order, "item": ORDERS[order]["item"], "total": total, "note": ORDERS[order]["note"]}


@agent_hook.tool
def refund(order: str, amount: float) -> dict[str, Any]:
    """Pay an amount back to the card that paid for the order."""
    time.sleep(0.6 * PACE)
    if gateway_failures[0] > 0:
        gateway_failures[0] -= 1
        raise GatewayTimeout("the payment gateway did not answer")
    return {"refund": f"rf_{order}", "amount": amount}


def tokens(value: object) -> int:
    return len(json.dumps(value)) // 4


@agent_hook.model(name="scripted")
def ask(messages: list[dict[str, Any]], tools: list[dict[str, Any]], temperature: float = 0.0) -> dict[str, Any]:
    time.sleep(0.9 * PACE)
    last = messages[-1]
    if last["role"] == "tool":
        found = json.loads(last["content"])
        thought = f"The note says: {found['note']} That is our fault, so a full refund is due."
        call = {"name": "refund", "arguments": {"order": found["order"], "amount": found["total"]}}
    else:
        thought = "The customer names an order. I should read it before I answer."
        number = next((number for number in ORDERS if number in last["content"]), "8812")
        call = {"name": "find_order", "arguments": {"order": number}}
    message = {"role": "assistant", "content": None, "reasoning": thought, "tool_calls": [call]}
    usage = {"input_tokens": tokens([messages, tools]), "output_tokens": tokens(message)}
    return {"message": message, "finish_reason": "tool_calls", "usage": usage}


@agent_hook.model(name="scripted")
def write_answer(messages: list[dict[str, Any]]) -> Iterator[str]:
    outcome = json.loads(messages[-1]["content"])
    if "amount" in outcome:
        text = f"I'm sorry about that. I have refunded ${outcome['amount']:.2f}; it reaches your card in three days."
    else:
        text = f"I'm sorry, but I cannot refund this order: {outcome.get('error')}"
    for word in text.split(" "):
        time.sleep(0.08 * PACE)
        yield word + " "
    agent_hook.usage(input_tokens=tokens(messages), output_tokens=tokens(text))


def consult(ticket: Ticket) -> None:
    message = ask(ticket.messages, TOOLS)["message"]
    ticket.messages.append(message)
    ticket.request = dict(message["tool_calls"][0]["arguments"])


def report(ticket: Ticket, tool: str, outcome: dict[str, Any]) -> None:
    ticket.messages.append({"role": "tool", "name": tool, "content": json.dumps(outcome)})


@agent_hook.step
def triage(ticket: Ticket) -> str:
    consult(ticket)
    ticket.status = "open"
    return "ORDER"


@agent_hook.step
def look_up(ticket: Ticket) -> str:
    ticket.order = find_order(**ticket.request)
    report(ticket, "find_order", ticket.order)
    return "FOUND"


@agent_hook.step
def decide(ticket: Ticket) -> str:
    consult(ticket)
    return "LARGE" if ticket.request["amount"] > APPROVAL_LIMIT else "SMALL"


@agent_hook.step
def review(ticket: Ticket) -> str:
    ticket.status = "waiting for approval"
    question = f"Refund ${ticket.request['amount']:.0f} for order {ticket.request['order']}?"
    event = agent_hook.wait_for_event({"APPROVE": None, "REJECT": Rejection}, prompt=question)
    ticket.status = "approved" if event.type == "APPROVE" else "rejected"
    if event.type == "REJECT":
        report(ticket, "refund", {"error": event.data.reason})
    return event.type


@agent_hook.step
def pay(ticket: Ticket) -> str:
    ticket.attempts += 1
    try:
        receipt = refund(**ticket.request)
    except Exception as error:
        log.warning("attempt %d failed, trying again: %s", ticket.attempts, error)
        return "RETRY"
    report(ticket, "refund", receipt)
    ticket.status = "refunded"
    agent_hook.emit("refund_paid", receipt)
    return "PAID"


@agent_hook.step
def reply(ticket: Ticket) -> str:
    answer = "".join(write_answer(ticket.messages)).strip()
    ticket.messages.append({"role": "assistant", "content": answer})
    print(f"agent: {answer}")
    return "DONE"


def handle(text: str) -> None:
    print(f"customer: {text}")
    ticket = Ticket([{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}])
    steps = {each.__name__: each for each in (triage, look_up, decide, review, pay, reply)}
    states: Any = MACHINE["states"]
    with agent_hook.run("support", state=ticket, machine=MACHINE):
        state: str | None = "triage"
        while state is not None:
            event = steps[state](ticket)
            state = states[state].get("on", {}).get(event)
        agent_hook.wait_for_event({"NEXT_TICKET": None}, prompt="The ticket is closed.")


def main() -> None:
    agent_hook.listen(name="demo (scripted model)")
    number = 0
    while True:
        gateway_failures[0] = 2 if number % 2 == 0 else 1
        try:
            handle(TICKETS[number % len(TICKETS)])
        except (Exception, agent_hook.Aborted) as error:
            print(f"the ticket was dropped: {error}")
        number += 1


if __name__ == "__main__":
    main()
