import dataclasses

import pydantic
from pydantic_ai import Agent, RunContext

from .driving import scripted


@dataclasses.dataclass
class Customer:
    tier: str = "basic"


shop = Agent(scripted(("refund", {"amount": 900})), name="shop", deps_type=Customer, instructions="Be brief.")


@shop.tool
def refund(ctx: RunContext[Customer], amount: int = pydantic.Field(le=1000)) -> str:
    "Pay money back."
    print("refunded", amount, ctx.deps.tier)
    return f"paid {amount}"
