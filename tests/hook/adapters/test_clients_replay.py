"""Replay on the bare clients. Each recording is made against a server that is stopped before it is replayed."""

import json

from tests.hook.adapters.test_clients import (
    APIS,
    STREAMED,
    TALK,
    for_each,
    needs_clients,
    results_in,
    serve,
    shop,
    shown,
    ways,
)
from tests.provider import INPUT_TOKENS, OUTPUT_TOKENS, Provider, says

pytestmark = needs_clients

LOOP = "show([talk.run(talk.loop()), talk.seen])"
DECORATED_REFUND = """
@agent_hook.tool
def refund(order, amount):
    print("REAL refund")
    return {"paid": amount}
"""


def recorded(lab, source, *script):
    """The program's output, a client on its recording, and an environment whose server is gone."""
    with Provider(script or [shop]) as provider:
        program, client = lab.record(source, env=provider.env)
    return program.stdout, client, provider.env


def without_side_effects(printed):
    return [line for line in printed.splitlines() if not line.startswith("REAL")]


def replays_alike(lab, source, *script, live=None):
    printed, client, env = recorded(lab, source, *script)
    replayed = lab.verify(source, client, *(("--live", live) if live else ()), env=env)
    assert replayed.stdout.splitlines() == without_side_effects(printed)
    assert "The program goes on" not in replayed.stderr
    return replayed, client, env


def test_every_style_replays_chunk_for_chunk_and_undecorated_tools_run_only_when_named(lab):
    source = for_each(ways(), LOOP)
    replayed, client, env = replays_alike(lab, source, live="refund")
    assert "These tools will really run: refund" in replayed.stderr
    assert "would really run them: refund" in lab.verify(source, client, code=2, env=env).stderr
    assert f"{2 * len(ways())} answers, no divergence" in replayed.stderr


def test_a_decorated_tool_is_answered_and_a_changed_prompt_is_named(lab):
    talk, loop = for_each(ways(("create", "helper"), APIS[:3]), LOOP)
    source = [talk, DECORATED_REFUND, loop]
    replayed, client, env = replays_alike(lab, source)
    assert "will really run" not in replayed.stderr
    assert lab.verify(source, client, "--live", "refund", env=env).stdout.count("REAL refund") == 12

    changed = [talk.replace("Refund order", "Repay order"), DECORATED_REFUND, loop]
    said = lab.verify(changed, client, code=1, env=env).stderr
    assert f"at entry {client.calls('model')[0].entry.seq} (input): the input of model small differs" in said
    assert "args.messages[0].content" in said and "Repay order" in said
    lab.verify(changed, client, "--ignore", "args.messages[0]", "--ignore", "args.input[0]", env=env)

    provider = serve(lab)
    program = lab.launch(changed, "--replay", client.source.file, "--live-model", env=provider.env)
    assert [outcome for outcome, _ in shown(program)] == [{"text": "All done here.", "paid": [900]}] * 12
    assert len(provider.requests) == 24


FAILING = """
def attempt(talk, model):
    try:
        show([talk.run(talk.ask(model)), talk.seen])
    except (openai.APIError, anthropic.APIError) as error:
        response = getattr(error, "response", None)
        details = [getattr(error, name, None) for name in ("status_code", "request_id", "body", "code", "type")]
        answer = response is not None and [response.status_code, response.is_error and response.json()]
        show([repr(error), str(error), details, answer, error.request.method, talk.seen])

for way in WAYS:
    for model in ("down", "flaky", "small"):
        attempt(Talk(*way), model)

Talk.ask = agent_hook.model(Talk.ask)
attempt(Talk("chat", mode="async"), "down")
attempt(Talk("messages", mode="async"), "down")
"""


def test_provider_errors_and_broken_streams_come_back_as_they_were(lab):
    source = [TALK, f"WAYS = {ways(('create', 'raw', *STREAMED), APIS[:3])}", FAILING]
    replayed, _, _ = replays_alike(lab, source, live="refund")
    assert "InternalServerError" in replayed.stdout


STRUCTURED = """
import agent_hook, anthropic, openai, pydantic
class Out(pydantic.BaseModel):
    n: int

gpt, claude = openai.OpenAI(), anthropic.Anthropic()
def chat(said):
    return gpt.chat.completions.parse(model="m", messages=said, response_format=Out).choices[0].message.parsed
def responses(said):
    return gpt.responses.parse(model="m", input=said, text_format=Out).output_parsed
def messages(said):
    return claude.messages.parse(model="m", max_tokens=9, messages=said, output_format=Out).parsed_output
def streamed(said):
    with gpt.chat.completions.stream(model="m", messages=said, response_format=Out) as stream:
        return stream.get_final_completion().choices[0].message.parsed

for ask in (chat, responses, messages, streamed):
    for text in ('{"n": 1}', '{"n": "a"}', "hello"):
        with agent_hook.run(ask.__name__):
            try:
                print(repr(ask([{"role": "user", "content": text}])))
            except pydantic.ValidationError as error:
                print(error.errors()[0]["type"])
            except ValueError:  # OpenAI's stream helper gives up at the first chunk that is not JSON.
                print("json_invalid")
"""


