"""What a person or a test's script answered, given to the Agents SDK again."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.hook.adapters.test_openai_agents import program_text, pytestmark, reports
from tests.hook.adapters.test_openai_agents_approvals import TWO_AT_ONCE, next_two
from tests.hook.adapters.test_openai_agents_replay import DESK, SHOP, printed, without_side_effects

__all__ = ["pytestmark"]


def test_recorded_approvals_are_given_again(lab):
    source = [
        SHOP,
        TWO_AT_ONCE,
        "[attempt(mode, make()) for mode in ('run', 'streamed') for make in (closer, manager)]",
    ]
    program, client = lab.debug(source, "interrupt")
    holds = {}
    for _ in range(4):
        holds = next_two(client, holds)
        client.do(f"select {holds['B']}", 'send approve {"args": {"account": "Z"}}')
        client.do(f"select {holds['A']}", 'send reject {"reason": "too risky"}')
    seen = reports(program)
    assert {"closed Z", "too risky"} < set(seen[0]["history"])
    assert printed(lab.verify(source, client)) == [each | {"sent": []} for each in without_side_effects(seen)]


def test_approvals_that_went_to_the_program_go_to_it_again(lab):
    resuming = """
        async def reload(agent, state):
            return await agents.RunState.from_string(agent, state.to_string())

        for mode, agent in [(mode, make()) for mode in ("run", "streamed") for make in (closer, manager)]:
            state = asyncio.run(reload(agent, attempt(mode, agent).to_state()))
            first, second = state.get_interruptions()
            state.approve(first), state.reject(second)
            attempt(mode, agent, state)
    """
    program, client = lab.record([SHOP, TWO_AT_ONCE, resuming])
    seen = without_side_effects(reports(program))
    assert [each["pending"] for each in seen] == [["close", "close"], []] * 4
    assert printed(lab.verify([SHOP, TWO_AT_ONCE, resuming], client)) == [each | {"sent": []} for each in seen]


def test_wait_in_a_fork_passes_an_approval_that_the_program_answers(lab):
    resuming = """
        state = attempt("run", agent := closer()).to_state()
        input("parked")
        list(map(state.approve, state.get_interruptions()))
        attempt("run", agent, state)
    """
    source = [SHOP, TWO_AT_ONCE, resuming]
    _, original = lab.record([SHOP, TWO_AT_ONCE, resuming.replace("input", "print")])
    seq = original.calls("model")[-1].entry.seq
    program = lab.launch(source, "--replay", original.source.file, "--live-from", seq)
    client = lab.attach(program)
    client.holds(2)
    with ThreadPoolExecutor() as pool:
        arrival = pool.submit(client.at)
        client.do("holds")
        program.type()
        assert arrival.result().startswith("before model")


@pytest.mark.parametrize("mode", ["run", "streamed"])
def test_what_the_user_did_at_holds_is_done_again(lab, mode):
    source = f"""
        model = script([ask("refund", order="A")], [ask("refund", order="B")], "Done.")
        attempt("{mode}", Agent(name="Clerk", tools=[refund], model=model), context=(customer := Customer()))
        report(tier=customer.tier)
    """
    program, client = lab.debug([SHOP, source], "model", "tool", "model after if model_calls == 4")
    assert client.at("say Hurry.", 'return {"name": "refund", "arguments": {"order": "C"}}') == "before tool refund"
    client.at('set state.tier "gold"', "set args.amount 7", "continue")
    assert client.at("continue") == "before tool refund"
    client.at("raise ValueError: no")
    assert client.at("continue") == "before tool refund"
    client.at("return by hand")
    assert client.at("continue").startswith("after model")
    client.do('set result.output[0].content[0].text "Edited."', "continue")
    seen = reports(program)
    assert (seen[0]["final"], seen[1]["tier"]) == ("Edited.", "gold")
    replayed = printed(lab.verify([SHOP, source], client))
    assert replayed == [without_side_effects(seen)[0] | {"sent": []}, seen[1]]


def test_a_message_said_at_a_request_keeps_its_place_in_a_replay_and_the_model_is_left_as_it_was(lab):
    source = """
        for mode in ("run", "streamed"):
            model = script([ask("refund", order="A")], "Done.")
            attempt(mode, Agent(name="Clerk", tools=[refund], model=model))
            assert not {"get_response", "stream_response"} & vars(model).keys()
    """
    program, client = lab.debug([SHOP, source], "model if model_calls == 1")
    assert client.at("say Hurry.", "continue") == "before model ScriptedModel"
    client.do("say Hurry.", "continue")
    seen = reports(program)
    assert [each["history"] for each in seen] == [["hello", "Hurry.", "refund", "refunded 1", "Done."]] * 2
    assert printed(lab.verify([SHOP, source], client)) == [each | {"sent": []} for each in without_side_effects(seen)]


def test_a_script_answers_models_tools_and_approvals_and_uploads_no_trace(lab):
    source = program_text("scripted")
    *seen, dry, real = reports(lab.start([SHOP, DESK, source]))
    assert [(each["ran"], each["final"], each["states"]) for each in seen] == [([], "done", ["Triage", "Billing"])] * 3
    for history in (each["history"] for each in seen):
        assert "shut" in history and any(
            text.startswith("An error occurred while running the tool.") for text in history
        )
    assert (dry["ran"], dry["error"]) == ([], "the script has run dry: it has nothing for tool refund")
    assert "upload" in real["ran"]
