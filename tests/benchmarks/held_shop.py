"""The program that `live.py` holds. Its argument is JSON, with the size of each thing that may be large."""

import importlib
import json
import sys
import threading

import agent_hook

LIMIT = 500


@agent_hook.tool
def lookup(number: int) -> str:
    return f"result {number}"


@agent_hook.model
def ask(messages: list) -> dict:
    return {"role": "assistant", "content": "Refund it."}


@agent_hook.tool
def refund(amount: int, items: list) -> dict:
    paid = min(amount, LIMIT)
    owed = amount - paid
    return {"paid": paid, "owed": owed, "items": items}


def serve(calls, rows):
    items = [{"sku": f"part-{number}", "price": number / 4, "tags": ["boxed", str(number)]} for number in range(rows)]
    messages = [{"role": "user", "content": f"What about part {number}?"} for number in range(rows)]
    with agent_hook.run("shop", state={"note": "", "stock": {each["sku"]: dict(each) for each in items}}):
        for number in range(calls):
            lookup(number)
        refund(900, items)
        ask(messages)
        agent_hook.wait_for_event({"APPROVE": dict})
        refund(1, items)


if __name__ == "__main__":
    sizes = json.loads(sys.argv[1])
    for number in range(sizes["modules"]):
        importlib.import_module(f"part{number}")
    for _ in range(sizes["holds"] - 1):
        threading.Thread(target=serve, args=(0, 1), daemon=True).start()
    serve(sizes["calls"], sizes["rows"])
