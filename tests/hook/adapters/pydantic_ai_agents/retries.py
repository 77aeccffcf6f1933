from pydantic_ai import Agent, ModelRetry, RunContext

from .desk import asked, desk
from .driving import scripted

agent = Agent(scripted(("flaky", {}), ("add", {"a": "x"}), ("add", "{oops"), ("made_up", {})), name="retries")


@agent.tool_plain(sequential=True)
def flaky():
    raise ModelRetry("try later")


@agent.tool_plain(sequential=True)
def add(a: int): ...


@agent.output_validator
def check(ctx: RunContext, output: str):
    if not ctx.retry:
        raise ModelRetry("say it again")
    return output


result = agent.run_sync("hi")
print([part.outcome for part in result.all_messages()[2].parts])
print(asked(desk.run_sync("hi").output))
