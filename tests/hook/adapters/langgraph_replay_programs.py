"""LangGraph programs on a real provider's client. Whatever really runs prints a line that starts with REAL."""

from tests.provider import calls, fails, says

SHOP = '''
import dataclasses, warnings, httpx, openai, pydantic
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import ToolException
from langchain_openai import ChatOpenAI
from langgraph.config import get_stream_writer
from langgraph.types import RetryPolicy

warnings.simplefilter("ignore")
model = ChatOpenAI(model="gpt-test", max_retries=0, stream_usage=True)
PROMPT = "Be brief."

@tool
def pay(amount: int) -> dict:
    """Pays."""
    out("REAL pay", amount)
    return {"paid": amount}

def shop(*tools, **options):
    return create_agent(model, [pay, *tools], system_prompt=PROMPT, **options)

def ask(text):
    return {"messages": [{"role": "user", "content": text}]}

def shown(message):
    """All of it, but for an id that LangGraph makes up."""
    return f"{type(message).__name__} {message.model_dump(exclude={'id'})!r}"

def show(result):
    for message in result["messages"]:
        out(shown(message))
'''


def obey(body):
    """The model. A user's `pay {"amount": 5} | look {}` asks for those tools; anything else is repeated."""
    items = body.get("messages") or body["input"]
    text = str(items[-1].get("content", items[-1].get("output")))
    if items[-1].get("role") == "user" and text.endswith("}") and not text.startswith("{"):
        return calls(*(each.split(" ", 1) for each in text.split(" | ")))
    if text.startswith("fail "):
        return fails(int(text[5:]))
    reply = says(text if "response_format" in body else f"I heard: {text}")
    reply.breaks_off = text == "break off"
    return reply


PAY_ONCE = """
out(shop().invoke(ask('pay {"amount": 5}'))["messages"][-1].text)
"""

EVERY_WAY = """
ORDER = ask('pay {"amount": 5} | pay {"amount": 6} | pay {"amount": 7}')
ONE = ask('pay {"amount": 5}')
show(shop().invoke(ORDER))
show(create_agent(ChatOpenAI(model="gpt-test", use_responses_api=True), [pay]).invoke(ONE))
for chunk, about in shop().stream(ONE, stream_mode="messages"):
    out(shown(chunk), about["langgraph_node"])
for message in shop().stream_events(ONE, version="v3").messages:
    out("v3", list(message.text))
for result in shop().batch([ask(f'pay {{"amount": {n}}}') for n in range(4)]):
    show(result)
for chunk in model.stream("outside a graph"):
    out(shown(chunk))
out(shown(next(ChatOpenAI(model="whole", disable_streaming=True).stream("in one piece"))))
out(repr(model.generate([[HumanMessage("x")]]).llm_output), pay.invoke({"amount": 1}))

def talk(state):
    return {"log": [chunk.text for chunk in model.stream("in a node")]}

for chunk, about in chain(Log, talk).stream({}, stream_mode="messages"):
    out(shown(chunk), about["ls_model_name"])

@tool
def report(runtime: ToolRuntime) -> str:
    "Reports its progress."
    out("REAL report")
    runtime.stream_writer({"done": (1, 2)})
    get_stream_writer()("all")
    return "reported"

out(repr(list(shop(report).stream(ask("report {}"), stream_mode="custom"))), pay.run({"amount": 2}))

async def main():
    show(await shop().ainvoke(ORDER))
    out(await pay.arun({"amount": 3}))
    nested = chain(MessagesState, ("shop", shop(report)))
    async for path, chunk in nested.astream(ask("report {}"), stream_mode="custom", subgraphs=True):
        out(len(path), chunk)
    async for event in shop().astream_events(ONE):
        data = event["data"]
        out(event["event"], event["name"], str(getattr(data.get("chunk", data.get("output")), "content", "")))
    async for chunk in model.astream("awaited"):
        out(shown(chunk))
asyncio.run(main())
"""

