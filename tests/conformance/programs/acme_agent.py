import asyncio
import sys

import shop
from acme import Agent, Model, Tool

agent = Agent("support", Model("small"), Tool("refund", shop.SCHEMA, shop.refund), shop.opening()[:1])
style = sys.argv[1]
print("ANSWER", asyncio.run(agent.arun("Help.")) if style == "async" else agent.run("Help.", streams=style != "sync"))
