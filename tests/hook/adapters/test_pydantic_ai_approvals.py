from tests.hook.adapters.pydantic_ai_programs import (
    APPROVALS,
    BASE,
    ENTRIES,
    agent_source,
    lines,
    needs_pydantic_ai,
)

pytestmark = needs_pydantic_ai


def by_tool(client, count):
    return {hold.name: hold for hold in client.holds(count)}


def test_parallel_approvals_are_answered_inside_the_call_of_every_entry_point(lab):
    source = """
    for entry in ENTRIES:
        print(entry, drive(entry, desk, "hi")[0])
    """
    program, client = lab.debug([BASE, APPROVALS, source], "interrupt")
    for entry in ENTRIES:
        held = by_tool(client, 2)
        assert held["close"].prompt == {"tool": "close", "args": {"account": "a1"}, "metadata": {"why": "final"}}
        client.do(f"select {held['close'].id}")
        assert "read as text" in client.refusal("send reject not now")
        client.do('send reject {"reason": "not now"}', f"select {held['refund'].id}")
        assert "approve.args.amount" in client.refusal('send approve {"args": {"amount": "x"}}')
        client.do('send approve {"args": {"amount": 9}}')
        program.printed(f"{entry} hi")
    assert lines(program) == [
        line for entry in ENTRIES for line in ("looked", "refunded 9", f"{entry} hi | seen | paid 9 | not now")
    ]


def test_continue_and_detach_hand_approvals_to_the_program(lab):
    source = """
    from pydantic_ai.capabilities import HandleDeferredToolCalls
    for entry in ("run", "run_stream", "run"):
        print(asked(drive(entry, desk, "hi")[0]))
    handler = HandleDeferredToolCalls(lambda ctx, requests: requests.build_results(approve_all=True))
    print(desk.run_sync("hi", capabilities=[handler]).output)
    print(asked(desk.run_sync("hi").output))
    """
    program, client = lab.debug([BASE, APPROVALS, source], "interrupt")

    def answer(**words):
        def waiting():
            return {hold.name: hold.id for hold in client.source.status.holds if "continue" in hold.allows}

        client.until(lambda: len(waiting()) == 2 and not answered & set(waiting().values()))
        for name, hold in waiting().items():
            answered.add(hold)
            if name in words:
                client.do(f"select {hold}", words[name])

    answered = set()
    answer(refund="continue", close="continue")
    answer(refund="continue", close="continue")
    answer(refund="send approve", close="continue")
    answer(refund="send reject", close="continue")
    answer(close="detach")
    both = ["looked", "['close', 'refund']"]
    assert lines(program) == [
        *both,
        *both,
        *("looked", "refunded 900", "['close']"),
        *("looked", "closed a1", "hi | seen | The tool call was denied. | closed"),
        *both,
    ]


def test_an_external_tool_takes_a_result_a_retry_or_a_failure(lab):
    source = agent_source("external_tools")
    program, client = lab.debug([BASE, source], "interrupt")
    assert "not valid JSON" in client.refusal("send result {sky: blue}")
    assert "Accepted: result, retry, fail" in client.refusal("send approve")
    for answer in ("result sunny", 'result {"sky": 1}', "retry which city?", "fail offline", "approve", "result sent"):
        client.do("wait", f"send {answer}")
    assert lines(program) == [
        *("success 'sunny'", "success {'sky': 1}", "retried 'which city?'", "failed 'offline'"),
        *("queued", "hi | sent"),
    ]


def test_an_unheld_approval_is_parked_and_the_programs_resume_joins_its_run(lab):
    source = """
    stopped = [drive(entry, desk, entry) for entry in ("run", "run_stream")]
    input("asked\\n")
    for entry, (requests, result, _) in zip(("run_stream", "run"), stopped):
        history = ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
        answers = DeferredToolResults(approvals={"id1": True, "id2": ToolDenied("no")})
        print(drive(entry, desk, message_history=history, deferred_tool_results=answers)[0])
        input("resumed\\n")
    """
    program = lab.launch([BASE, APPROVALS, source])
    program.printed("asked")
    client = lab.attach(program)
    first, _, second, _ = client.holds(4)
    assert first.kind == "idle"
    assert "break interrupt" in client.refusal("send approve")
    program.type()
    assert {hold.run for hold in client.holds(2)} == {second.run}
    program.type()
    program.type()
    assert [line for line in lines(program) if "|" in line] == [
        f"{entry} | seen | paid 900 | no" for entry in ("run", "run_stream")
    ]
    client.until(lambda: client.history.exited)
    assert [run.entry.status for run in client.history.runs] == ["ok", "ok"]
    assert [call.run.number for call in client.history.tool_calls if call.name == "refund"] == [1, 2]


def test_an_approval_that_run_stream_has_cut_off_says_why_it_is_not_held(lab):
    source = """
    async def stream(messages, info):
        yield "Let me see."
        yield {1: DeltaToolCall("pay", "{}")}

    agent = Agent(FunctionModel(stream_function=stream), output_type=[str, DeferredToolRequests])
    agent.tool_plain(name="pay", requires_approval=True)(lambda: None)
    drive("run_stream", agent, "hi")
    input()
    """
    _, client = lab.debug([BASE, source], "interrupt")
    assert "had ended the run at the reply's text" in client.debugger.hold.warning