def echo(body):
    return says((body.get("messages") or body["input"])[-1]["content"])


def test_a_reply_that_misses_its_schema_is_recorded_found_and_rejected_again(lab):
    replayed, client, _ = replays_alike(lab, STRUCTURED, echo)
    assert replayed.stdout.split() == ["Out(n=1)", "int_parsing", "json_invalid"] * 4
    models = client.calls("model")
    assert all("hello" in json.dumps(each.result) for each in models[2::3])
    assert all(each.entry.tokens == INPUT_TOKENS + OUTPUT_TOKENS for each in models[:9])
    found = lab.agdbg("check", client.source.file, code=1).stdout
    assert found.count("invalid-output") + found.count("parse-error") == 7, found  # The last reply was never whole.


OWN_MODEL = """
import asyncio, re, agent_hook, anthropic, openai, pydantic
class Out(pydantic.BaseModel):
    n: int
gpt, claude, said = openai.OpenAI(), anthropic.AsyncAnthropic(), [{"role": "user", "content": '{"n": 1}'}]

@agent_hook.model
def ask(method, **request):
    print("REAL")
    return {"create": gpt.chat.completions.create, "parse": gpt.chat.completions.parse,
            "responses": gpt.responses.parse}[method](model="m", **request)

@agent_hook.model
async def ask_claude():
    return await claude.messages.parse(model="m", max_tokens=9, messages=said, output_format=Out)

@agent_hook.model
def chunks():
    yield from gpt.chat.completions.create(model="m", messages=said, stream=True)

for reply in (ask("create", messages=said), ask("parse", messages=said, response_format=Out),
              ask("responses", input=said, text_format=Out), asyncio.run(ask_claude()), *chunks()):
    # A generic class comes back without its parameter.
    print(re.sub(r"\\[[~\\w]+\\]\\(", "(", repr(reply)), reply.model_dump(exclude_unset=True, warnings=False))
list(ask("create", messages=said, stream=True))
"""


def test_an_own_model_function_replays_its_response_and_says_why_it_cannot_its_stream(lab):
    printed, client, env = recorded(lab, OWN_MODEL, echo)
    replayed = lab.verify(OWN_MODEL, client, code=1, env=env)
    assert replayed.stdout.splitlines() == without_side_effects(printed), replayed.stderr
    assert "model ask cannot be replayed: it returned a stream" in replayed.stderr


def test_a_live_tool_that_an_answered_model_function_asks_for_meets_its_breakpoint(lab):
    source = [TALK, "Talk.ask = agent_hook.model(Talk.ask)\ntalk = Talk('chat')\nshow(talk.run(talk.loop()))"]
    _, client, env = recorded(lab, source)
    program, held = lab.replay(source, client, "--live", "refund", "--break", "tool refund if args.amount", env=env)
    assert (held.at(), program.stdout) == ("before tool refund", "")
    held.do("continue")
    program.finish()


def test_recorded_edits_are_made_again_and_a_fork_at_a_tool_goes_on_live(lab):
    source = for_each([("chat", "create", "sync"), ("messages", "helper", "async")], "show(talk.run(talk.loop()))")
    with Provider([shop]) as gone:
        program, client = lab.debug(source, "tool refund", env=gone.env)
        for _ in range(2):
            client.at("set args.amount 90", "finish")
            client.at("set result.paid 0", "continue")
        assert shown(program) == [{"text": "All done here.", "paid": [90]}] * 2
    assert lab.verify(source, client, "--live", "refund", env=gone.env).stdout == program.stdout

    provider, second = serve(lab), client.calls("tool")[1].entry.seq
    fork, held = lab.replay(source, client, "--live", "refund", "--live-from", second, env=provider.env)
    assert (held.at(), provider.requests) == ("before tool refund", [])
    held.at("set args.amount 5", "continue")
    assert [outcome["paid"] for outcome in shown(fork)] == [[90], [5]]
    assert [results_in(body) for body in provider.requests] == [['{"paid": 5}']]


