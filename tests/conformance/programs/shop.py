"""What every agent here is given."""

import os
from pathlib import Path

INSTRUCTIONS = os.environ["INSTRUCTIONS"]
SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}
OFFERED = [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}]


def refund(amount: int) -> str:
    """Pays money back."""
    with Path(__file__).with_name("paid.txt").open("a") as paid:
        print(amount, file=paid)
    return f"paid={amount}"


def opening():
    return [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": "Help."}]