SHAPES = """
from langgraph.func import entrypoint, task

def write(state):
    time.sleep(0.01 * state["amount"])
    return {"log": [model.invoke(f"item {state['amount']}").text]}

class Written(TypedDict):
    log: Annotated[list, operator.add]

inner = StateGraph(Log, output_schema=Written).add_node(write).add_edge(START, "write").compile()
builder = StateGraph(Log).add_node("inner", inner).add_node("write", write)
builder.add_node("sum", lambda state: {"log": [model.invoke(str(state["log"])).text]})
builder.add_conditional_edges(START, lambda _: [Send(to, {"amount": n}) for n in range(4) for to in ("inner", "write")])
graph = builder.add_edge("inner", "sum").add_edge("write", "sum").compile()
out(graph.invoke({}), asyncio.run(graph.ainvoke({})))

@task
def part(n):
    return model.invoke(f"part {n}").text

@entrypoint()
def whole(count):
    return [each.result() for each in [part(n) for n in range(count)]]
out(whole.invoke(3))

@dataclasses.dataclass
class Visit:
    cart: list
    total: int = 0

@tool
def add(item: str, runtime: ToolRuntime) -> Command:
    "Adds."
    out("REAL add")
    runtime.context.cart.append((item, 1))
    runtime.context.total += 1
    return Command(update={"messages": [ToolMessage("added", tool_call_id=runtime.tool_call_id)]})

@tool(response_format="content_and_artifact")
def draw():
    "Draws."
    out("REAL draw")
    return '{ "drawn":1 }', {"pixels": b"\\\\xff", "size": (1, 2)}

@tool
def delegate() -> str:
    "Asks another agent."
    return shop().invoke(ask('pay {"amount": 2}'))["messages"][-1].text

@tool
def hand_off() -> Command:
    "Hands off."
    out("REAL hand_off")
    return Command(graph=Command.PARENT, goto=[Send("other", {"messages": ["yours"]})])

visit = Visit(cart := [])
show(shop(add, draw, delegate).invoke(ask('add {"item": "tea"} | draw {} | delegate {}'), context=visit))
out(repr(visit), cart is visit.cart)
team = StateGraph(MessagesState).add_node("first", shop(hand_off)).add_node("other", lambda state: state)
show(team.add_edge(START, "first").compile().invoke(ask("hand_off {}")))
"""

ERRORS = """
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
"""

_ASKING = """
@tool
def confirm(what: str) -> str:
    "Asks."
    answer = interrupt(what)
    out("REAL confirm")
    return f"{what}: {answer}"

def review(state):
    return {"log": [interrupt("fine?"), pay.invoke({"amount": 3})]}

def to_the_end(graph, given, name, answer):
    result = graph.invoke(given, thread(name)) or {}
    while "__interrupt__" in result or graph.get_state(thread(name)).next:
        asked = result.get("__interrupt__", [])
        out("the program was asked", repr([each.value for each in asked]))
        result = graph.invoke(Command(resume={each.id: answer for each in asked}) if asked else None, thread(name))
    out(result.get("log") or [each.text for each in result["messages"]])

saved = {"checkpointer": InMemorySaver()}
"""

_APPROVALS = """
guarded = shop(middleware=[HumanInTheLoopMiddleware({"pay": True})], **saved)
to_the_end(guarded, ask('pay {"amount": 900}'), "middleware", {"decisions": [{"type": "approve"}]})
to_the_end(shop(confirm, **saved), ask('confirm {"what": "sure"}'), "tool", "by the program")
to_the_end(chain(Log, ("outer", chain(Log, review)), **saved), {}, "node", "by the program")
to_the_end(chain(Log, ("stop", lambda _: {"log": ["on"]}), interrupt_before=["stop"], **saved), {}, "static", None)
"""

_ASKED_TWICE = """
def both(state):
    return {"log": [confirm.invoke({"what": "first"}), interrupt("second")]}

@tool
def delegate() -> str:
    "Runs a graph that asks."
    return str(chain(Log, review).invoke({}))

to_the_end(chain(Log, both, **saved), {}, "both", "yes")
to_the_end(shop(delegate, **saved), ask("delegate {}"), "nested", "yes")
"""
APPROVALS, ASKED_TWICE = _ASKING + _APPROVALS, _ASKING + _ASKED_TWICE

SCRIPTED = """
from agent_hook.testing import script
from langchain_core.messages import AIMessage

wants = {"tool_calls": [{"name": "pay", "args": {"amount": 900}}]}
guarded = shop(middleware=[HumanInTheLoopMiddleware({"pay": True})], checkpointer=InMemorySaver())
replies = [wants, AIMessage("Paid."), "streamed", TimeoutError("slow")]
with script(replies=replies, results={"pay": [{"paid": 1}]}, events=[("approve", {"args": {"amount": 1}})]) as run:
    out([each.text.splitlines()[-1] for each in guarded.invoke(ask("hi"), thread("t"))["messages"][2:]])
    out([chunk.text for chunk in model.stream("hi")])
    try:
        asyncio.run(model.ainvoke("hi"))
    except TimeoutError as error:
        out(repr(error))
out(run.states, run.calls[1])
try:
    with script(replies=[wants]):
        shop().invoke(ask("hi"))
except AssertionError as error:
    out(str(error))
"""
