"""Each recording is made against the loopback provider, which is stopped before the replay.

Tools print `REAL`, each line in one write, because they run on parallel threads.
"""

from tests.hook.adapters.pydantic_ai_programs import BASE, agent_source, needs_pydantic_ai
from tests.provider import Provider, Scripted, calls, fails, says

pytestmark = needs_pydantic_ai

MODELS = agent_source("chat_models")

SHOP = agent_source("ledger")

ONE_RUN = """
ledger = Ledger()
print(shop.run_sync("Refund me.", model=chat(), deps=ledger).output, ledger)
"""
LONG = says("Done and goodbye for now, dear customer.")


def asking(*wanted, text=None):
    """Asks for these tools in a conversation's first request, and then says `Done, and goodbye.`."""

    def reply(body):
        is_first = not any(each.get("role") == "assistant" or "call_id" in each for each in conversation(body))
        return calls(*wanted, text=text) if is_first else says("Done, and goodbye.")

    return reply


def conversation(body):
    return body.get("messages") or body["input"]


def without_side_effects(printed):
    return "".join(line for line in printed.splitlines(keepends=True) if not line.startswith("REAL"))


def record(lab, source, script):
    with Provider(script) as provider:
        program, client = lab.record([BASE, MODELS, *source], env=provider.env)
    return program.stdout, client, provider.env


def verify(lab, source, recording, env, *options, code=0):
    return lab.verify([BASE, MODELS, *source], recording, *options, code=code, env=env)


def replays_alike(lab, source, script):
    printed, client, env = record(lab, source, script)
    replayed = verify(lab, source, client, env)
    assert replayed.stdout == without_side_effects(printed)
    assert "really run" not in replayed.stderr and "The program goes on" not in replayed.stderr
    return printed


def test_every_entry_point_and_provider_replays_with_no_side_effect(lab):
    every_way = agent_source("every_provider")
    printed = replays_alike(lab, [SHOP, every_way], [asking(("refund", '{"amount":  900}'))])
    assert printed.count("REAL refund 900") == 20 and "Receipt(amount=Decimal('900'))" in printed


def test_parallel_tools_retries_delegation_and_queued_messages_replay(lab):
    source = agent_source("parallel_tools")
    wanted = [("delegate", {}), ("note", {"text": "a"}), ("note", {"text": "b"}), ("flaky", {})]
    outer, inner = asking(*wanted, ("refund", {"amount": "x"}), ("made_up", {})), asking(("refund", {"amount": 5}))
    printed = replays_alike(lab, [SHOP, source], [lambda body: (inner if "mini" in body["model"] else outer)(body)])
    assert "requests=4" in printed and "noted b" in printed and "Decimal('5')" in printed


def test_what_a_tool_asked_of_its_context_is_asked_again(lab):
    source = agent_source("context_uses")

    def reply(body):
        prompt = next(each["content"] for each in body["messages"] if each["role"] == "user")
        return asking(tuple(prompt.split()))(body)

    printed = replays_alike(lab, [source], [reply])
    assert "[50]" in printed and printed.count("instruction-delta") == printed.count("cancelled") == 2


def test_errors_fallbacks_and_broken_or_abandoned_streams_replay(lab):
    source = agent_source("errors")

    def reply(body):
        special = {"busy": fails(429), "cut": Scripted("Half a reply", breaks_off=True)}
        return asking(("broken", {}))(body) if body["model"] == "tools" else special.get(body["model"], LONG)

    printed = replays_alike(lab, [source], [reply])
    assert all(word in printed for word in ("429", "Half a", "FallbackExceptionGroup", "no such order", "UsageLimit"))


def test_reading_past_an_abandoned_stream_is_a_divergence(lab):
    source = """
    async def main():
        async with Agent(chat()).run_stream("Hello.") as result:
            async for text in result.stream_text(delta=True, debounce_by=None):
                break
    asyncio.run(main())
    """
    _, client, env = record(lab, [source], [LONG])
    assert "reads more of the stream" in verify(lab, [source.replace("break", "pass")], client, env, code=1).stderr


def test_runs_side_by_side_are_matched_in_any_order_and_timeouts_strike_again(lab):
    source = """
    @shop.tool_plain(timeout=0.05)
    async def stuck():
        print("REAL stuck" + chr(10), end="")
        await asyncio.Event().wait()

    async def main(names):
        results = await asyncio.gather(*(shop.run(name, model=chat(), deps=Ledger()) for name in names))
        print(sorted(str([getattr(part, "content", "") for part in parts(each.all_messages())]) for each in results))
    asyncio.run(main(["Ann", "Bo", "Cy"]))
    """
    printed, client, env = record(lab, [SHOP, source], [asking(("refund", {"amount": 1}), ("stuck", {}))])
    reordered = source.replace('"Ann", "Bo", "Cy"', '"Cy", "Ann", "Bo"')
    assert "Timed out" in printed
    assert verify(lab, [SHOP, reordered], client, env).stdout == without_side_effects(printed)


def test_tokens_are_not_counted_online(lab):
    source = """
    limits = UsageLimits(count_tokens_before_request=True, input_tokens_limit=100)
    print(Agent("anthropic:claude-sonnet-4-5").run_sync("Hello.", usage_limits=limits).output)
    """
    replays_alike(lab, [source], [says("Hello.")])


