"""Each run is recorded against a loopback provider, which is stopped before the replay."""

import importlib.util

import pytest

from tests.hook.adapters import langgraph_replay_programs as programs
from tests.hook.adapters.langgraph_programs import BASICS, finished, needs_langgraph, piece
from tests.hook.adapters.langgraph_replay_programs import APPROVALS, SHOP, obey
from tests.provider import Provider

pytestmark = [
    needs_langgraph,
    pytest.mark.skipif(not importlib.util.find_spec("langchain_openai"), reason="langchain-openai is not installed"),
]
REWORDED = SHOP.replace("Be brief.", "Be very brief.")


def without_side_effects(printed):
    return [line for line in printed.splitlines() if not line.startswith("REAL")]


def record(lab, body):
    with Provider([obey]) as provider:
        program, client = lab.record(["import agent_hook", BASICS, SHOP, body], env=provider.env)
    return program, client, provider.env


def replays_alike(lab, body, program, client, env):
    replayed = lab.verify([BASICS, SHOP, body], client, env=env)
    assert "REAL" in program.stdout and "The program goes on" not in replayed.stderr
    assert replayed.stdout.splitlines() == without_side_effects(program.stdout)


@pytest.mark.parametrize("name", ["EVERY_WAY", "SHAPES", "APPROVALS", "ASKED_TWICE"])
def test_unchanged_code_replays_alike_with_no_request_and_no_side_effect(lab, name):
    body = getattr(programs, name)
    replays_alike(lab, body, *record(lab, body))


def test_errors_come_back_as_they_were_and_bad_structured_output_is_a_finding(lab):
    program, client, env = record(lab, programs.ERRORS)
    replays_alike(lab, programs.ERRORS, program, client, env)

    rejected = [call for call in client.calls("model") if call.error and call.error.type == "ValidationError"]
    assert [call.result["choices"][0]["message"]["content"] for call in rejected] == ['{"n": "a"}', "hello"]
    assert [call.last.usage.input_tokens for call in rejected] == [11, 11]
    assert rejected[0].args["response_format"]["json_schema"]["schema"]["required"] == ["n"]
    assert lab.agdbg("check", client.source.file, code=1).stdout.count("parse-error") == 2

    reads_on = programs.ERRORS.replace("        break\n", "        out('read', chunk.text)\n")
    done = lab.verify([BASICS, SHOP, reads_on], client, code=1, env=env)
    assert "it has only 2 chunks of gpt-test" in done.stderr and done.stdout.count("read ") == 1


def test_a_changed_state_is_a_divergence(lab):
    body = "chain(Log, ('count', lambda _: {'amount': 1}), ('end', lambda _: {})).invoke({})"
    _, client, env = record(lab, body)
    assert "state.amount" in lab.verify([BASICS, SHOP, body.replace("1", "2")], client, code=1, env=env).stderr


COMMANDING = """
@tool
def note(runtime: ToolRuntime) -> Command:
    "Notes."
    out("REAL note")
    return Command(update={"messages": [ToolMessage("noted", tool_call_id=runtime.tool_call_id)]})
out([each.text for each in shop(note).invoke(ask('pay {"amount": 5} | note {}'))["messages"][2:]])
"""


def test_a_live_model_gets_recorded_tools_under_its_own_call_ids(lab):
    _, client, _ = record(lab, COMMANDING)
    provider = lab.enter_context(Provider([obey]))
    program = lab.launch(
        [BASICS, REWORDED, COMMANDING], "--replay", client.source.file, "--live-model", env=provider.env
    )
    assert finished(program) == ['["{\\"paid\\": 5}", "noted", "I heard: noted"]']
    system, _, asking, *results = provider.requests[1]["messages"]
    assert system["content"] == "Be very brief."
    assert [each["tool_call_id"] for each in results] == [each["id"] for each in asking["tool_calls"]]


def test_answers_given_in_the_debugger_are_given_again(lab):
    with Provider([obey]) as provider:
        program, client = lab.debug([BASICS, SHOP, APPROVALS], "interrupt", env=provider.env)
        for answer in ('approve {"args": {"amount": 5}}', 'resume "yes"', 'resume "fine"', "resume"):
            client.do(f"send {answer}", "wait")
        assert "REAL pay 5" in finished(program) and "the program was asked" not in program.stdout
    replays_alike(lab, APPROVALS, program, client, provider.env)


EDITED = piece("shop_edited")


def test_edits_are_made_again(lab):
    with Provider([obey]) as provider:
        breaks = "model", "tool pay after", "state second after"
        program, client = lab.debug([BASICS, SHOP, EDITED], *breaks, env=provider.env)
        client.do('set state.messages[1] {"role": "user", "content": "added"}', "say before")
        assert client.at("continue") == "after tool pay"
        client.do("set result.paid 4", "set state.tier gold", 'set state.messages[0].content "ho"', "say after")
        assert client.at("continue") == "after step second"
        client.do(
            'set result.messages [["user", "by hand"]]',
            "continue",
            "wait",
            "continue",
            "wait",
            'return "made up"',
            "wait",
        )
        assert finished(program)[-1] == (
            'gold ["ho", "added", "before", "I heard: before", "by hand", "after", "I heard: after", "made up"]'
        )
    replays_alike(lab, EDITED, program, client, provider.env)


