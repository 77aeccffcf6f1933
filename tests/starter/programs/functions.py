import asyncio
import sqlite3
from dataclasses import dataclass

import agent_hook

ledger = sqlite3.connect(":memory:")  # Only the thread that imported this file may use it.
settings = {"limit": 5}


@dataclass
class Order:
    name: str
    amount: int


@agent_hook.tool
def pay(amount):
    print("PAID", amount)
    return ledger.execute("SELECT ? + 0", [amount]).fetchone()[0]


def refund(reason: str, order: Order | None = None, fee: int = 2):
    if reason == "fail":
        raise ValueError("no reason")
    return f"{reason}: {pay((order.amount if order else 10) - fee)}"


def ship(order: Order):
    return order.name


async def double(number: int):
    await asyncio.sleep(0)
    return number * 2


if __name__ == "__main__":
    print("MAIN RAN")
