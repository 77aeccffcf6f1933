import asyncio
import sys

from acme import Agent, Model, Tool


def refund(amount: int) -> str:
    """Pays money back."""
    print("RAN", amount)
    return f"paid={amount}"


schema = {"type": "object", "properties": {"amount": {"type": "integer"}}}
agent = Agent("support", Model("small"), Tool("refund", schema, refund))
style = sys.argv[1]
print("ANSWER", asyncio.run(agent.arun("Help.")) if style == "async" else agent.run("Help.", streams=style != "sync"))
