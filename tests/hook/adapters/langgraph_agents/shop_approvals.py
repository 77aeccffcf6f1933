from langchain.agents.middleware import HumanInTheLoopMiddleware

from tests.hook.adapters.langgraph_agents.basics import Log, chain
from tests.hook.adapters.langgraph_agents.shop import ask, shop
from tests.hook.adapters.langgraph_agents.shop_asking import confirm, review, saved, to_the_end

guarded = shop(middleware=[HumanInTheLoopMiddleware({"pay": True})], **saved)
to_the_end(guarded, ask('pay {"amount": 900}'), "middleware", {"decisions": [{"type": "approve"}]})
to_the_end(shop(confirm, **saved), ask('confirm {"what": "sure"}'), "tool", "by the program")
to_the_end(chain(Log, ("outer", chain(Log, review)), **saved), {}, "node", "by the program")
to_the_end(chain(Log, ("stop", lambda _: {"log": ["on"]}), interrupt_before=["stop"], **saved), {}, "static", None)
