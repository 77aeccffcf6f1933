"""Tool calls that are read from the messages of the bare clients."""

import json
import threading
from dataclasses import replace

import pytest

from tests.harness import SHARED_RUNS
from tests.hook.adapters.test_clients import (
    APIS,
    REFUND_900,
    TALK,
    for_each,
    needs_clients,
    results_in,
    serve,
    shown,
    ways,
)
from tests.provider import Scripted, calls, says

pytestmark = needs_clients

LOOP = "show(talk.run(talk.loop()))"


def test_arguments_and_results_can_be_edited_in_every_style(lab):
    def two_refunds(body):
        small = {"order": "1", "amount": 1}
        return says("Done.") if results_in(body) else calls(("refund", small), ("refund", REFUND_900), text="Wait.")

    provider = serve(lab, two_refunds)
    breaks = "tool refund if args.amount > 100", "tool refund after if result.paid == 90"
    program, client = lab.debug(for_each(ways(), LOOP), *breaks, env=provider.env)
    for _ in ways():
        assert client.at("set args.amount 90", "continue") == "after tool refund"
        client.at("set result.paid 0", "continue")
    assert shown(program) == [{"text": "Done.", "paid": [1, 90]}] * len(ways())
    assert [results_in(body) for body in provider.requests[1::2]] == [['{"paid": 1}', '{"paid": 0}']] * len(ways())
    recorded = [(tool.args["amount"], tool.result["paid"]) for tool in client.calls("tool")]
    assert recorded == [(1, 1), (90, 0)] * len(ways())


def test_stepping_refusals_and_an_edited_result_that_stays_edited(lab):
    twins = calls(("refund", REFUND_900, "same"), ("refund", REFUND_900, "same"))
    provider = serve(lab, twins, calls(("refund", REFUND_900, "same")), says("Done."), twins)
    program, client = lab.debug(for_each([("chat", "stream", "sync")] * 2, LOOP), "model", env=provider.env)
    assert client.at("delete 1", "step") == "before tool refund"
    assert "cannot be skipped" in client.refusal("return 1")
    assert "cannot be made to fail" in client.refusal("raise No")
    assert "did you mean amount?" in client.refusal("set args.amont 1")
    assert "breaks the constraint" in client.refusal('set args.amount "lots"')
    assert "@agent_hook.tool" in client.refusal("call refund {}")
    assert "Pays money back." in client.do("tools")
    assert client.at("set args.amount 1", "step") == "before tool refund"
    assert client.at("finish") == "after tool refund"
    assert client.data("print result") == {"paid": 900}
    assert all("has run" in client.refusal(line) for line in ("retry", "set args.amount 2", "raise No"))
    assert client.at("break model", 'return "declined"') == "before model small"
    assert client.at("continue") == "before model small"
    assert client.at("continue") == "before model small"
    assert client.at("step") == "before tool refund"
    client.do("abort")
    assert json.loads(program.finish(1)) == {"text": "Done.", "paid": [1, 900, 900]}
    assert results_in(provider.requests[2]) == ['{"paid": 1}', "declined", '{"paid": 900}']
    client.until(lambda: client.history.exited)
    assert [tool.entry.status for tool in client.calls("tool")] == ["ok", "ok", "ok", "aborted"]


WATCHING = """
async def watch(talk):
    for number in range(3):
        stream = await got(talk.resource.create(model="small", stream=True, **talk.request()))
        events = []
        async for chunk in each(stream):
            events.append(plain(chunk))
            text, wanted = talk.add_up(events)
            print(talk.api, number, text, *(arguments for _, _, arguments in wanted), "|")

for way in {ways}:
    talk = Talk(*way)
    talk.run(watch(talk))
"""


def test_tool_call_chunks_are_held_back_only_while_a_tool_breakpoint_is_armed(lab):
    chosen = [("chat", "stream", "sync"), ("responses", "stream", "async"), ("messages", "stream", "sync")]
    stalls = [threading.Event() for _ in range(3 * len(chosen))]
    lab.callback(lambda: [stall.set() for stall in stalls])
    asking = calls(("refund", REFUND_900), text="Wait.")
    provider = serve(lab, *(replace(asking, stalls_until=stall) for stall in stalls))
    program, client = lab.debug([TALK, WATCHING.format(ways=chosen)], "model", env=provider.env)
    arguments = json.dumps(REFUND_900)
    for (api, _, _), free, late, armed in zip(chosen, stalls[::3], stalls[1::3], stalls[2::3], strict=True):
        client.do("continue")
        program.printed(f"{api} 0 Wait. {arguments} |")
        free.set()

        client.do("wait", "continue")
        program.printed(f"{api} 1 Wait. {arguments} |")
        tool_breakpoint = client.data("break tool refund")["id"]
        late.set()
        assert client.at() == "before tool refund"
        assert "already has these chunks" in client.refusal("set args.amount 1")

        client.do("continue", "wait", "continue")
        program.printed(f"{api} 2 Wait. |")
        client.until(lambda: client.calls("model")[-1].streamed()[0].startswith("Wait.\n→ refund"))
        armed.set()
        assert client.at() == "before tool refund"
        assert f"{api} 2 Wait. {{" not in program.stdout
        client.at("set args.amount 1", f"delete {tool_breakpoint}", "continue")
        program.printed(f'{api} 2 Wait. {{"order": "8812", "amount": 1}} |')
    program.finish()


