"""The bare clients, in every style of call: what is recorded, and that the program gets what it would have got."""

import importlib.util
import itertools
import json
from dataclasses import replace

import pytest

from tests.programs import source_of
from tests.provider import INPUT_TOKENS, OUTPUT_TOKENS, Provider, calls, fails, says

needs_clients = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("openai", "anthropic"))), reason="openai or anthropic is not installed"
)
pytestmark = needs_clients

APIS = ("chat", "responses", "messages", "beta")
WHOLE = ("create", "parse", "raw", "unread")
STREAMED = ("stream", "helper", "raw_stream", "lines")
MODES = ("sync", "async")

# A hand-written agent. `Talk(api, style, mode)` speaks to a model in one of the ways a client offers.
TALK = source_of("hook/adapters/talk_program.py")
REFUND_900 = {"order": "8812", "amount": 900}


def ways(styles=WHOLE + STREAMED, apis=APIS):
    return list(itertools.product(apis, styles, MODES))


def for_each(chosen, body):
    return [TALK, f"for way in {chosen}:\n    talk = Talk(*way)\n    {body}"]


def shown(program, code=0):
    lines = [json.loads(line) for line in program.finish(code).splitlines()]
    assert "The program goes on" not in program.stderr, program.stderr
    return lines


def rows_of_calls(client):
    return [row.strip() for row in client.outline() if not row.startswith("run ")]


def messages_of(body):
    return body.get("messages") or body["input"]


def results_in(body):
    parts = [part for m in messages_of(body) for part in (m["content"] if type(m.get("content")) is list else [m])]
    told = [part for part in parts if part.keys() & {"tool_call_id", "tool_use_id", "output"}]
    return [part.get("output", part.get("content")) for part in told]


def shop(body):
    """A model that asks for one refund. Its name can make it misbehave."""
    if body["model"] == "down":
        return fails(500)
    reply = says("All done here.") if results_in(body) else calls(("refund", REFUND_900, "c1"), text="One moment.")
    return replace(reply, breaks_off=body["model"] == "flaky")


def serve(lab, *script):
    return lab.enter_context(Provider(script or [shop]))


def test_every_style_gets_the_same_with_the_hook_on_and_is_recorded_once(lab):
    source = for_each(ways(), "show([talk.run(talk.loop()), talk.seen])")
    off, on = serve(lab), serve(lab)
    unwatched = lab.start(source, env=off.env, name="off.py")
    program, client = lab.record(source, env=on.env)
    assert shown(program) == shown(unwatched)
    assert on.requests == off.requests
    assert [each for each, _ in shown(program)] == [{"text": "All done here.", "paid": [900]}] * len(ways())

    turn = ["model small ok", "tool refund ok", "model small ok"]
    assert rows_of_calls(client) == turn * len(ways())
    assert all((tool.args, tool.result) == (REFUND_900, {"paid": 900}) for tool in client.calls("tool"))
    models = client.calls("model")
    assert [model.args for model in models] == on.requests
    assert {(each.usage.input_tokens, each.usage.output_tokens) for each in models} == {(INPUT_TOKENS, OUTPUT_TOKENS)}
    whole = {}
    for (api, style, _), asking, closing in zip(ways(), models[::2], models[1::2], strict=True):
        assert whole.setdefault(api, (asking.result, closing.result)) == (asking.result, closing.result), style
        if style in STREAMED:
            assert asking.streamed()[0] == f"One moment.\n→ refund {json.dumps(REFUND_900)}"
            assert closing.streamed()[0] == "All done here."
    assert {model.where.rpartition("/")[2].partition(":")[0] for model in models} == {"agent.py"}
    edges = {(edge.source, edge.target) for edge in client.history.runs[0].trail.edges}
    assert edges == {("small", "refund"), ("refund", "small")}


FAILING = """
for way in {ways}:
    for model in ("down", "flaky"):
        talk = Talk(*way)
        try:
            show([talk.run(talk.ask(model)), talk.seen])
        except Exception as error:
            show([type(error).__name__, str(error), talk.seen])
"""


def test_failures_reach_the_program_unchanged_and_are_recorded(lab):
    chosen = ways(apis=APIS[:3])
    source, provider = [TALK, FAILING.format(ways=chosen)], serve(lab)
    unwatched = lab.start(source, env=provider.env, name="off.py")
    program, client = lab.record(source, env=provider.env)
    assert shown(program) == shown(unwatched)
    models = client.calls("model")
    for (_, style, _), down, flaky in zip(chosen, models[::2], models[1::2], strict=True):
        assert down.error.type.endswith("InternalServerError")
        if style in STREAMED:
            assert "scripted failure" in flaky.error.message
            assert "One moment." in json.dumps(flaky.result)


LEAVING = """
import gc
gc.disable()

async def leave(talk, how):
    stream = await got(talk.resource.create(model="small", stream=True, **talk.request()))
    response = stream.response
    if how != "unread":
        await got(anext(stream) if talk.mode == "async" else next(stream))
    if how == "close":
        await got(stream.close())
    del stream
    for _ in range(20 * (talk.mode == "async")):  # The loop finalizes a dropped generator, one layer a turn.
        await asyncio.sleep(0)
    return response.is_closed

for api in ("chat", "messages"):
    for mode in ("sync", "async"):
        for how in ("close", "drop", "unread"):
            talk = Talk(api, "stream", mode)
            show([api, mode, how, talk.run(leave(talk, how))])
gc.collect()

for chunk in Talk("chat").resource.create(model="small", stream=True, messages=[{"role": "user", "content": "Hi"}]):
    if chunk.choices[0].finish_reason:
        break
"""


