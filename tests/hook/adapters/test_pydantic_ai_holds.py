import importlib.util
import signal

import pytest

from tests.harness import eventually
from tests.hook.adapters.pydantic_ai_programs import (
    APPROVALS,
    BASE,
    ENTRIES,
    SHOP,
    SHOP_EVERY_WAY,
    agent_source,
    lines,
    needs_pydantic_ai,
)
from tests.provider import INPUT_TOKENS, OUTPUT_TOKENS, Provider, calls, fails, says

pytestmark = needs_pydantic_ai


def test_a_tool_is_held_and_edited_through_every_entry_point(lab):
    program, client = lab.debug([BASE, SHOP, SHOP_EVERY_WAY], "tool refund")
    assert "Pay money back." in client.do("tools")
    assert client.data('call refund {"amount": 1}') == {"result": "paid 1"}
    assert "args.amount" in client.refusal('call refund {"amount": "x"}')
    assert "less than or equal to 1000" in client.refusal("set args.amount 5000")
    assert "did you mean amount" in client.refusal("set args.amont 5")
    assert "only what is mutable" in client.refusal("set state.deps null")
    for _ in ENTRIES:
        assert client.at() == "before tool refund"
        client.do("set args.amount 9", 'set state.deps.tier "gold"', "say thanks")
        client.do('set state.messages[0].parts[0].content "hello"')
        assert client.at("finish") == "after tool refund"
        client.do('set result "paid less"', "continue")
    told = [line for entry in ENTRIES for line in ("refunded 9 gold", f"{entry} hello | paid less | thanks")]
    assert lines(program) == ["refunded 1 basic", *told]


def test_a_request_and_its_reply_are_edited_through_every_entry_point(lab):
    program, client = lab.debug([BASE, SHOP, SHOP_EVERY_WAY], "model")
    for entry in ENTRIES:
        assert client.at() == "before model small"
        assert client.at("finish") == "after model small"
        client.do("set result.parts[0].args.amount 7")
        assert client.at("continue") == "before model small"
        assert "set args.messages" in client.refusal('set state.messages[0].parts[0].content "lost"')
        client.do('set args.messages[0].parts[0].content "once"', "say thanks")
        assert client.at("finish") == "after model small"
        if entry in ("run_stream", "run_stream_sync"):
            assert "no more requests" in client.refusal("say lost")
        assert client.data("print result.parts[0].content") == "once | paid 7 | thanks"
        client.do('set result.parts[0].content "edited"')
        assert client.data("print state.messages[0].parts[0].content") == "hi"
        assert client.data("print state.messages[2].parts[1].content") == "thanks"
        client.do("continue")
    assert lines(program) == [line for entry in ENTRIES for line in ("refunded 7 basic", f"{entry} edited")]


HELD_BACK = agent_source("held_back")


def test_run_streams_chunks_are_held_back_for_an_edit_and_replay_as_edited(lab):
    program, client = lab.debug([BASE, HELD_BACK], "model after")
    assert client.at("retry") == "after model small"
    client.at("continue")
    assert client.at('return "three"') == "error model small"
    assert client.at("continue") == "after model small"
    assert "request_timeout" in client.refusal('set result.parts[0].content "lost"')
    client.at("continue")
    client.do("set result.parts[0].args.response 2", "continue")
    whole = "['one ', 'two']"
    assert lines(program) == [f"{whole} one two", "['three'] three", f"{whole} cut", f"{whole} one two", "2"]
    assert lab.verify([BASE, HELD_BACK], client).stdout == program.stdout


def test_a_stream_that_fails_after_its_last_chunk_fails_at_the_same_place_in_a_replay(lab):
    source = [BASE, agent_source("late_failures")]
    program, client = lab.debug(source, "model after")
    client.at("raise TimeoutError: held back")
    client.at("raise TimeoutError: delivered")
    client.do('return "edited"')
    assert lines(program) == ["[] held back", "['hi', 'read'] delivered", "['edited', 'read'] reader"]
    assert lab.verify(source, client).stdout == program.stdout