SECRET = """
@tool
def log_in() -> dict:
    "Logs in."
    return {"password": "hunter2-hunter2"}
request = {"type": "tool_call", "id": "1", "name": "log_in", "args": {}}
log_in.invoke(request)
out("went on")
"""


def test_a_redacted_result_is_neither_kept_for_the_replay_nor_fed_to_the_program(lab):
    _, client, env = record(lab, SECRET)
    assert "hunter2" not in client.source.file.read_text()
    done = lab.verify([BASICS, SHOP, SECRET], client, code=1, env=env)
    assert "result.password was redacted" in done.stderr and done.stdout == ""


def test_a_script_answers_models_tools_and_approvals(lab):
    provider = lab.enter_context(Provider([obey]))
    assert finished(lab.start([BASICS, SHOP, programs.SCRIPTED], env=provider.env)) == [
        '["{\\"paid\\": 1}", "Paid."]',
        '["streamed"]',
        "TimeoutError('slow')",
        '["model", "HumanInTheLoopMiddleware.after_model", "tools", "model", "HumanInTheLoopMiddleware.after_model"]'
        ' ["pay", {"amount": 1}]',
        "the script has run dry: it has nothing for tool pay",
    ]
    assert provider.requests == []


def test_a_fork_after_a_tools_interrupt_resumes_it_for_real(lab):
    _, original, _ = record(lab, APPROVALS)
    seq = [call.entry.seq for call in original.calls("tool") if call.entry.name == "confirm"][1]
    provider = lab.enter_context(Provider([obey]))
    options = "--replay", original.source.file, "--live-from", seq
    program = lab.launch([BASICS, SHOP, APPROVALS], *options, env=provider.env)
    client = lab.attach(program)
    # Not `wait` alone, which also ends at the interrupts that the program answers on the way.
    client.until(lambda: any(hold.kind == "hold" for hold in client.source.status.holds))
    client.do("wait", "continue")
    printed = finished(program)
    assert printed[2:5] == [
        "the program was asked ['sure']",
        "REAL confirm",
        '["confirm {\\"what\\": \\"sure\\"}", "", "sure: by the program", "I heard: sure: by the program"]',
    ]


STRUCTURED = piece("shop_structured")


def test_an_agents_reply_is_checked_against_its_schema_and_cached_tokens_are_counted(lab):
    _, client, _ = record(lab, STRUCTURED)
    found = lab.agdbg("check", client.source.file, code=1).stdout
    assert "misses its schema" in found and "is not JSON: " in found
    usage = client.calls("model")[-1].last.usage
    assert (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens) == (9, 5, 3)


def test_a_made_up_structured_reply_is_parsed_or_refused(lab):
    body = """
        class Out(pydantic.BaseModel):
            n: int
        out(repr(model.with_structured_output(Out).invoke("count")))
        """
    with Provider([obey]) as provider:
        program = lab.launch([BASICS, SHOP, body], "--break", "model", env=provider.env)
        client = lab.attach(program)
        client.at()
        assert "Out" in client.refusal('return {"n": "many"}')
        client.do('return {"n": 6}')
        assert program.finish() == "Out(n=6)\n" and not provider.requests


def test_a_live_tools_own_agent_is_answered_and_compared(lab):
    body = """
        @tool
        def delegate() -> str:
            "Asks another agent."
            inner = create_agent(model, [pay], system_prompt="Inner.")
            return inner.invoke(ask('pay {"amount": 2}'))["messages"][2].text
        out(shop(delegate).invoke(ask("delegate {}"))["messages"][-1].text)
        """
    _, client, env = record(lab, body)
    assert lab.verify([BASICS, SHOP, body], client, "--live", "delegate", env=env).stdout == 'I heard: {"paid": 2}\n'
    changed = [BASICS, SHOP, body.replace("Inner.", "Changed.")]
    assert "Changed." in lab.verify(changed, client, "--live", "delegate", code=1, env=env).stderr


IN_PLACE = """
from langchain_core.messages import AIMessage
class Cart(MessagesState):
    items: list
@tool
def put(item: str, runtime: ToolRuntime) -> str:
    "Puts an item into the cart."
    out("REAL put")
    runtime.state["items"].append(item)
    return "ok"
wish = {"messages": [AIMessage("", tool_calls=[{"name": "put", "args": {"item": "lamp"}, "id": "1"}])], "items": []}
graph = chain(Cart, ("tools", ToolNode([put])), ("count", lambda _: {"items": ["a"]}), ("end", lambda _: {"items": []}))
asyncio.run(graph.ainvoke(wish))
"""


def test_an_async_graph_has_its_state_compared_at_each_node_with_what_a_tool_changed_in_place(lab):
    _, client, env = record(lab, IN_PLACE)
    assert "not compared" not in lab.verify([BASICS, SHOP, IN_PLACE], client, env=env).stderr
    changed = lab.verify([BASICS, SHOP, IN_PLACE.replace('["a"]', '["b"]')], client, code=1, env=env)
    assert "the state differs before step end" in changed.stderr