def test_replies_and_errors_made_by_hand_replay(lab):
    body = "try: talk.run(talk.ask())\n    except TimeoutError as error: show(str(error))\n    show(talk.seen)"
    source = for_each([("chat", style, "sync") for style in ("stream", "create", "create", "stream")], body)
    with Provider([says("From the model.")]) as gone:
        program, client = lab.debug(source, "model", env=gone.env)
        client.at("return By hand.")
        client.at("finish")
        client.at("set result.choices[0].message.content Edited.", "continue")
        client.at("raise TimeoutError: before")
        client.at("finish")
        client.at("raise TimeoutError: at the end")
        printed = program.finish()
    assert all(text in printed for text in ("By hand.", "Edited.", "before", "at the end"))
    assert lab.verify(source, client, env=gone.env).stdout == printed


LEFT_EARLY = """
import itertools, os, agent_hook, openai
client, state = openai.OpenAI(), {"text": ""}
earlier = [{"role": "assistant", "tool_calls": [{"id": "c0", "function": {"name": "look", "arguments": "{}"}}]},
           {"role": "tool", "tool_call_id": "c0", "content": "seen"}]

def talk():
    return client.chat.completions.create(model="m", messages=earlier, stream=True)

with agent_hook.run("agent", state=state):
    for chunk in talk():
        state["text"] += chunk.choices[0].delta.content or ""
    print(state)
    print(client.embeddings.create(model="vectors", input="Hi").data)
    if "LIST" in os.environ:
        client.models.list()
    still_open = talk()
    print([chunk.choices[0].delta.content for chunk in itertools.islice(still_open, int(os.environ.get("READ", 2)))])
"""


def test_what_the_recording_lacks_stops_the_replay_and_is_never_requested(lab):
    _, client, _ = replays_alike(lab, LEFT_EARLY, says("A rather long reply."), live="look")
    provider = serve(lab)
    said = lab.verify(LEFT_EARLY, client, "--live", "look", code=1, env=provider.env | {"READ": "3"}).stderr
    assert "the program read no further in the stream of model m" in said
    said = lab.verify(LEFT_EARLY, client, "--live", "look", code=1, env=provider.env | {"LIST": "1"}).stderr
    assert "GET /models is never recorded" in said
    assert provider.requests == []


def test_a_credential_in_a_stream_is_not_recorded_in_pieces_and_stops_the_replay(lab):
    source, key = for_each([("chat", "stream", "sync")], "talk.run(talk.ask())"), "sk-" + "Zq7Xw9" * 5
    _, client, env = recorded(lab, source, says(f"Use {key} now."))
    assert not any(key[at : at + 6] in client.source.file.read_text() for at in range(3, 9))
    assert "result.choices[0].message.content was redacted" in lab.verify(source, client, code=1, env=env).stderr


SIDE_BY_SIDE = """
import concurrent.futures
def converse(way):
    talk = Talk(*way)
    return talk.run(talk.loop(str(way)))

async def together():
    return await asyncio.gather(*(Talk(*way).loop(str(way)) for way in WAYS if way[2] == "async"))

with concurrent.futures.ThreadPoolExecutor(6) as pool:
    show(list(pool.map(converse, [way for way in WAYS if way[2] == "sync"])))
show(LOOP.run_until_complete(together()))
"""


def test_conversations_side_by_side_replay(lab):
    replays_alike(lab, [TALK, f"WAYS = {ways(('create', 'stream'), APIS[:3])}", SIDE_BY_SIDE], live="refund")


SCRIPTED = """
import agent_hook.testing
ARGUMENTS = {"order": "1", "amount": 5}
FUNCTION = {"name": "refund", "arguments": json.dumps(ARGUMENTS)}
ASKS = {"chat": {"choices": [{"message": {"tool_calls": [{"function": FUNCTION}]}}]},
        "responses": {"output": [{"type": "function_call", **FUNCTION}]},
        "messages": {"content": [{"type": "tool_use", "name": "refund", "input": ARGUMENTS}]}}
for way in WAYS:
    talk = Talk(*way)
    with agent_hook.testing.script(replies=[ASKS[talk.api], "Done."], results={"refund": [{"paid": 1}]}) as script:
        show([talk.run(talk.loop()), [name for name, _ in script.calls]])
try:
    with agent_hook.testing.script(replies=[]):
        talk.run(talk.loop())
except AssertionError as error:
    show(str(error))
"""


def test_a_script_answers_with_text_or_a_partial_reply(lab):
    provider, chosen = serve(lab), ways(("create", "helper"), APIS[:3])
    *outcomes, dry = shown(lab.start([TALK, DECORATED_REFUND, f"WAYS = {chosen}", SCRIPTED], env=provider.env))
    assert outcomes == [[{"text": "Done.", "paid": [1]}, ["small", "refund", "small"]]] * len(chosen)
    assert (dry, provider.requests) == ("the script has run dry: it has nothing for model small", [])