def test_return_raise_retry_and_abort(lab):
    source = """
    for entry in ("run", "run_stream"):
        for _ in range(6):
            try:
                print(drive(entry, shop, "hi", deps=Customer())[0])
            except BaseException as error:
                print(repr(error))
    """
    program, client = lab.debug([BASE, SHOP, source], "model if len(args.messages) == 1")
    for _ in range(2):
        client.at("wait", 'return "forged"')
        client.at('return {"parts": [{"part_kind": "tool-call", "tool_name": "refund", "args": {"amount": 2}}]}')
        client.at("raise TimeoutError: slow")
        client.do("break tool")
        assert client.at("continue") == "before tool refund"
        client.at("raise ModelRetry: not that much")
        client.at("continue", "wait", "finish")
        assert client.at("set args.amount 3", "retry") == "after tool refund"
        client.at('return "replaced"')
        client.at("continue")
        client.do(f"delete {client.source.status.breakpoints[-1].id}", "abort")
    once = [
        *("forged", "refunded 2 basic", "hi | paid 2", "TimeoutError('slow')", "hi | not that much"),
        *("refunded 900 basic", "refunded 3 basic", "hi | replaced", "Aborted()"),
    ]
    assert lines(program) == once * 2


def test_stepping_through_the_nodes_and_editing_them(lab):
    program, client = lab.debug([BASE, SHOP, 'print(shop.run_sync("hi", deps=Customer()).output)'])
    assert client.at() == "before step UserPromptNode"
    assert "shop.run_sync" in client.debugger.hold.source_line
    assert "only chooses the next node" in client.refusal("return 1")
    assert "RunContext" in client.refusal('call refund {"amount": 1}')
    assert client.at('set args.user_prompt "hello"', "next") == "before step ModelRequestNode"
    assert client.at("step") == "before model small"
    assert client.at("step") == "before step CallToolsNode"
    assert client.at("set args.model_response.parts[0].args.amount 4", "finish") == "after step CallToolsNode"
    assert "already changed the history" in client.refusal("retry")
    assert "already run" in client.refusal("set args.model_response.parts[0].args.amount 5")
    assert client.at("break state CallToolsNode after", "continue") == "after step CallToolsNode"
    assert client.data("print result") == "hello | paid 4"
    assert client.at('set result "the last word"', "step") == "before step End"
    client.do("continue")
    assert lines(program) == ["refunded 4 basic", "the last word"]


@pytest.mark.skipif(not importlib.util.find_spec("openai"), reason="openai is not installed")
def test_a_real_provider_gets_the_edits_and_each_call_counts_once(lab):
    provider = lab.enter_context(Provider([fails(400), calls(("refund", {"amount": 900})), says("All done.")] * 2))
    source = agent_source("real_provider")
    program, client = lab.debug([BASE, source], "model if len(args.messages) == 1", "error", env=provider.env)
    for _ in range(2):
        assert client.at() == "before model gpt-4o"
        assert "args.instructions" in client.refusal('set args.messages[0].instructions "lost"')
        assert "not added or renamed" in client.refusal('set args.tools[0].name "lost"')
        client.do('set args.instructions "Be kind."', "set args.settings.temperature 0.5")
        client.do('set args.tools [{"name": "refund", "description": "Pay.", "parameters_json_schema": {}}]')
        assert client.at("continue") == "error model gpt-4o"
        assert client.at("break model after if model_calls < 3", "retry") == "after model gpt-4o"
        client.do("set result.parts[0].args.amount 6", f"delete {client.source.status.breakpoints[-1].id}", "continue")
    assert lines(program) == ["refunded 6", "All done."] * 2
    for edited, following in (provider.requests[1:3], provider.requests[4:6]):
        assert (edited["messages"][0]["content"], edited["temperature"]) == ("Be kind.", 0.5)
        assert [tool["function"]["description"] for tool in edited["tools"]] == ["Pay."]
        assert following["messages"][0]["content"] == "Be brief."
    assert [bool(request.get("stream")) for request in provider.requests] == [False] * 3 + [True] * 3
    client.until(lambda: client.history.exited)
    assert (len(client.calls("model")), len(client.calls("tool"))) == (6, 2)
    assert [run.entry.tokens for run in client.history.runs] == [2 * (INPUT_TOKENS + OUTPUT_TOKENS)] * 2


