import time

import pytest

from tests.harness import eventually
from tests.hook.adapters.dreadnode_programs import PRELUDE, DreadnodeLab, agent_source, needs_dreadnode

pytestmark = [needs_dreadnode, pytest.mark.timeout(600)]


@pytest.fixture
def lab(tmp_path, monkeypatch):
    with DreadnodeLab(tmp_path, monkeypatch) as lab:
        yield lab


EDITED = agent_source("edited")


def test_edits_reach_the_tools_and_the_model_and_are_replayed(lab):
    source = [PRELUDE, EDITED]
    program, client = lab.debug(source, "tool")
    holds = {hold.name: hold.id for hold in client.holds(2)}
    assert lab.done() == ["tools saw ['go'] at None"]
    client.do(f"select {holds['lookup']}", 'return "A is lost"', f"select {holds['refund']}")
    assert "args.amount: Input should be a valid integer" in client.refusal('set args.amount "many"')
    assert client.at("set args.amount 9", "finish") == "after tool refund"
    assert (
        client.at("set result.refunded 8", "say be brief", "delete all", "break error", "continue")
        == "error tool refund"
    )
    assert client.data("print args") == {"raw": "{oops"}
    assert client.at('set args {"amount": 1}', "delete all", "break tool lookup", "retry") == "before tool lookup"
    assert client.data('call lookup {"order": "Z"}') == {"result": "Z is late"}
    assert (
        client.at("delete all", "break state step if run.name == 'models'", "raise TimeoutError: slow")
        == "before step step"
    )
    seen = ["go", "", "A is lost", '{"refunded":8}', "be brief", "", '{"refunded":1}', ""]
    assert lab.done() == [
        "refund 9",
        f"tools saw {seen[:5]} at None",
        "refund 1",
        f"tools saw {seen[:7]} at None",
        "lookup Z",
        f"""tools saw {[*seen, '<error type="TimeoutError">slow</error>']} at None""",
    ]

    assert "only the loop's frame" in client.refusal("return 1")
    assert client.at('set state.messages[1].content "hurry"', "delete all", "step") == "before model models"
    assert "set args.messages" in client.refusal('set state.messages[1].content "x"')
    assert "role" in client.refusal('set args.messages[1].role "boss"')
    assert "temperature" in client.refusal("set args.params.temprature 0.5")
    assert client.at("set args.params.temperature 0.5", "say now", "finish") == "after model models"
    assert "content" in client.refusal("set result.contnet 5")
    assert (
        client.at("set result.tool_calls[0].function.arguments.amount 7", "break model", "continue")
        == "before model models"
    )
    forged = '{"tool_calls": [{"function": {"name": "lookup", "arguments": {"order": "F"}}}]}'
    assert client.at(f"return {forged}") == "before model models"
    assert client.at("delete all", "finish") == "after model models"
    assert client.at("say one more", "break state stalled", "continue") == "before step stalled"
    seen = ["hurry", "now", "", '{"refunded":7}', "", "F is late", "first", "one more"]
    assert lab.done() == [
        "models saw ['hurry', 'now'] at 0.5",
        "refund 7",
        "lookup F",
        f"models saw {seen[:6]} at None",
        f"models saw {seen} at None",
        f"models saw {['go', *seen[1:], 'second', 'again']} at None",
        "stalls saw ['go'] at None",
    ]

    assert client.at("say use a tool", "break tool", "continue") == "before tool lookup"
    assert "max_steps" in client.refusal("say too late")
    assert client.at("break state max_steps_reached", "continue") == "before step max_steps_reached"
    assert "no more requests" in client.refusal("say too late")
    client.do("continue")
    printed = program.finish()
    assert lab.done() == ["stalls saw ['go', 'hm', 'use a tool'] at None", "lookup C"]
    assert "agdbg:" not in program.stderr.replace("agdbg: held", "").replace("agdbg: listening", "")

    assert lab.verify(source, client).stdout == printed
    assert lab.done() == []


CLOCKS = agent_source("clocks")


def test_a_hold_spares_or_names_each_clock_and_abort_ends_the_run(lab):
    program, client = lab.debug([PRELUDE, CLOCKS], "model")
    held = time.monotonic()
    assert client.debugger.hold.warning is None
    eventually(lambda: time.monotonic() - held > 3)
    assert client.at("continue") == "before model patient"
    assert client.at("continue") == "before model timed"
    assert "elapsed_time" in client.debugger.hold.warning
    assert client.at("continue") == client.at("continue") == "before model parent"
    assert "timeout of the tool spawn_agent" in client.debugger.hold.warning
    assert client.at("delete all", "break tool lookup", "continue") == "before tool lookup"
    client.do("say unheard", "break tool refund", "continue")
    client.holds(2)
    lab.done()
    assert client.at("delete all", "break model", "abort") == "before model at_model"
    client.do("delete all", "abort")
    printed = program.finish()
    assert "patient finished None" in printed
    assert printed.endswith("at_tools aborted\nat_model aborted\n")
    assert lab.done() == ["left saw ['go'] at None"]
    assert "ends stopped (finished) before the model could see what you said" in program.stderr
    assert lab.open(client.source.file).outline()[-13:] == [
        "run at_tools aborted",
        "  step step aborted",
        "    model at_tools ok",
        "    tool refund aborted",
        "    tool lookup aborted",
        "  intervention abort",
        "run at_model aborted",
        "  step step aborted",
        "    model at_model aborted",
        "  intervention abort",
        "run left cancelled",
        "  step step cancelled",
        "    model left ok",
    ]


def test_an_edit_that_a_policy_hook_will_not_see_gets_a_warning(lab):
    source = """
        import asyncio
        from dreadnode.agents.events import ToolStart
        from dreadnode.core.hook import hook

        @hook(ToolStart)
        async def policy(event): ...

        for hooks in ([], [policy]):
            asyncio.run(make("judged", [("refund", '{"amount": 9}')], "done", hooks=hooks).run("go"))
    """
    _, client = lab.debug([PRELUDE, source], "tool refund")
    assert "warning" not in client.do("set args.amount 900")
    assert client.at("continue") == "before tool refund"
    assert "warning: the agent's hooks judged the model's arguments" in client.do("set args.amount 900")
