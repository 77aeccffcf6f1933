from langchain_core.tools import tool
from langgraph.types import interrupt

from tests.hook.adapters.langgraph_agents.basics import Log, chain
from tests.hook.adapters.langgraph_agents.shop import ask, shop
from tests.hook.adapters.langgraph_agents.shop_asking import confirm, review, saved, to_the_end


def both(state):
    return {"log": [confirm.invoke({"what": "first"}), interrupt("second")]}


@tool
def delegate() -> str:
    "Runs a graph that asks."
    return str(chain(Log, review).invoke({}))


to_the_end(chain(Log, both, **saved), {}, "both", "yes")
to_the_end(shop(delegate, **saved), ask("delegate {}"), "nested", "yes")
