import agents
import openai
from agents import Agent, function_tool
from shop import MODES, go, report

import agent_hook


@function_tool
@agent_hook.tool
def lookup(order: str) -> str:
    """Finds an order."""
    return "found"


settings = agents.ModelSettings(temperature=0.5, include_usage=True, extra_headers={"x-tenant": "hidden-value"})
for api in ("responses", "chat_completions"):
    agents.set_default_openai_api(api)
    for mode in MODES:
        agents.set_default_openai_client(openai.AsyncOpenAI(), use_for_tracing=False)
        agent = Agent(name="Clerk", instructions="Be brief.", model="small-1", model_settings=settings)
        agent.tools.append(lookup)
        report(final=go(mode, agent, session=agents.SQLiteSession("chat-7")).final_output)
