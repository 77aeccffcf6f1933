"""Runs an object of one of the files in `programs/` under `agdbg run`."""

import json
import shutil
import sys
from pathlib import Path

from tests.provider import Provider, calls, says

PROGRAMS = Path(__file__).with_name("programs")
REFUNDING = [calls(("refund", {"amount": 900})), says("Paid."), says("You are welcome.")]


def copy_program(lab, target):
    return shutil.copy(PROGRAMS / f"{target.partition(':')[0].removesuffix('.py')}.py", lab.folder)


def imported(lab, target, *arguments, options=(), python=sys.executable, env=None):
    """The program, and a client once the object waits for `start`."""
    copy_program(lab, target)
    program = lab.spawn([python, "-m", "agdbg", "run", "--no-ui", *options, target, *arguments], env)
    client = lab.attach(program)
    assert client.do("wait").endswith("waits for `start`"), program.stderr
    return program, client


def statuses(client):
    return {row["id"]: row["status"] for row in client.data("threads")}


def check_turns(lab, maker, python=sys.executable):
    """The agent is held and edited, remembers its thread, and forgets it in a new one."""
    provider = lab.enter_context(Provider(REFUNDING))
    program, client = imported(lab, f"chat.py:{maker}()", python=python, env=provider.env)
    assert client.at("break tool refund", "start Refund A7.") == "before tool refund"
    assert client.do("set args.amount 90", "continue", "wait").endswith('returned "Paid."')
    assert "RAN 90\n" in program.stdout
    assert "as the next turn" in client.do("start Thanks.")
    assert client.do("wait").endswith('returned "You are welcome."')
    assert all(text in json.dumps(provider.requests[-1]) for text in ("Refund A7.", "Paid.", "Thanks."))
    client.do("start --new Hello.", "wait")
    assert "Hello." in json.dumps(provider.requests[-1]) and "Thanks." not in json.dumps(provider.requests[-1])
    return provider, client
