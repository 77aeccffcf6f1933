"""Holds and edits in the Agents SDK. Each program repeats its scene under `run`, `run_sync` and `run_streamed`."""

import os
import signal

from tests.hook.adapters.test_openai_agents import MODES, SHOP, calls_of, program_text, pytestmark, reports
from tests.provider import Provider, calls, says

__all__ = ["pytestmark"]


def test_a_tool_is_edited_skipped_failed_and_retried(lab):
    source = """
        async def never(context, arguments, call_id):
            return False

        # With a rule for approval, the SDK has parsed the arguments before the hold.
        ruled = dataclasses.replace(refund, needs_approval=never)
        for mode in MODES:
            asked = [[ask("refund", order=order, amount=900)] for order in "ABCDE"]
            attempt(mode, Agent(name="Billing", tools=[ruled], model=script(*asked, "Done.")), context=Customer())
            attempt(mode, Agent(name="Billing", tools=[refund], model=script([ask("refund", "{oops")], "Done.")))
    """
    program, client = lab.debug([SHOP, source], "tool refund", "error")
    assert "Pays money back." in client.do("tools")
    assert "refunded 1" in client.do('call refund {"order": "by hand"}')
    assert "over the limit" in client.refusal('call refund {"order": "by hand", "amount": 501}')
    for _ in MODES:
        assert client.at() == "before tool refund"
        assert "integer" in client.refusal('set args.amount "lots"')
        assert "amount" in client.refusal("set args.amonut 9")
        assert client.at("set args.amount 9", 'set state.tier "gold"', "finish") == "after tool refund"
        assert client.at('set result "paid"', "continue") == "before tool refund"
        assert client.at('return "skipped"') == "before tool refund"
        assert client.at("raise TimeoutError: bank is down") == "before tool refund"
        assert client.at("continue") == "error tool refund"
        assert "over the limit" in client.do("print error")
        assert client.at("set args.amount 5", "retry") == "before tool refund"
        assert client.at("continue") == "error tool refund"
        assert client.at('return "forgiven"') == "before tool refund"
        client.do('set args {"order": "F"}', "continue")
    everything = reports(program)
    assert [each["ran"] for each in everything[1::2]] == [[["refund", "F", 1, None]]] * 3
    for seen in everything[0::2]:
        made = [each[1:] for each in seen["ran"] if each[1] != "by hand"]
        assert made == [["A", 9, "gold"], ["D", 900, "gold"], ["D", 5, "gold"], ["E", 900, "gold"]]
        paid, skipped, failed, *rest = seen["sent"][-1][2::2]
        assert (paid, skipped, rest) == ("paid", "skipped", ["refunded 5", "forgiven"])
        assert failed.startswith("An error occurred while running the tool")


