"""What agents pass around. Each function makes new objects from a number, so that no cache can answer.

They are read from the agent runs that the tests use, or from the folder `BENCHMARK_RUNS`. Without those, similar ones
are made up.

The logs, rows, models and search results are always made up.
"""

import argparse
import dataclasses
import datetime
import functools
import inspect
import json
import os
import random
import typing
from pathlib import Path

import pydantic

RUNS = Path(os.environ.get("BENCHMARK_RUNS", Path(__file__).parents[3] / "shared" / "runs"))
WORDS = ["order", "refund", "the", "customer", "asked", "about", "parcel", "late", "price", "and", "we", "checked"]
MONDAY = datetime.datetime(2025, 3, 3, 9, tzinfo=datetime.UTC)


def prose(number, size, words=WORDS):
    return f"{number} {' '.join(random.Random(number).choices(words, k=size // 3))}"[:size]


@functools.cache
def tool_results(folder):
    runs = [json.loads(file.read_text()) for file in sorted((RUNS / folder).glob("*.json"))]
    messages = [message for run in runs for message in run.get("traj") or run["messages"]]
    return [message["content"] for message in messages if message["role"] == "tool" and message["content"]]


@functools.cache
def structured_results(folder):
    found = [text for text in tool_results(folder) if text.startswith(("{", "[{"))]
    return random.Random(0).sample(found, len(found))


def small_dict(number):
    return {"order": number, "status": "shipped", "note": f"Order {number} left the depot on Monday.", "total": 59.9}


def tau_result(number, folder="tau-retail"):
    if results := structured_results(folder):
        return json.loads(results[number % len(results)])
    chance = random.Random(number)
    ids = [str(chance.randrange(10**9, 10**10)) for _ in range(chance.randrange(3, 11))]
    options = {"size": "XL", "color": "navy", "material": "stainless steel"}
    variants = {each: {"item_id": each, "options": options, "available": True, "price": 157.61} for each in ids}
    name = "Mechanical Keyboard" if number % 25 == 0 else "Water Bottle"
    return json.loads(json.dumps({"name": name, "product_id": str(number), "variants": variants}))


class Item(pydantic.BaseModel):
    name: str
    quantity: int
    price: float


class Order(pydantic.BaseModel):
    id: int
    customer: str
    status: str
    note: str
    total: float
    tags: list[str]


class Basket(pydantic.BaseModel):
    order: Order
    items: list[Item]
    placed: datetime.datetime


def model(number):
    note = f"Order {number} left the depot on Monday."
    return Order(id=number, customer=f"Customer {number}", status="shipped", note=note, total=59.9, tags=["a", "b"])


def nested_models(number):
    items = [Item(name=f"Article {number + n}", quantity=n, price=n * 1.5) for n in range(5)]
    return Basket(order=model(number), items=items, placed=MONDAY + datetime.timedelta(minutes=number))


def rows(number, count=1000):
    return [
        {"id": n, "name": f"Customer {n}", "email": f"customer{n}@example.com", "total": n * 1.25, "active": n % 3 > 0}
        for n in range(number * count, (number + 1) * count)
    ]


def floats(number):
    chance = random.Random(number)
    return [chance.gauss(0, 0.03) for _ in range(1536)]


@dataclasses.dataclass
class Booking:
    id: int
    guest: str
    arrives: datetime.datetime
    place: tuple[float, float]


def bookings(number):
    ids = range(number * 100, (number + 1) * 100)
    return [Booking(n, f"Guest {n}", MONDAY + datetime.timedelta(minutes=n), (n / 7, n / 9)) for n in ids]


def search_results(number):
    """Not ASCII, and full of what a credential's name or shape begins with."""
    words = [*WORDS, "配送", "заказ", "größer", "keyboard", "author", "passenger", "task-list", "the key is"]
    return [
        {"url": f"https://example.com/{n}?page=2", "author": f"Zoë {n}", "snippet": prose(n, 160, words)}
        for n in range(number * 20, (number + 1) * 20)
    ]


def langchain_message(number):
    from langchain_core.messages import AIMessage

    calls = [{"name": "find_order", "args": {"order": number}, "id": f"call-{number}"}]
    usage = {"input_tokens": number, "output_tokens": 20, "total_tokens": number + 20}
    return AIMessage(prose(number, 200), tool_calls=calls, usage_metadata=usage, id=f"message-{number}")


@functools.cache
def all_source():
    """What coding agents were shown: files, search results and the output of tests."""
    return "\n".join(tool_results("openhands")) or "".join(map(inspect.getsource, (argparse, inspect, typing)))


def source(number, size):
    start = random.Random(number).randrange(len(all_source()) - size)
    return f"{number}\n{all_source()[start : start + size]}"


@functools.cache
def all_logs():
    chance = random.Random(0)
    messages = [
        "INFO  http     GET /v1/orders/{n}?page=2 200 in {ms} ms",
        "INFO  worker   job {n} finished, status=ok attempts=1",
        "DEBUG db.pool  connection {ms} returned after SELECT * FROM orders WHERE id = {n}",
        "INFO  mailer   queued a receipt for customer {n}",
        "WARN  upstream https://stock.example.com/items/{n} took {ms} ms, retrying",
        "DEBUG cache    miss for key order:{n}",
    ]
    lines = (
        f"{(MONDAY + datetime.timedelta(seconds=n)).isoformat()} {line.format(n=n, ms=chance.randrange(900))}\n"
        for n, line in enumerate(chance.choices(messages, weights=(10, 5, 5, 3, 1, 1), k=5000))
    )
    return "".join(lines)


def logs(number, size):
    start = random.Random(number).randrange(len(all_logs()) - size)
    return f"{number}\n{all_logs()[start : start + size]}"


def shared_children(number):
    """Forty objects, with a million million ways through them."""
    value = {"leaf": number}
    for _ in range(40):
        value = {"left": value, "right": value}
    return value
