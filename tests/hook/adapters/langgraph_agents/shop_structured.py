import pydantic
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from tests.hook.adapters.langgraph_agents.basics import out
from tests.hook.adapters.langgraph_agents.shop import ask, model


class Out(pydantic.BaseModel):
    n: int


for reply in ('{"n": "a"}', "hello"):
    try:
        create_agent(model, response_format=ProviderStrategy(Out)).invoke(ask(reply))
    except Exception as error:
        out(type(error).__name__)
used = {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}
used["input_token_details"] = {"cache_read": 5, "cache_creation": 3}
GenericFakeChatModel(messages=iter([AIMessage("cached", usage_metadata=used)])).invoke("hi")