def test_a_request_and_a_reply_are_edited_and_made_up(lab):
    source = """
        for mode in MODES:
            model = script([ask("refund", order="A", amount=900)], ConnectionError("down"), "Too much.")
            attempt(mode, Agent(name="Billing", instructions="Be kind.", tools=[refund], model=model))
            first = model.calls[0]
            report(request=[first.system_instructions, first.model_settings.temperature])
            attempt(mode, Agent(name="Billing", model=script()))
            attempt(mode, Agent(name="Billing", model=script()))
            attempt(mode, Agent(name="Billing", output_type=Customer, model=script()))
    """
    program, client = lab.debug([SHOP, source], "model", "error ConnectionError")
    for mode in MODES:
        assert client.at() == "before model ScriptedModel"
        assert "no context" in client.refusal('set state.messages[0].content "x"')
        assert "cannot change" in client.refusal("set args.tools []")
        client.do(
            'set args.messages[0].content "edited"', 'set args.instructions "Be curt."', "set args.temperature 0.1"
        )
        assert client.at("finish") == "after model ScriptedModel"
        if mode == "streamed":
            assert "already has the first chunks" in client.debugger.hold.warning
            assert "already has the chunks" in client.refusal("retry")
        client.do(r'set result.output[0].arguments "{\"order\": \"A\", \"amount\": 9}"')
        assert client.at("continue") == "before model ScriptedModel"
        assert "name" in client.refusal('return {"name": 7, "arguments": {}}')
        assert client.at('return {"name": "refund", "arguments": {"order": "B"}}') == "before model ScriptedModel"
        assert client.at("continue") == "error model ScriptedModel"
        client.do("break model after")
        assert client.at("retry") == "after model ScriptedModel"
        client.do(f"delete {client.debugger.source.status.breakpoints[-1].id}")
        assert client.at('set result "All done."', "continue") == "before model ScriptedModel"
        assert client.at("return Made up.") == "before model ScriptedModel"
        assert client.at("raise KeyError: injected") == "before model ScriptedModel"
        client.do('return {"response": {"tier": "gold"}}')
    seen = reports(program)
    for edited, request, made_up, raised, structured in zip(*(seen[start::5] for start in range(5)), strict=True):
        assert edited["ran"] == [["refund", "A", 9, None], ["refund", "B", 1, None]]
        assert edited["final"] == edited["history"][-1] == "All done."
        assert [sent[0] for sent in edited["sent"]] == ["edited", "hello", "hello"]
        assert request["request"] == ["Be curt.", 0.1]
        assert (made_up["final"], made_up["sent"]) == ("Made up.", [])
        assert raised["error"] == "KeyError: 'injected'"
        assert structured["final"] == "Customer(tier='gold')"
    assert seen[-3]["text"] == "Made up."


def test_an_agent_is_held_stepped_through_and_aborted(lab):
    source = program_text("handoff")
    program, client = lab.debug([SHOP, source], "state Triage")
    for _ in MODES:
        assert client.at() == "before step Triage"
        assert client.debugger.hold.where.startswith(str(lab.folder))
        assert "cannot skip an agent" in client.refusal('return "x"')
        assert client.at("finish") == "after step Triage"
        assert "handoff is made" in client.refusal('set result.handoff "Other"')
        assert client.at("step") == "before step Billing"
        assert client.at('set state.tier "gold"', "step") == "before model ScriptedModel"
        assert client.at("step") == "before tool refund"
        assert client.at("next") == "before model ScriptedModel"
        assert client.at("finish") == "after model ScriptedModel"
        assert client.at("finish") == "after step Billing"
        assert "cannot run an agent's turns again" in client.refusal("retry")
        assert client.at('set result "Edited."', "continue") == "before step Triage"
        assert [client.at("step"), client.at("step")] == ["before model ScriptedModel", "before tool refund"]
        client.do("abort")
    seen = reports(program)
    assert [each["final"] for each in seen[0::3]] == ["Edited."] * 3
    assert [each["instructions"] for each in seen[1::3]] == ["Serve a gold customer."] * 3
    assert [(each["error"].split(":")[0], each["ran"]) for each in seen[2::3]] == [("Aborted", [])] * 3
    assert client.at() == "the end"
    assert calls_of(client).count("run Triage aborted") == 3


def test_what_the_user_says_reaches_the_model_and_stays_in_the_history(lab):
    source = """
        for mode in MODES:
            model = script([ask("close", account="A")], "First answer.", "Second answer.")
            agent, session = Agent(name="Closer", tools=[close], model=model), agents.SQLiteSession("chat")
            state = go(mode, agent, session=session).to_state()
            state.approve(state.get_interruptions()[0])
            attempt(mode, agent, state, session=session)
            report(saved=gist(asyncio.run(session.get_items())))
    """
    program, client = lab.debug([SHOP, source], "model", "tool")
    for _ in MODES:
        client.until(lambda: client.debugger.hold and client.debugger.hold.subject == "model")
        client.do(f"select {client.debugger.hold.id}", "say one", "continue")
        client.until(lambda: client.debugger.hold and client.debugger.hold.subject == "tool")
        assert client.at(f"select {client.debugger.hold.id}", "say two", "continue") == "before model ScriptedModel"
        assert client.at("finish") == "after model ScriptedModel"
        assert client.at("say three", "continue") == "before model ScriptedModel"
        client.do("continue")
    seen = reports(program)
    whole = ["hello", "one", "close", "closed A", "two", "First answer.", "three", "Second answer."]
    for run, session in zip(seen[0::2], seen[1::2], strict=True):
        assert run["sent"] == [whole[:2], whole[:5], whole[:7]]
        assert (run["final"], run["history"], session["saved"]) == ("Second answer.", whole, whole)


