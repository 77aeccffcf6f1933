"""Agent programs that several test modules run."""

from pathlib import Path


def source_of(path):
    """A long program is a file under `tests/`, where the linter sees it."""
    return (Path(__file__).parent / path).read_text()


SHOP = source_of("shop_program.py")

ONE_RUN = """
with agent_hook.run("support", state=state):
    triage(state)
    act(state)
print("receipt", json.dumps(state["receipt"]), "tier", state["user"]["tier"])
"""

WITH_APPROVAL = """
with agent_hook.run("support", state=state):
    triage(state)
    agent_hook.enter("review", event="FLAG")
    event = agent_hook.wait_for_event({"APPROVE": None, "REJECT": Rejection}, prompt="Refund 900?")
    print("answer", event.type, event.data)
    if event.type == "APPROVE":
        act(state)
"""

TWO_TASKS = """
import asyncio, agent_hook

@agent_hook.tool
async def fetch(who: str, n: int):
    print("fetched", who, n)

async def worker(who):
    for n in range(2):
        await fetch(who, n)

async def main():
    async with agent_hook.run("pair"):
        await asyncio.gather(worker("a"), worker("b"))
        await fetch("main", 0)

asyncio.run(main())
"""
