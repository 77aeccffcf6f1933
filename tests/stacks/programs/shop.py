"""The tools that every agent here has. Each notes in a file that it really ran."""

import os
import sys


def note(line):
    with open(os.path.join(os.path.dirname(__file__), "ran.txt"), "a") as log:
        print(line, file=log)


def find_order(order: str) -> str:
    """Finds an order.

    Args:
        order: Its number.
    """
    note(f"find_order {order}")
    return f"{order} cost 900"


def refund(order: str, amount: float) -> str:
    """Pays money back.

    Args:
        order: Its number.
        amount: How much.
    """
    if amount < 0:
        raise ValueError("nothing to pay")
    note(f"refund {amount:g}")
    return f"paid back {amount:g}"


def damage_the_adapter():
    """Makes the adapter that the test names fail whenever it describes a call of `refund`."""
    if name := os.environ.get("DAMAGED_ADAPTER"):
        tools = sys.modules[f"agent_hook.adapters.{name}.tools"]
        describe = tools._describe

        def damaged(*args, **options):
            described = describe(*args, **options)
            if described.name == "refund":
                raise LookupError("damaged")
            return described

        tools._describe = damaged


TOOLS = {"find_order": find_order, "refund": refund}


def offer():
    """The tools in the format of chat completions."""
    fields = {"find_order": {"order": "string"}, "refund": {"order": "string", "amount": "number"}}
    return [
        {
            "type": "function",
            "function": {
                "name": name,
                "description": name,
                "parameters": {
                    "type": "object",
                    "properties": {field: {"type": kind} for field, kind in kinds.items()},
                    "required": list(kinds),
                },
            },
        }
        for name, kinds in fields.items()
    ]
