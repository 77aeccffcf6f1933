from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware  # noqa: F401 (short programs in the tests use it)

from tests.hook.adapters.langgraph_agents.basics import Scripted, refund


def agent(*orders, **options):
    model = Scripted(wants=[("refund", {"order": order, "amount": 900}) for order in orders])
    return create_agent(model, [refund], **options)
