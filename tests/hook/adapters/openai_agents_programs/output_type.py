import agents
import pydantic
from agents import Agent
from agents.testing import ScriptedModel, assistant_message
from shop import attempt


class Out(pydantic.BaseModel):
    n: int


details = {"cached_tokens": 3, "cache_write_tokens": 1}
usage = agents.Usage(requests=1, input_tokens=5, output_tokens=2, input_tokens_details=details)
for mode in ("run", "streamed"):
    for text in ('{"n": "a"}', "hello", '{"n": 1}'):
        model = ScriptedModel([[assistant_message(text)]], default_usage=usage)
        attempt(mode, Agent(name="Counter", model=model, output_type=Out))
