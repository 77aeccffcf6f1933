from pydantic_ai import Agent, BinaryContent, ModelRetry, RunContext, ToolReturn

from .chat_models import chat
from .driving import parts
from .ledger import Ledger, refund, shop

clerk = Agent(chat("gpt-4o-mini"), name="clerk", deps_type=Ledger, tools=[refund])


@shop.tool
async def delegate(ctx: RunContext[Ledger]) -> str:
    print("REAL delegate\n", end="")
    return (await clerk.run("Pay.", deps=ctx.deps, usage=ctx.usage)).output


@shop.tool
async def note(ctx: RunContext[Ledger], text: str):
    print("REAL note\n", end="")
    ctx.enqueue(f"noted {text}")
    return ToolReturn("ok", content=[BinaryContent(b"\x89PNG", media_type="image/png")], metadata={"n": (1, 2)})


@shop.tool_plain
def flaky():
    print("REAL flaky\n", end="")
    raise ModelRetry("try later")


ledger = Ledger()
result = shop.run_sync("Go.", model=chat(), deps=ledger)
print(result.output, ledger, result.usage)
print([(part.part_kind, getattr(part, "content", None)) for part in parts(result.all_messages())])