MALFORMED = """
for api in ("chat", "responses"):
    talk = Talk(api, "stream")
    for _ in range(3):
        text, wanted = talk.run(talk.ask())
        show([arguments for _, _, arguments in wanted])
        talk.tell(wanted, [None for _ in wanted])
"""


def test_arguments_that_are_not_json_are_shown_raw_and_can_be_mended(lab):
    broken = calls(("refund", '{"amount": 9', "c1"))
    provider = serve(lab, *[broken, broken, calls(("refund", "", "c1"))] * 2)
    program, client = lab.debug([TALK, MALFORMED], "tool refund if args.amount > 5", env=provider.env)
    for _ in range(2):
        assert "cannot be decided" in client.debugger.hold.reason
        assert client.data("print args") == {"unparsed": '{"amount": 9'}
        assert "replace them whole" in client.refusal("set args.amount 1")
        client.at('set args {"order": "1", "amount": 2}', "continue")
        client.at("continue")
        client.at("continue")
    assert shown(program) == [['{"order": "1", "amount": 2}'], ['{"amount": 9'], [""]] * 2
    assert [tool.entry.status for tool in client.calls("tool")] == ["ok", "ok", "unfinished"] * 2


NATURAL = """
import anthropic, openai
import agent_hook

gpt, claude = openai.OpenAI(), anthropic.Anthropic()
hello = {"role": "user", "content": "Refund order 8812."}

with agent_hook.run("the provider keeps the conversation"):
    reply = gpt.responses.create(model="small", input="Refund order 8812.")
    told = {"type": "function_call_output", "call_id": reply.output[0].call_id, "output": "paid"}
    gpt.responses.create(model="small", previous_response_id=reply.id, input=[told])

with agent_hook.run("asked in one run"):
    message = gpt.chat.completions.create(model="small", messages=[hello]).choices[0].message
with agent_hook.run("answered in another, and sent twice"):
    told = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": [{"type": "text", "text": "paid"}]}
    for _ in range(2):
        gpt.chat.completions.create(model="small", messages=[hello, message, told])

@anthropic.beta_tool
def refund(order: str, amount: float) -> str:
    "Pays money back."
    raise ValueError("over the limit")

with agent_hook.run("tool runner"):
    claude.beta.messages.tool_runner(model="small", max_tokens=9, tools=[refund], messages=[hello]).until_done()
"""


def test_results_are_found_however_the_program_carries_them_and_a_flagged_one_is_an_error(lab):
    provider = serve(lab, lambda body: calls(("refund", REFUND_900)) if "paid" not in str(body) else says("Done."))
    program, client = lab.debug(NATURAL, "error", env=provider.env)
    assert "over the limit" in client.do("print error.message")
    assert client.at("return paid") == "the end"
    program.finish()
    told = provider.requests[-1]["messages"][-1]["content"][0]
    assert (told["content"], told.get("is_error")) == ("paid", None)
    tools = [(tool.entry.run.number, tool.entry.status, tool.args, tool.result) for tool in client.calls("tool")]
    assert tools == [
        (1, "ok", REFUND_900, "paid"),
        (2, "unfinished", REFUND_900, None),
        (3, "ok", REFUND_900, "paid"),
        (4, "ok", REFUND_900, "paid"),
    ]


def test_tools_are_still_read_when_only_the_model_function_is_decorated(lab):
    provider, chosen = serve(lab), [("chat", "helper", "async"), ("messages", "create", "async")]
    talk, loop = for_each(chosen, LOOP)
    source = [talk, "Talk.ask = agent_hook.model(Talk.ask)", loop, "talk.run(talk.ask('down'))"]
    program, client = lab.debug(source, "tool refund", "error", env=provider.env)
    for _ in chosen:
        assert client.at("set args.amount 90", "finish") == "after tool refund"
        where = client.at("set result.paid 0", "continue")
    assert where == "error model ask"
    client.at("return null")
    assert shown(program) == [{"text": "All done here.", "paid": [90]}] * 2
    assert [results_in(body) for body in provider.requests[1::2]] == [['{"paid": 0}']] * 2
    assert [each.entry.name for each in client.calls("model", "tool")] == ["ask", "refund", "ask"] * 2 + ["ask"]