def test_delegation_nests_and_timeouts_are_spared_or_warned_of(lab):
    source = agent_source("timeouts")
    program, client = lab.debug([BASE, source], "model if len(args.messages) == 1", "tool quick")
    for count, place in enumerate(("before model small", "before tool quick"), 1):
        assert client.at() == place
        assert client.debugger.hold.warning is None
        program.type()
        eventually(lambda count=count: program.stdout.count("longer") == count)
        client.do("continue")
    client.at()
    assert "timeout of the tool consult" in client.debugger.hold.warning
    client.at("continue")
    assert "run's timeout" in client.debugger.hold.warning
    client.do("continue")
    assert lines(program)[2:] == ["hi | in time | help", "done"]
    boss, clerk, _ = client.history.runs
    assert (clerk.entry.parent.name, clerk.entry.parent.run) == ("consult", boss)
    assert boss.state_trail.visits("run:clerk", client.history.last_seq) == 1


def test_ctrl_c_ends_a_hold_under_run_sync(lab):
    source = """
    try:
        shop.run_sync("hi", deps=Customer())
    except KeyboardInterrupt:
        input("interrupted")
    """
    program, client = lab.debug([BASE, SHOP, source], "tool")
    program.process.send_signal(signal.SIGINT)
    client.holds(0)
    client.until(lambda: client.history.runs[0].entry.status == "cancelled")
    program.type()
    assert lines(program) == ["interrupted"]


def test_a_failing_stream_is_held_once_and_replaced_only_before_its_first_chunk(lab):
    source = agent_source("failing_stream")
    program, client = lab.debug([BASE, source], "error")
    for _ in range(2):
        assert client.at() == "error model small"
        assert client.at('return "instead"') == "error model small"
        assert "already has the chunks" in client.refusal('return "lost"')
        client.do("continue")
    assert lines(program) == ["instead", "cut"] * 2


def test_typed_values_keep_their_types_and_parallel_holds_abort_together(lab):
    source = agent_source("typed_values")
    program, client = lab.debug([BASE, APPROVALS, source], "tool double")
    assert "args.order.count" in client.refusal('set args.order.count "x"')
    client.at("set args.order.count 2", "finish")
    client.at("break state CallToolsNode after if model_calls == 2", 'return {"count": 4}')
    client.do("set result.count 8", "break tool look", "break tool close", "continue")
    client.holds(2)
    client.do("delete 3", "delete 4", "break interrupt", "abort")
    client.until(lambda: [hold.kind for hold in client.source.status.holds] == ["idle", "idle"])
    client.do("abort")
    assert lines(program) == [
        *("Order(count=2)", "Order(count=8) {'count': 0} Order(count=4)"),
        *("aborted", "looked", "aborted"),
    ]


@pytest.mark.skipif(not importlib.util.find_spec("openai"), reason="openai is not installed")
def test_a_structured_stream_that_is_opened_early_is_held_back_too(lab):
    provider = lab.enter_context(Provider([calls(("final_result", {"response": 1}))]))
    source = 'print(drive("run_stream", Agent("openai-chat:m", output_type=int), "hi")[0])'
    program, client = lab.debug([BASE, source], "model after", env=provider.env)
    client.do("set result.parts[0].args.response 7", "continue")
    assert lines(program) == ["7"]


def test_a_replay_names_an_output_that_a_validator_now_changes(lab):
    source = "agent = Agent(scripted())\nagent.output_validator(lambda text: text.lower())\nagent.run_sync('Hi')"
    _, client = lab.record([BASE, source])
    assert "returned something else" in lab.verify([BASE, source.replace("lower", "upper")], client, code=1).stderr