def test_a_stream_that_is_left_early_is_closed_as_without_the_hook_and_its_call_ends(lab):
    provider = serve(lab)
    unwatched = lab.start([TALK, LEAVING], env=provider.env, name="off.py")
    program, client = lab.record([TALK, LEAVING], env=provider.env)
    assert shown(program) == shown(unwatched)
    assert rows_of_calls(client) == [*["model small cancelled"] * 12, "model small ok", "tool refund unfinished"]


SECRETS = """
import anthropic, openai
import agent_hook
agent_hook.listen()

hello = [{"role": "user", "content": "Hi"}]
gpt = openai.OpenAI(api_key="hush1", default_headers={"X-Team": "hush2"})
claude = anthropic.Anthropic(api_key="hush3")
gpt.embeddings.create(model="vectors", input="Hi", encoding_format="float")
claude.messages.count_tokens(model="counter", messages=hello)
gpt.responses.create(
    model="small", input="Hi", extra_headers={"X-Trace": "hush4"}, extra_query={"sig": "hush5"},
    extra_body={"top_k": 3},
    tools=[{"type": "mcp", "server_label": "crm", "authorization": "hush6", "headers": {"X-Crm": "hush7"}}],
)
claude.beta.messages.create(
    model="small", max_tokens=9, messages=[{"role": "user", "content": iter([{"type": "text", "text": "Hi"}])}],
    mcp_servers=[{"type": "url", "name": "crm", "url": "http://127.0.0.1", "authorization_token": "hush8"}],
)
"""


def test_other_requests_are_left_alone_and_no_credential_or_header_is_recorded(lab, private_home):
    provider = serve(lab, says("Hello."))
    program, client = lab.debug(SECRETS, "model", env=provider.env)
    assert (client.at(), client.at("continue")) == ("before model vectors", "before model small")
    assert len(provider.requests) == 2
    assert client.data("print args.top_k") == 3
    assert client.at("set args.input Hello", "continue") == "before model small"
    assert client.at("continue") == "the end"
    program.finish()
    responses, messages = provider.requests[2:]
    assert (responses["input"], responses["top_k"]) == ("Hello", 3)
    assert responses["tools"][0] | {"authorization": "hush6", "headers": {"X-Crm": "hush7"}} == responses["tools"][0]
    said = [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
    assert messages["messages"] == client.calls("model")[2].args["messages"] == said
    recorded = "".join(path.read_text() for path in private_home.rglob("*.jsonl"))
    assert "Hello." in recorded
    assert not any(word in recorded for word in ("hush", "counter"))


DECORATED = """
import agent_hook

@agent_hook.tool
def refund(order, amount):
    return {"paid": amount}

talk = Talk("chat")
show(talk.run(talk.loop()))

@agent_hook.model
def two_requests():
    return [each.run(each.ask())[0] for each in (Talk("messages"), Talk("responses", "stream"))]

@agent_hook.model
def own_usage():
    talk.run(talk.ask())
    agent_hook.usage(input_tokens=1, output_tokens=1)

@agent_hook.model
def returns_a_stream():
    return talk.resource.create(model="small", stream=True, **Talk("chat", "stream").request())

two_requests(), own_usage(), list(returns_a_stream())
"""


def test_decorated_functions_count_once_and_get_the_usage_that_they_lack(lab):
    program, client = lab.debug([TALK, DECORATED], "tool refund", env=serve(lab).env)
    assert client.at('return {"paid": 0}') == "the end"
    assert shown(program) == [{"text": "All done here.", "paid": [0]}]
    one = INPUT_TOKENS + OUTPUT_TOKENS
    assert [(each.entry.name, each.entry.tokens) for each in client.calls("model", "tool")] == [
        ("small", one), ("refund", None), ("small", one),
        ("two_requests", 2 * one), ("own_usage", 2), ("returns_a_stream", one),
    ]  # fmt: skip


UNDER_A_FRAMEWORK = """
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

def framework_refund(order: str, amount: float) -> dict:
    "Pays money back."
    return {"paid": amount}

framework_refund.__name__ = "refund"
agent = create_agent(ChatOpenAI(model="small", stream_usage=True), [framework_refund])
agent.invoke({"messages": ["Refund it."]})
list(agent.stream({"messages": ["Refund it."]}, stream_mode="messages"))
talk = Talk("chat")
talk.run(talk.loop())
"""


@pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("langchain", "langchain_openai"))), reason="langchain is not installed"
)
def test_a_framework_on_the_client_counts_once_and_does_not_hide_a_tool_of_the_same_name(lab):
    _, client = lab.record([TALK, UNDER_A_FRAMEWORK], env=serve(lab).env)
    asked = ("small", INPUT_TOKENS + OUTPUT_TOKENS)
    recorded = [(each.entry.name, each.entry.tokens) for each in client.calls("model", "tool")]
    assert recorded == [asked, ("refund", None), asked] * 3
