import httpx
import openai
import pydantic
from langchain_core.tools import ToolException, tool
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy

from tests.hook.adapters.langgraph_agents.basics import Log, out
from tests.hook.adapters.langgraph_agents.shop import ask, model, shop, show


class Out(pydantic.BaseModel):
    n: int


attempts = []


@tool
def flaky() -> str:
    "Fails at first."
    out("REAL flaky")
    attempts.append(1)
    if len(attempts) == 1:
        request = httpx.Request("GET", "http://127.0.0.1/never-sent")
        httpx.Response(503, request=request).raise_for_status()
    return "worked"


@tool
def decline() -> str:
    "Declines."
    out("REAL decline")
    raise ToolException("no funds")


decline.handle_tool_error = True


def fetch(state):
    return {"log": [flaky.invoke({})]}


retrying = StateGraph(Log).add_node(fetch, retry_policy=RetryPolicy(initial_interval=0.01, jitter=False))
out(retrying.add_edge(START, "fetch").compile().invoke({}))
show(shop(decline).invoke(ask('pay {"amount": "lots"} | decline {}')))
try:
    shop().invoke(ask("fail 429"))
except openai.RateLimitError as error:
    out(type(error).__name__, str(error), error.status_code, error.response.headers["x-request-id"])
try:
    for chunk in model.stream("break off"):
        out(chunk.text)
except openai.APIError as error:
    out(repr(error))
for reply in ('{"n": 1}', '{"n": "a"}', "hello"):
    try:
        out(repr(model.with_structured_output(Out).invoke(reply)))
    except pydantic.ValidationError as error:
        out(str(error))
out(repr(list(model.with_structured_output(Out).stream('{"n": 2}'))))
for chunk in model.stream("left early"):
    if chunk.text:
        break
