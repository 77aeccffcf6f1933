import pydantic
from pydantic_ai import Agent

import agent_hook

from .desk import desk


class Order(pydantic.BaseModel):
    count: int


agent = Agent("test", output_type=Order)


@agent.tool_plain
def double(order: Order) -> Order:
    print(repr(order))
    return order


result = agent.run_sync("hi")
print(repr(result.output), result.all_messages()[1].parts[0].args, repr(result.all_messages()[2].parts[0].content))
for _ in range(2):
    try:
        desk.run_sync("hi")
    except agent_hook.Aborted:
        print("aborted")
