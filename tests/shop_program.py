"""The start of many programs. Each test adds its own end, which may use any of these imports."""

# ruff: noqa: F401
import json
import logging
import sys
from dataclasses import dataclass, field
from decimal import Decimal

import agent_hook


@dataclass
class Rejection:
    reason: str
    severity: int = 1


state = {"attempts": 0, "user": {"tier": "basic"}, "messages": [{"role": "user", "content": "refund order 8812"}]}


@agent_hook.tool
def find_order(order: str) -> dict:
    """Look an order up."""
    return {"order": order, "total": 900}


@agent_hook.tool
def refund(order: str, amount: float) -> dict:
    """Pay money back."""
    print("refunded", order, amount)
    return {"paid": amount}


@agent_hook.model
def ask(messages):
    return {"role": "assistant", "content": "I will refund it", "usage": {"input_tokens": 100, "output_tokens": 20}}


@agent_hook.step
def triage(state):
    state["messages"].append(ask(state["messages"]))
    state["order"] = find_order("8812")


@agent_hook.step
def act(state):
    state["attempts"] += 1
    logging.getLogger("shop").warning("paying %s", state["order"]["total"])
    state["receipt"] = refund(state["order"]["order"], state["order"]["total"])
