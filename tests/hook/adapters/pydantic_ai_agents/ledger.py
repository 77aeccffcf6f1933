import dataclasses
import decimal

import pydantic
from pydantic_ai import Agent, RunContext


@dataclasses.dataclass
class Ledger:
    paid: list = dataclasses.field(default_factory=list)
    events: int = 0


class Receipt(pydantic.BaseModel):
    amount: decimal.Decimal


shop = Agent(name="shop", deps_type=Ledger, instructions="Be brief.")


@shop.tool
def refund(ctx: RunContext[Ledger], amount: int) -> Receipt:
    print(f"REAL refund {amount}\n", end="")
    ctx.deps.paid.append(Receipt(amount=amount))
    return ctx.deps.paid[-1]