RENAMED = """
@agent_hook.tool
def pay_back(number, dollars):
    print("REAL refund")
    return {"paid": dollars}

@agent_hook.tool
def audit(what):
    return what

def carry_out(order, amount):
    audit("unrelated")
    return pay_back(order, amount)

refund = carry_out
"""


def test_a_tool_decorated_under_another_name_counts_once_and_is_held_and_replayed(lab):
    provider = serve(lab)
    talk, loop = for_each([("chat", "create", "sync"), ("messages", "stream", "async")], LOOP)
    program, client = lab.debug([talk, RENAMED, loop], "tool refund", "tool pay_back", env=provider.env)
    assert client.at("set args.amount 90", "continue") == "before tool pay_back"
    assert (client.data("print args.dollars"), client.data("print tool_calls")) == (90, 2)
    assert client.at("continue", "wait", "continue") == "before tool pay_back"
    client.do('return {"paid": 0}')
    results = [json.dumps({"text": "All done here.", "paid": [paid]}) for paid in (90, 0)]
    assert program.finish().splitlines() == ["REAL refund", *results]
    client.until(lambda: client.history.exited)
    assert [each.entry.name for each in client.calls("tool")] == ["refund", "audit"] * 2
    assert [each.entry.name for each in client.calls("function")] == ["pay_back"] * 2
    replayed = lab.verify([talk, RENAMED, loop], client, env=provider.env)
    assert replayed.stdout.splitlines() == results
    assert "the code around them runs: pay_back" in replayed.stderr and "not decorated" not in replayed.stderr


CROWD = """
import concurrent.futures, threading
everyone_was_asked = threading.Barrier(6)

def refund(order, amount):
    everyone_was_asked.wait()
    return {"paid": amount}

def converse(number):
    talk = Talk(APIS[number % len(APIS)])
    talk.run(talk.loop(str(number)))

with concurrent.futures.ThreadPoolExecutor(6) as pool:
    list(pool.map(converse, range(6)))
"""


def test_conversations_side_by_side_with_the_same_ids_keep_their_own_results(lab):
    def model(body):
        return says("Done.") if results_in(body) else calls(("refund", {"order": "1", "amount": body["model"]}, "c0"))

    _, client = lab.record([TALK, f"APIS = {APIS}", CROWD], env=serve(lab, model).env)
    paired = sorted((tool.args["amount"], tool.result["paid"]) for tool in client.calls("tool"))
    assert paired == [(str(number), str(number)) for number in range(6)]


REPLAYING = """
import json, pathlib
import agent_hook, openai
from openai.types.chat import ChatCompletion, ChatCompletionChunk

types = dict(cast_to=ChatCompletion, stream_cls=openai.Stream[ChatCompletionChunk])
client = openai.OpenAI()
for number, path in enumerate(sorted(pathlib.Path({folder!r}).glob("*.json"))):
    messages = json.loads(path.read_text())["traj"]
    with agent_hook.run(path.stem):
        for at, message in enumerate([*messages, {{"role": "assistant"}}]):
            if message["role"] == "assistant":
                body = {{"model": path.stem, "messages": messages[:at], "stream": number % 2 == 1}}
                # Not `create`, which spends most of this test's time checking the types of the messages.
                list(client.post("/chat/completions", body=body, stream=body["stream"], **types))
"""


@pytest.mark.skipif(not (SHARED_RUNS / "tau-airline").is_dir(), reason="the tau-airline runs are absent")
def test_real_conversations_pair_every_call_with_its_result(lab):
    folder = SHARED_RUNS / "tau-airline"
    conversations = {path.stem: json.loads(path.read_text())["traj"] for path in sorted(folder.glob("*.json"))}

    def model(body):
        (said,) = conversations[body["model"]][len(body["messages"]) :][:1] or [{"content": "Bye."}]
        wanted = [(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in said.get("tool_calls") or ()]
        return Scripted(said["content"], wanted)

    _, client = lab.record(REPLAYING.format(folder=str(folder)), env=serve(lab, model).env)
    expected, reused_ids = [], 0
    for name, messages in conversations.items():
        asked = [call for message in messages for call in message.get("tool_calls") or ()]
        told = [message["content"] for message in messages if message["role"] == "tool"]
        reused_ids += len(asked) - len({call["id"] for call in asked})
        for call, text in zip(asked, told, strict=True):
            result = json.loads(text) if text[:1] in ("{", "[") else text
            expected.append((name, call["function"]["name"], json.loads(call["function"]["arguments"]), result))
    assert reused_ids
    assert [(t.entry.run.name, t.entry.name, t.args, t.result) for t in client.calls("tool")] == expected