def test_a_changed_prompt_can_be_ignored_and_a_changed_state_or_tool_is_named(lab):
    printed, client, env = record(lab, [SHOP, ONE_RUN], [asking(("refund", {"amount": 900}))])
    ignoring = verify(
        lab, [SHOP.replace("Be brief.", "Be kind."), ONE_RUN], client, env, "--ignore", "args.instructions"
    )
    assert ignoring.stdout == without_side_effects(printed)
    report = verify(lab, [SHOP, ONE_RUN.replace("Ledger()", "Ledger(events=3)")], client, env, code=1).stderr
    assert "state.deps.events" in report
    report = verify(lab, [SHOP.replace("def refund", "def repay"), ONE_RUN], client, env, code=1).stderr
    assert "the graph of shop has changed" in report


APPROVALS = agent_source("resumed_approvals")
BOTH = asking(("refund", {"amount": 900}), ("close", {}))


def test_approvals_that_the_program_answered_go_to_it_again(lab):
    assert replays_alike(lab, [APPROVALS], [BOTH]).count("asked") == 2


def test_approvals_answered_by_hand_are_answered_again(lab):
    with Provider([BOTH]) as provider:
        program, client = lab.debug([BASE, MODELS, APPROVALS], "interrupt", env=provider.env)
        for _ in range(4):
            client.do("wait")
            is_refund = client.debugger.hold.prompt["tool"] == "refund"
            client.do('send approve {"args": {"amount": 9}}' if is_refund else 'send reject {"reason": "no"}')
        printed = program.finish()
    assert printed.count("paid 9") == 2 and "asked" not in printed
    assert verify(lab, [APPROVALS], client, provider.env).stdout == without_side_effects(printed)


def test_edits_by_hand_are_made_again(lab):
    source = """
    for entry in ("run", "run_stream_events"):
        ledger = Ledger()
        _, result, seen = drive(entry, shop, "Refund me.", model=chat(), deps=ledger)
        print(ledger, seen, [getattr(part, "content", None) for part in parts(result.all_messages())])
    """
    with Provider([asking(("refund", {"amount": 900}))]) as provider:
        program, client = lab.debug(
            [BASE, MODELS, SHOP, source], "model", "model after", "tool after", env=provider.env
        )
        for _ in range(2):
            client.do("wait", "say Hurry.", "set state.deps.events 1", "continue")
            client.do("wait", "set result.parts[0].args.amount 9", "set state.deps.events 2")
            client.do("set state.messages[0].parts[0].content Please.", "continue")
            client.do("wait", "say Thanks.", "continue", "wait", 'return "Bye."')
        printed = program.finish()
    assert printed.count("REAL refund 9\n") == printed.count("'Thanks.', 'Bye.'") == 2
    assert verify(lab, [SHOP, source], client, provider.env).stdout == without_side_effects(printed)


def test_a_redacted_reply_is_neither_kept_nor_fed_to_the_program(lab):
    key = "sk-proj-" + "a1B2c3D4" * 6
    source = ['print(len(drive("run_stream", Agent(chat()), "Hello.")[0]))']
    _, client, env = record(lab, source, [says(f"Use {key} now.")])
    assert "a1B2c3" not in client.source.file.read_text()
    replayed = verify(lab, source, client, env, code=1)
    assert "result.parts[0].content was redacted" in replayed.stderr and replayed.stdout == ""


def test_a_script_answers_models_tools_and_approvals(lab):
    source = agent_source("scripted_answers")
    with Provider([fails(500)]) as provider:
        printed = lab.start([BASE, MODELS, source], env=provider.env).finish()
    expected = "Done. paid ('refund', {'amount': 9}) End\nthe script has run dry: it has nothing for tool refund\n"
    assert (printed, provider.requests) == (expected * 2, [])


def test_a_reply_that_misses_the_output_type_is_a_finding(lab):
    source = """
    class Out(pydantic.BaseModel):
        n: int

    wanted = {"native": NativeOutput(Out), "prompted": PromptedOutput(Out), "tool": ToolOutput(Out), "auto": Out}
    for name, output_type in (wanted | {"text": [Out, str]}).items():
        for reply in ('{"n": "a"}', "hello"):
            try:
                Agent(chat(name), output_type=output_type, retries=0).run_sync(reply)
            except UnexpectedModelBehavior:
                pass
    """
    _, client, _ = record(lab, [source], [lambda body: says(body["messages"][-1]["content"])])
    found = lab.agdbg("check", client.source.file, code=1).stdout
    for name in ("native", "prompted", "tool", "auto"):
        assert f"the reply of {name} misses its schema" in found and f"the reply of {name} is not JSON" in found
    assert "the reply of text" not in found


def test_cached_tokens_are_counted(lab):
    source = """
    usage = RequestUsage(input_tokens=100, cache_read_tokens=60, cache_write_tokens=30, output_tokens=1)
    Agent(FunctionModel(lambda messages, info: ModelResponse([TextPart("Hi.")], usage=usage))).run_sync("Hello.")
    """
    _, client = lab.record([BASE, source])
    usage = client.calls("model")[0].usage
    assert (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens) == (100, 60, 30)
