"""The findings that name the message or step at fault, and the healthy runs that look like them."""

import pytest

from agent_hook.protocol import conversation, events
from agent_hook.protocol.events import Usage
from agent_hook.protocol.replies import first_text
from agent_hook.protocol.values import REDACTED, placeholder
from tests.hook.findings.script import TOOLS, assistant, user

RULES = "Follow the shop's rules. " * 800


def system(text):
    return {"role": "system", "content": text}


def chat_pair(n):
    call = {"id": f"c{n}", "function": {"name": "stock", "arguments": "{}"}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": f"c{n}", "content": "3"}]


def anthropic_pair(n):
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": f"c{n}", "name": "stock", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": f"c{n}", "content": "3"}]},
    ]


def responses_pair(n):
    return [
        {"type": "function_call", "call_id": f"c{n}", "name": "stock", "arguments": "{}"},
        {"type": "function_call_output", "call_id": f"c{n}", "output": "3"},
    ]


def gemini_pair(n):
    return [
        {"role": "model", "parts": [{"functionCall": {"name": "stock", "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "stock", "response": {}}}]},
    ]


def test_a_crash_names_the_call_that_raised_it(script):
    tool = script.call("tool", "refund", {}, error=("ValueError", "no such order"))
    script.fail(script.run, "ValueError", "no such order")
    assert script.codes == ["tool-error", "failed-run"]
    assert (script.findings[1].seq, script.findings[1].severity) == (tool, "error")
    assert script.findings[1].message == "the run ended in ValueError, raised by tool refund: no such order"


def test_a_crash_is_explained_by_its_cause_but_not_by_an_earlier_loop(script):
    for _ in range(3):
        script.tool("search", query="x")
    script.fail(script.run, "OSError", "disk full")
    script.run = script.add(events.Start(kind="run", name="next"))
    cut = {"choices": [{"message": assistant('{"a'), "finish_reason": "length"}]}
    script.call("model", "m", {}, cut, error=("LengthFinishReasonError", ""))
    script.fail(script.run, "LengthFinishReasonError", "")
    assert script.codes == ["loop", "failed-run", "invalid-output"]


@pytest.mark.parametrize(("then", "severity"), [("swallows", "warning"), ("raises", "error"), ("retries", "note")])
def test_a_nested_runs_error_is_one_finding_judged_by_what_follows(script, then, severity):
    script.fail(script.add(events.Start(call=script.run, kind="run", name="inner", args={})), "ValueError", "x")
    if then == "retries":
        script.call("run", "inner", {})
    script.fail(script.run, "ValueError", "x") if then == "raises" else script.add(events.End(call=script.run))
    finding = script.only("failed-run")
    assert finding.severity == severity and finding.message.startswith("the run inner ended in ValueError")


@pytest.mark.parametrize(
    ("status", "ending", "is_found"),
    [
        ("ok", {"code": 1}, True),
        ("cancelled", {"error": "TimeoutError"}, True),
        ("ok", {"code": 0}, False),
        ("ok", {"code": 130}, False),
        ("aborted", {"code": 1}, False),
        ("cancelled", {"error": "KeyboardInterrupt"}, False),
    ],
)
def test_how_the_program_ends_after_its_last_run(script, status, ending, is_found):
    script.add(events.End(call=script.run, status=status))
    script.add(events.Exit(**ending))
    assert script.codes == ["failed-run"] * is_found


@pytest.mark.parametrize(("logger", "count"), [("threading", 1), ("asyncio", 1), ("shop", 0)])
def test_an_exception_that_ends_a_thread_or_a_task(script, logger, count):
    error = events.Failure(type="OSError", message="full")
    script.add(events.Log(call=script.run, level="ERROR", logger=logger, message="never retrieved", error=error))
    assert script.codes == ["failed-run"] * count


def next_run(script):
    script.add(events.End(call=script.run))
    script.run = script.add(events.Start(kind="run", name="next"))


@pytest.mark.parametrize(
    ("messages", "said"),
    [
        (gemini_pair(1)[1:], "the tool result in message [1] (stock) has no call"),
        ([*chat_pair(1), user("more"), chat_pair(1)[1]], "the tool result in message [4] (c1) has no call"),
        ([chat_pair(1)[0], user("wait"), chat_pair(1)[1]], "message [1] (c1) has no result right after it"),
        ([{"type": "item_reference", "id": "fc"}, responses_pair(1)[1]], None),
        (chat_pair(1) * 2, None),
    ],
)
def test_pairs_without_ids_with_reused_ids_and_out_of_place(script, messages, said):
    script.model(messages=[user("go"), *messages], error=("BadRequestError", ""))
    assert said in script.only("unpaired-tool-call").message if said else script.codes == []


def test_a_call_that_the_provider_holds_still_needs_its_result(script):
    (one, result), (two, _) = responses_pair(1), responses_pair(2)
    script.call("model", "m", {"model": "m", "input": "go"}, {"id": "r1", "output": [one, two]})
    script.call("model", "m", {"model": "m", "previous_response_id": "r1", "input": [result]}, "fine")
    assert "(c2) has no result" in script.only("unpaired-tool-call").message


def test_of_steps_side_by_side_the_one_that_repeats_is_named(script):
    script.state({"messages": [["user", "go"]]})
    script.call("step", "good", {}, {"messages": [["ai", "a"]]})
    script.call("step", "bad", {}, {"messages": [["user", "go"], ["ai", "b"]]})
    script.state({"messages": [["user", "go"], ["user", "go"], ["ai", "b"], ["ai", "a"]]})
    assert script.only("duplicate-messages").message.startswith("step bad added")


@pytest.mark.parametrize(("question", "times_given", "count"), [("q", 1, 1), ("q", 2, 0), ("an example", 1, 0)])
def test_a_request_that_has_one_reply_twice(script, question, times_given, count):
    for _ in range(times_given):
        script.model("yes", [user("q")])
        next_run(script)
    script.model(messages=[user(question), assistant("yes"), user("q"), assistant("yes"), user("and?")])
    assert script.codes == ["duplicate-messages"] * count


def test_each_turn_of_a_chat_may_be_a_run(script):
    for n in range(5):
        prompt = stamped(n, [user(f"{each} {RULES[:8000]}") for each in range(n + 1)])
        script.call("model", "gpt-4o", {"messages": prompt}, "fine", usage=Usage(input_tokens=4096 + 90 * (n % 2)))
        next_run(script)
    assert script.codes == ["cache-miss", "truncated-prompt"]


def test_a_changing_system_prompt_does_not_make_the_history_be_read_again(script, monkeypatch):
    history, sizes, reads = [user("go")], [], []
    monkeypatch.setattr(conversation, "first_text", lambda *given: reads.append(1) or first_text(*given))
    for n in range(40):
        script.call("model", "gpt-4o", {"messages": stamped(n, history)}, chat_pair(n)[0], usage=plain(n))
        history = [*history, *chat_pair(n)]
        sizes.append(len(reads))
    assert 0 < sizes[-1] - sizes[-2] == sizes[20] - sizes[19]


@pytest.mark.parametrize("pair", [chat_pair, anthropic_pair, responses_pair, gemini_pair])
def test_a_call_without_its_result_is_found_in_every_format(script, pair):
    history = [user("go")]
    for n in range(3):
        history += pair(n)
        script.model(messages=history)
    assert not {"unpaired-tool-call"} & set(script.codes)
    script.model(messages=[*history, pair(9)[0], user("and?")], error=("BadRequestError", "400"))
    finding = script.findings[-1]
    assert (finding.code, finding.severity) == ("unpaired-tool-call", "error")
    assert "the call of stock in message [7]" in finding.message


@pytest.mark.parametrize("dropper", ["trim", "ask"])
def test_a_result_without_its_call_names_the_step_that_dropped_it(script, dropper):
    history = [user("go"), *chat_pair(1)]
    script.state({"messages": history})
    with script.inside("trim") as step:
        pass
    script.add(events.Snapshot(call=step, state={"messages": history[2 * (dropper == "trim") :]}))
    with script.inside("ask"):
        script.model(messages=history[2:])
    finding = script.only("unpaired-tool-call")
    assert finding.message == f"the tool result in message [0] (c1) has no call before it; step {dropper} dropped it"
    assert finding.severity == "warning"


def test_what_the_provider_holds_and_a_prompt_to_retry_are_not_unpaired(script):
    script.call("model", "m", {"model": "m", "previous_response_id": "r0", "input": responses_pair(1)[1:]}, "fine")
    retry = {"part_kind": "retry-prompt", "content": "Fix it.", "tool_name": None, "tool_call_id": "made-up"}
    script.model(messages=[{"kind": "request", "parts": [retry]}])
    assert script.codes == []


HELD = [user("a") | {"id": "1"}, assistant("b") | {"id": "2"}, user("yes")]


@pytest.mark.parametrize(
    ("added", "is_found"),
    [([*HELD, assistant("c")], True), (HELD[1:2], True), ([assistant("Sure?"), user("yes")], False)],
)
def test_messages_that_a_step_adds_again(script, added, is_found):
    script.state({"history": HELD})
    with script.inside("plan") as step:
        pass
    script.add(events.Snapshot(call=step, state={"history": HELD + added}))
    assert script.codes == ["duplicate-messages"] * is_found
    assert all("step plan added" in each.message and "state.history" in each.message for each in script.findings)


def converse(script, prompt_of, usage_of, model="claude-sonnet-4-5", tools_of=lambda n: []):
    history = [user("go")]
    for n in range(5):
        args = {"messages": prompt_of(n, history), "tools": tools_of(n)}
        script.call("model", model, args, chat_pair(n)[0], usage=usage_of(n))
        history = [*history, *chat_pair(n)]
    return [each for each in script.findings if each.code in ("cache-miss", "truncated-prompt")]


def written(n):
    return Usage(input_tokens=5000 + 500 * n, cache_write_tokens=5000 + 500 * n)


def plain(n):
    return Usage(input_tokens=5000 + 500 * n)


def stamped(n, history):
    return [system(f"It is 10:0{n}. {RULES}"), *history]


@pytest.mark.parametrize(
    ("prompt_of", "usage_of", "model"),
    [
        (stamped, written, "claude-sonnet-4-5"),
        (stamped, plain, "gpt-4o"),
        (lambda n, _: stamped(n, [user(n)]), plain, "gpt-4o"),
    ],
)
def test_a_time_at_the_start_of_the_prompt_misses_the_cache(script, prompt_of, usage_of, model):
    (finding,) = converse(script, prompt_of, usage_of, model)
    assert finding.message.startswith("4 calls") and "cost about $0.0" in finding.message
    assert "in the system message [0], at “It is 10:01." in finding.message


def test_long_tools_miss_the_cache_though_the_prompt_is_short(script):
    tools = [{"name": name, "description": RULES} for name in ("refund", "stock")]
    assert len(converse(script, lambda n, rest: rest, written, tools_of=lambda n: tools[:: (-1) ** n])) == 1


def test_shuffled_tools_miss_the_cache(script):
    tools = [*TOOLS, {"name": "stock"}]
    (finding,) = converse(
        script, lambda n, rest: [system(RULES), *rest], written, tools_of=lambda n: tools[:: (-1) ** n]
    )
    assert finding.message.endswith("in the order of the tools")


@pytest.mark.parametrize(
    ("prompt_of", "usage_of"),
    [
        (stamped, plain),
        (lambda n, rest: [system(RULES), *rest], written),
        (lambda n, rest: [system(f"{RULES} It is 10:0{n}."), *rest], written),
        (stamped, lambda n: Usage(input_tokens=50000, cache_read_tokens=45000, cache_write_tokens=5000)),
    ],
    ids=["nothing is marked", "it only grows", "the change comes last", "most is read"],
)
def test_other_prompts_do_not_miss_the_cache(script, prompt_of, usage_of):
    assert converse(script, prompt_of, usage_of) == []


@pytest.mark.parametrize(("window", "count"), [(4096, 1), (10**6, 0)])
def test_an_input_that_stops_growing_is_a_truncated_prompt(script, window, count):
    def prompt_of(n, _):
        return [user(f"{each} {RULES[:8000]}") for each in range(n + 1)]

    found = converse(script, prompt_of, lambda n: Usage(input_tokens=min(window, 2000 * (n + 1))), "qwen3")
    assert [each.message[:43] for each in found] == ["the reported input has stayed at 4,096 toke"] * count


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "refund", "arguments": {"amount": 1}}\n</tool_call>',
        'Sure.\n```json\n{"arguments": {"amount": 1}, "name": "refund"}\n```',
        '{"type": "function", "name": "refund", "parameters": {}}',
        "<function=refund><parameter=amount>1</parameter></function>",
        '<invoke name="refund">',
        '[TOOL_CALLS]refund[ARGS]{"amount": 1}',
        "[refund(amount=1)]",
        'Let me see.\nAction: refund\nAction Input: {"amount": 1}',
        '{"name": "functions.refund", "id": "1", "arguments": {}}',
        "<refund><amount>1</amount></refund>",
        "Let me see.\n```python\nrefund(amount=1)\n```",
        "<|channel|>commentary to=functions.refund <|constrain|>json",
    ],
)
def test_a_call_left_in_the_text(script, text):
    script.model(text.replace("refund", "other"), tools=TOOLS)
    script.model("I could use refund(amount=1), the tool named refund.", tools=TOOLS)
    assert script.codes == []
    script.model(text, tools=TOOLS)
    assert script.only("tool-call-in-text").severity == "warning"
    script.tool("refund")
    assert script.only("tool-call-in-text").severity == "note"


@pytest.mark.parametrize("hidden", [{"api_key": REDACTED}, placeholder("opaque", "Connection")])
def test_a_loop_shows_beside_a_hidden_argument(script, hidden):
    for _ in range(3):
        script.tool("save", "ok", table="rows", rows=hidden)
    assert script.codes == []
    for _ in range(3):
        script.tool("search", "No flights match.", query="SFO", context=hidden)
    script.only("loop")


def test_a_handoff_is_no_rewrite_and_ping_pong_is_an_oscillation(script):
    history = [user("go"), *chat_pair(0)]
    for n, (me, other) in enumerate([("alice", "bob"), ("bob", "alice")] * 3):
        with script.inside(me):
            script.model(chat_pair(n + 1)[0], [system(f"You are {me}."), *history])
            history = [*history, *chat_pair(n + 1)]
            script.tool(f"transfer_to_{other}", {"goto": other, "update": {"messages": history}})
    script.only("oscillation")


def test_a_machine_that_cycles_gets_one_finding(script):
    script.add(events.Graph(call=script.run, kind="statechart"))
    script.state({"on": True})
    for name in ["rest", "look"] * 4 + ["rest", "stretch"] * 4 + ["rest", "look"] * 4:
        with script.inside(name):
            script.add(events.Enter(call=script.run, state=name))
    assert script.only("oscillation").message.startswith("rest → look → rest keeps")


def test_a_tools_output_is_no_stall_and_no_template(script):
    history = [user("Fix the bug.")]
    for n in range(6):
        reply = f"```bash\ntouch {n}\n```"
        script.model(reply, history)
        history = [*history, assistant(reply), user("<output>Hello {name}</output>")]
    script.tool("fetch", "Dear {customer},")
    script.model(messages=[user("Summarise: Dear {customer},")])
    assert script.codes == []


@pytest.mark.parametrize("line", ["client.chatt()", "getattr(reply, name)"])
def test_another_objects_attribute_is_no_missing_field(script, line):
    script.state({"question": "why"})
    error = "AttributeError", "'Client' object has no attribute 'chatt'", f'  File "app.py", line 1\n    {line}\n'
    script.call("step", "ask", {"client": {"url": "x"}}, error=error)
    assert script.codes == []


@pytest.mark.parametrize(
    "spelled",
    [
        lambda code: {"exit_code": code, "stdout": ""},
        lambda code: f'{{"output": "", "metadata": {{"exit_code": {code}}}}}',
        lambda code: f"<returncode>{code}</returncode>\n<output></output>",
        lambda code: f"CompletedProcess(args='ls', returncode={code}, stdout='')",
        lambda code: f"exit={code}\nnothing",
        lambda code: f"Exit code: {code}\n{RULES}",
        lambda code: f"{RULES}\n[Command finished with exit code {code}]",
        lambda code: f"Wall time: 1 s\nProcess exited with code {code}\nOutput:",
    ],
)
def test_an_exit_code_is_a_tool_error_and_a_warning_only_from_the_same_command(script, spelled):
    script.tool("bash", spelled(0), command="true")
    script.tool("bash", "The manual says that exit code 2 means a bad option.", command="man")
    assert script.codes == []
    for word in "ab":
        script.tool("bash", spelled(1), command=f"grep {word}")
    assert [each.severity for each in script.findings] == ["note", "note"]
    script.tool("bash", spelled(1), command="grep b")
    assert [each.severity for each in script.findings] == ["note", "warning"]