def test_edits_reach_a_real_client_and_a_conversation_that_the_server_keeps(lab):
    provider = lab.enter_context(Provider([calls(("refund", {"order": "A", "amount": 1})), says("Done.")]))
    source = """
        agent = Agent(name="Billing", model="small-1", tools=[refund])
        attempt("streamed", agent, auto_previous_response_id=True)
    """
    program, client = lab.debug([SHOP, source], "model", env=provider.env)
    assert client.at("say hurry", "set args.max_tokens 50", "continue") == "before model small-1"
    assert "the server keeps this conversation" in client.debugger.hold.warning
    client.do("continue")
    assert reports(program)[0]["text"] == "Done."
    first, second = provider.requests
    assert ([item["content"] for item in first["input"]], first["max_output_tokens"]) == (["hello", "hurry"], 50)
    assert [item.get("output") for item in second["input"]] == ["refunded 1"]
    assert "max_output_tokens" not in second


def test_a_hold_trips_no_timeout_and_blocks_no_other_task(lab):
    source = program_text("timeouts")
    program, client = lab.debug([SHOP, source], "model if model_calls == 1 and run.name == 'Outer'")
    stops = ("before model ScriptedModel", "after model ScriptedModel", "before tool quick", "after tool quick")
    for stop, move in zip(stops, ("finish", "step", "finish", "continue"), strict=True):
        assert client.at() == stop
        program.printed(f"tick {program.stderr.count('tick') + 11};")
        client.do(*["break state Inner"] * (move == "continue"), move)
    assert client.at() == "before step Inner"
    assert "600 s timeout of the tool delegate" in client.debugger.hold.warning
    client.do("continue")
    assert reports(program)[0]["history"] == ["hello", "quick", "in time", "delegate", "Hi.", "Done."]


def test_tools_of_an_mcp_server_and_agents_used_as_tools_are_held_and_called_by_hand(lab):
    source = program_text("library")
    program, client = lab.debug([SHOP, source], "tool", "error")
    assert "Lends a book." in client.do("tools")
    assert "tool:lend" in client.history.runs[0].state_trail.nodes
    assert "By hand." in client.do('call consult {"input": "aside"}')
    assert client.at('set args.title "B"', "continue") == "error tool lend"
    assert client.at("continue") == "before tool consult"
    assert client.at('set args.input "second"', "step") == "before step Expert"
    client.do("continue")
    clerk, expert = reports(program)
    assert (clerk["ran"], clerk["history"][-2:]) == ([["lend", {"title": "B"}]], ["Advice.", "Done."])
    assert expert["asked"] == [["aside"], ["second"]]


def test_a_hold_goes_when_the_program_cancels_its_stream_or_gets_ctrl_c(lab):
    source = program_text("cancelled")
    program, client = lab.debug([SHOP, source], "tool")
    first = client.debugger.hold.id
    program.type()
    client.until(lambda: [hold.id for hold in client.source.status.holds] == [first + 1])
    os.kill(program.announcement().pid, signal.SIGINT)
    assert reports(program) == [{"ran": [], "text": "", "error": "KeyboardInterrupt: ", "events": []}]
    client.until(lambda: client.history.exited)
    one_run = ["run Billing", "  step Billing", "    tool refund"]
    assert [row for row in calls_of(client) if "model" not in row] == [f"{row} cancelled" for row in one_run] * 2
