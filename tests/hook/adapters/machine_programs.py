"""What the tests of state machines share. Their programs are in `machine_agents`."""

import importlib.util
from pathlib import Path

import pytest

from agent_hook.protocol.decoding import decode_line
from agent_hook.protocol.events import Refusal

needs_libraries = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("transitions", "statemachine"))),
    reason="transitions or python-statemachine is not installed",
)

KINDS = [
    "Machine", "LockedMachine queued", "LockedHierarchicalMachine", "AsyncMachine", "HierarchicalAsyncMachine queued",
    "StateMachine", "StateChart", "StateMachine async", "StateChart async",
]  # fmt: skip
MAIN_KINDS = ["Machine", "AsyncMachine", "StateChart", "StateMachine async"]


def agent_source(name):
    return (Path(__file__).parent / "machine_agents" / f"{name}.py").read_text()


def program(kind, scenario):
    """`scenario` names a function in `machine_agents/orders.py`."""
    before, marker, after = agent_source("orders").partition('"Machine", "refusals"')
    assert marker
    return f"{before}{kind!r}, {scenario!r}{after}"


def recorded(client, kind):
    events = map(decode_line, client.source.file.read_bytes().splitlines())
    return [event for event in events if isinstance(event, kind)]


def refusals(client):
    return [(each.event, each.cause, each.by_hand) for each in recorded(client, Refusal)]


def resting(client, state):
    """The hold of a machine, once it is at rest in that state."""

    def find():
        return next(
            (each for each in client.source.status.holds if (each.subject, each.name) == ("machine", state)), None
        )

    client.until(find)
    return find()
