"""Holds and edits at the model calls of the bare clients."""

import json

from tests.hook.adapters.test_clients import (
    APIS,
    STREAMED,
    TALK,
    WHOLE,
    for_each,
    messages_of,
    needs_clients,
    serve,
    shown,
    ways,
)
from tests.provider import INPUT_TOKENS, OUTPUT_TOKENS, fails, says

pytestmark = needs_clients

ARGUMENTS = r'"{\"order\": \"1\", \"amount\": 5}"'
FUNCTION = {"name": "refund", "arguments": json.loads(ARGUMENTS)}
TOOL_USE = {"content": [{"type": "tool_use", "name": "refund", "input": {"order": "1", "amount": 5}}]}
ASKING = {
    "chat": {"choices": [{"message": {"tool_calls": [{"function": FUNCTION}]}}]},
    "responses": {"output": [{"type": "function_call", **FUNCTION}]},
    "messages": TOOL_USE,
    "beta": TOOL_USE,
}


def test_return_skips_the_request_in_every_style(lab):
    provider = serve(lab)
    program, client = lab.debug(for_each(ways(), "show(talk.run(talk.loop()))"), "model", env=provider.env)
    assert "breaks the constraint" in client.refusal("return null")
    for api, _, _ in ways():
        assert client.at(f"return {json.dumps(ASKING[api])}") == "before model small"
        client.at("return Made up.")
    assert shown(program) == [{"text": "Made up.", "paid": [5]}] * len(ways())
    assert provider.requests == []
    assert [tool.result for tool in client.calls("tool")] == [{"paid": 5}] * len(ways())


def test_the_request_and_the_reply_can_be_edited_and_the_programs_messages_stay(lab):
    provider, chosen = serve(lab), ways(WHOLE)
    source = for_each(chosen, "show([talk.run(talk.ask()), talk.messages, talk.seen])")
    program, client = lab.debug(source, "model", env=provider.env)
    assert "what kind of object" in client.refusal("set args.stream true")
    assert "`set args`" in client.refusal("set state.messages[0].content Hi")
    for api, _, _ in chosen:
        key = "input" if api == "responses" else "messages"
        assert client.at(f"set args.{key}[0].content Be kind.", "finish") == "after model small"
        text, arguments = {
            "chat": ("choices[0].message.content", f"choices[0].message.tool_calls[0].function.arguments {ARGUMENTS}"),
            "responses": ("output[0].content[0].text", f"output[1].arguments {ARGUMENTS}"),
        }.get(api, ("content[0].text", 'content[1].input {"order": "1", "amount": 5}'))
        client.at(f"set result.{text} Edited.", f"set result.{arguments}", "continue")
    for (_, style, _), (reply, messages, seen) in zip(chosen, shown(program), strict=True):
        assert reply == ["Edited.", [["c1", "refund", '{"order": "1", "amount": 5}']]]
        assert messages == [{"role": "user", "content": "Refund order 8812."}]
        assert all(request_id == "req_1" and "Edited." in str(body) for _, request_id, body in seen)
        assert seen[-1][0].startswith("Parsed") == (style == "parse")
    assert {messages_of(body)[0]["content"] for body in provider.requests} == {"Be kind."}
    assert {tool.args["amount"] for tool in client.calls("tool")} == {5}


CATCHING = """
for way in {ways}:
    talk = Talk(*way)
    try:
        show(talk.run(talk.ask("down"))[0])
    except Exception as error:
        show(type(error).__name__)
"""


def test_an_error_can_be_retried_replaced_or_passed_on(lab):
    chosen = [way for way in ways(("raw", "helper"), ("chat", "beta")) for _ in range(4)]
    program, client = lab.debug([TALK, CATCHING.format(ways=chosen)], "error", env=serve(lab).env)
    for _ in chosen[::4]:
        assert client.at("set args.model small", "retry") == "error model down"
        client.at("return Made up.")
        client.at("raise TimeoutError: slow")
        client.at("continue")
    assert shown(program) == ["One moment.", "Made up.", "TimeoutError", "InternalServerError"] * (len(chosen) // 4)


def test_a_stream_holds_at_its_end_and_refuses_what_is_too_late(lab):
    chosen = ways(STREAMED, APIS[:3])
    body = "with contextlib.suppress(TimeoutError): show(talk.run(talk.ask('large'))[0])"
    provider = serve(lab, says("Hello there."))
    program, client = lab.debug(for_each(chosen, body), "model after", env=provider.env)
    for _ in chosen:
        assert client.calls("model")[-1].streamed()[0] == "Hello there."
        assert "Hello there." in client.do("print result")
        for line in ("set result Bye.", "return Bye.", "retry"):
            assert "already has the chunks" in client.refusal(line)
        client.at("raise TimeoutError")
    assert shown(program) == []


STRUCTURED = """
import openai, pydantic

class Verdict(pydantic.BaseModel):
    score: int

reply = openai.OpenAI().chat.completions.parse(
    model="small", messages=[{"role": "user", "content": "Rate it."}], response_format=Verdict
)
print(repr(reply.choices[0].message.parsed))
"""


def test_a_reply_that_parse_rejects_is_an_error_and_the_clients_own_retries_are_attempts_of_one_call(lab):
    provider = serve(lab, fails(500), says("not JSON"), says('{"score": 1}'), says('{"score": 2}'))
    program, client = lab.debug(STRUCTURED, "model after", env=provider.env)
    assert (client.data("print error.type"), client.at("continue")) == ("InternalServerError", "error model small")
    assert "ValidationError" in client.do("print error.type")
    assert client.at("retry") == "after model small"
    assert client.at("retry") == "after model small"
    assert client.data("print result.choices[0].message.content") == '{"score": 2}'
    assert client.at(r'set result "{\"score\": 3}"', "continue") == "the end"
    assert program.finish() == "Verdict(score=3)\n"
    attempts = [each.entry for each in client.calls("model")]
    assert [each.tokens for each in attempts] == [None, *[INPUT_TOKENS + OUTPUT_TOKENS] * 3]
    assert [each.retry_of for each in attempts] == [None, *attempts[:-1]]


SIDE_BY_SIDE = """
async def both():
    held, free = Talk("chat", "stream", "async"), Talk("messages", "create", "async")
    task = asyncio.create_task(held.loop("held"))
    await asyncio.to_thread(input)
    show(await free.ask())
    await asyncio.to_thread(input)
    task.cancel()
    show([type(each).__name__ for each in await asyncio.gather(task, return_exceptions=True)])

LOOP.run_until_complete(both())
"""


def test_a_hold_in_async_code_leaves_the_loop_free_and_can_be_cancelled(lab):
    program, client = lab.debug([TALK, SIDE_BY_SIDE], "model held after", env=serve(lab).env)
    program.type()
    program.printed("One moment.")
    program.type()
    assert shown(program)[-1] == ["CancelledError"]
    client.until(lambda: client.history.exited)
    assert client.calls("model")[0].entry.status == "cancelled"


TWINS = """
async def both():
    await asyncio.gather(*(Talk("chat", "create", "async").ask(name) for name in ("one", "two")))

LOOP.run_until_complete(both())
"""


def test_an_edit_of_one_request_stays_out_of_another_with_the_same_messages(lab):
    provider = serve(lab)
    program, client = lab.debug([TALK, TWINS], "model", env=provider.env)
    first, second = client.holds(2)
    client.do(f"select {first.id}", "set args.messages[0].content Edited.")
    client.do(f"select {second.id}", "set args.temperature 0", "continue all")
    program.finish()
    sent = {body["model"]: messages_of(body)[0]["content"] for body in provider.requests}
    assert sent == {first.name: "Edited.", second.name: "Refund order 8812."}
