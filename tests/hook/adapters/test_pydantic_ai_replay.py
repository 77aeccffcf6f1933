"""Each recording is made against the loopback provider, which is stopped before the replay.

Tools print `REAL`, each line in one write, because they run on parallel threads.
"""

import importlib.util

import pytest

from tests.hook.adapters.test_pydantic_ai import BASE
from tests.provider import Provider, Scripted, calls, fails, says

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("pydantic_ai"), reason="pydantic-ai is not installed")

MODELS = """
import decimal
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

def chat(name="gpt-4o"):
    return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=AsyncOpenAI(max_retries=0)))
"""

SHOP = """
@dataclasses.dataclass
class Ledger:
    paid: list = dataclasses.field(default_factory=list)
    events: int = 0

class Receipt(pydantic.BaseModel):
    amount: decimal.Decimal

shop = Agent(name="shop", deps_type=Ledger, instructions="Be brief.")

@shop.tool
def refund(ctx: RunContext[Ledger], amount: int) -> Receipt:
    print(f"REAL refund {amount}{chr(10)}", end="")
    ctx.deps.paid.append(Receipt(amount=amount))
    return ctx.deps.paid[-1]
"""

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
    every_way = """
    async def count(ctx, events):
        async for event in events:
            ctx.deps.events += 1
            if isinstance(event, PartStartEvent | PartDeltaEvent | PartEndEvent | FinalResultEvent):
                print(event)

    async def main():
        for model in (chat(), "openai-responses:gpt-4o", "anthropic:claude-sonnet-4-5"):
            for entry in [entry for entry in ENTRIES if "sync" not in entry] + ["handler"]:
                ledger, options = Ledger(), {"event_stream_handler": count} if entry == "handler" else {}
                entry = "run" if options else entry
                output, result, seen = await drive_async(entry, shop, "Refund me.", model=model, deps=ledger, **options)
                print(entry, output, seen, ledger, result.usage)
                for reply in result.all_messages()[1::2]:
                    print(reply.parts, reply.usage, reply.timestamp, reply.duration, *reply.provider_details.values())

    for entry in ("run_sync", "run_stream_sync"):
        print(drive(entry, shop, "Refund me.", model=chat(), deps=Ledger())[0])
    asyncio.run(main())
    """
    printed = replays_alike(lab, [SHOP, every_way], [asking(("refund", '{"amount":  900}'))])
    assert printed.count("REAL refund 900") == 20 and "Receipt(amount=Decimal('900'))" in printed


def test_parallel_tools_retries_delegation_and_queued_messages_replay(lab):
    source = """
    clerk = Agent(chat("gpt-4o-mini"), name="clerk", deps_type=Ledger, tools=[refund])

    @shop.tool
    async def delegate(ctx: RunContext[Ledger]) -> str:
        print("REAL delegate" + chr(10), end="")
        return (await clerk.run("Pay.", deps=ctx.deps, usage=ctx.usage)).output

    @shop.tool
    async def note(ctx: RunContext[Ledger], text: str):
        print("REAL note" + chr(10), end="")
        ctx.enqueue(f"noted {text}")
        return ToolReturn("ok", content=[BinaryContent(b"\\x89PNG", media_type="image/png")], metadata={"n": (1, 2)})

    @shop.tool_plain
    def flaky():
        print("REAL flaky" + chr(10), end="")
        raise ModelRetry("try later")

    ledger = Ledger()
    result = shop.run_sync("Go.", model=chat(), deps=ledger)
    print(result.output, ledger, result.usage)
    print([(part.part_kind, getattr(part, "content", None)) for part in parts(result.all_messages())])
    """
    wanted = [("delegate", {}), ("note", {"text": "a"}), ("note", {"text": "b"}), ("flaky", {})]
    outer, inner = asking(*wanted, ("refund", {"amount": "x"}), ("made_up", {})), asking(("refund", {"amount": 5}))
    printed = replays_alike(lab, [SHOP, source], [lambda body: (inner if "mini" in body["model"] else outer)(body)])
    assert "requests=4" in printed and "noted b" in printed and "Decimal('5')" in printed


def test_what_a_tool_asked_of_its_context_is_asked_again(lab):
    source = """
    from pydantic_ai.capabilities import Capability

    @dataclasses.dataclass(kw_only=True)
    class Progress(CustomEvent):
        percent: int

    async def prepare(ctx: RunContext):
        print("REAL prepare" + chr(10), end="")
        ctx.load_capability("extra")
        await ctx.emit(Progress(percent=50))

    async def stop(ctx: RunContext, lingers: bool):
        print("REAL stop" + chr(10), end="")
        ctx.cancel()
        if lingers:
            await asyncio.Event().wait()

    async def show(ctx, events):
        print([event.percent async for event in events if isinstance(event, Progress)])

    extra = Capability(id="extra", description="More.", instructions="Be thorough.", defer_loading=True)
    agent = Agent(chat(), tools=[prepare, stop], capabilities=[extra])
    for prompt in ("prepare {}", 'load_capability {"id":"extra"}', 'stop {"lingers":false}', 'stop {"lingers":true}'):
        try:
            print([part.part_kind for part in parts(agent.run_sync(prompt, event_stream_handler=show).all_messages())])
        except RunCancelled:
            print("cancelled")
    """

    def reply(body):
        prompt = next(each["content"] for each in body["messages"] if each["role"] == "user")
        return asking(tuple(prompt.split()))(body)

    printed = replays_alike(lab, [source], [reply])
    assert "[50]" in printed and printed.count("instruction-delta") == printed.count("cancelled") == 2


def test_errors_fallbacks_and_broken_or_abandoned_streams_replay(lab):
    source = """
    from pydantic_ai.capabilities import ModelFallback
    from pydantic_ai.models.fallback import FallbackModel

    def broken():
        print("REAL broken" + chr(10), end="")
        raise KeyError("no such order")

    def invalid():
        pydantic.TypeAdapter(int).validate_python("x")

    async def read(agent, most=None, cancels=False, **options):
        async with agent.run_stream("Hello.", **options) as result:
            async for text in result.stream_text(delta=True, debounce_by=None):
                print(text)
                if text == most:
                    if not cancels:
                        break
                    await result.cancel()
        return result.response.state

    async def run(agent):
        result = await agent.run("Hello.")
        return result.output, result.usage, [each.error for each in result.response.failed_attempts or ()]

    async def main():
        for attempt in (
            run(Agent(chat("busy"))),
            read(Agent(chat("busy"))),
            read(Agent(chat("cut"))),
            read(Agent(chat()), "nd goo"),
            read(Agent(chat()), "nd goo", cancels=True),
            read(Agent(chat()), usage_limits=UsageLimits(output_tokens_limit=1)),
            run(Agent(FallbackModel(chat("busy"), chat()))),
            run(Agent(FallbackModel(chat("busy"), chat("busy")))),
            run(Agent(chat("busy"), capabilities=[ModelFallback(chat())])),
            run(Agent(chat("tools"), tools=[broken])),
            run(Agent(chat("tools"), tools=[Tool(invalid, name="broken")])),
        ):
            try:
                print(await attempt)
            except Exception as error:
                print(type(error), error, getattr(error, "status_code", None), getattr(error, "exceptions", None))
                print(type(error.__cause__) if isinstance(error, ModelHTTPError) else "")
    asyncio.run(main())
    """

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


def test_a_changed_prompt_state_or_tool_is_named_and_a_live_tool_runs(lab):
    printed, client, env = record(lab, [SHOP, ONE_RUN], [asking(("refund", {"amount": 900}))])
    report = verify(lab, [SHOP.replace("Be brief.", "Be kind."), ONE_RUN], client, env, code=1).stderr
    assert "the input of model gpt-4o differs" in report and "args.instructions" in report
    ignoring = verify(
        lab, [SHOP.replace("Be brief.", "Be kind."), ONE_RUN], client, env, "--ignore", "args.instructions"
    )
    assert ignoring.stdout == without_side_effects(printed)
    report = verify(lab, [SHOP, ONE_RUN.replace("Ledger()", "Ledger(events=3)")], client, env, code=1).stderr
    assert "state.deps.events" in report
    report = verify(lab, [SHOP.replace("def refund", "def repay"), ONE_RUN], client, env, code=1).stderr
    assert "the graph of shop has changed" in report
    assert verify(lab, [SHOP, ONE_RUN], client, env, "--live", "refund").stdout == printed


def test_a_live_model_gets_recorded_tools_and_a_fork_goes_on_live(lab):
    printed, original, _ = record(lab, [SHOP, ONE_RUN], [asking(("refund", {"amount": 900}))])
    edited = [SHOP.replace("Be brief.", "Be kind."), ONE_RUN]
    provider = lab.enter_context(Provider([asking(("refund", {"amount": 900}))]))
    assert verify(lab, edited, original, provider.env, "--live-model").stdout == without_side_effects(printed)
    assert [body["messages"][0]["content"] for body in provider.requests] == ["Be kind."] * 2

    seq = original.calls("tool")[0].entry.seq
    program, client = lab.replay([BASE, MODELS, *edited], original, "--live-from", seq, env=provider.env)
    assert (client.at(), program.stdout, len(provider.requests)) == ("before tool refund", "", 2)
    client.do("set args.amount 9", "continue")
    assert program.finish().startswith("REAL refund 9\nDone")
    assert [body["messages"][-1]["content"] for body in provider.requests[2:]] == ['{"amount":"9"}']


APPROVALS = """
desk = Agent(name="desk", output_type=[str, DeferredToolRequests])

@desk.tool_plain(requires_approval=True)
def refund(amount: int):
    print(f"REAL refund {amount}{chr(10)}", end="")
    return f"paid {amount}"

@desk.tool
def close(ctx: RunContext):
    print("REAL close" + chr(10), end="")
    if not ctx.tool_call_approved:
        raise ApprovalRequired({"why": "final"})
    return "closed"

for entry in ("run", "run_stream"):
    output, result, _ = drive(entry, desk, "Refund me.", model=chat())
    if isinstance(output, DeferredToolRequests):
        print("asked", [each.tool_name for each in output.approvals], output.metadata)
        past, answers = result.all_messages(), output.build_results(approve_all=True)
        output, result, _ = drive(entry, desk, model=chat(), message_history=past, deferred_tool_results=answers)
    print(output, [part.content for part in parts(result.all_messages()) if part.part_kind == "tool-return"])
"""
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
    source = """
    from agent_hook import testing
    agent = Agent(name="desk", output_type=[str, DeferredToolRequests])
    agent.tool_plain(name="refund", requires_approval=True)(lambda amount: print("REAL"))

    for entry in ("run", "run_stream"):
        replies = [ModelResponse([ToolCallPart("refund", {"amount": 9})]), "Done."]
        with testing.script(replies=replies, results={"refund": ["paid"]}, events=["approve"]) as script:
            output, result, _ = drive(entry, agent, "Refund me.", model=chat())
        print(output, result.all_messages()[2].parts[0].content, script.calls[1], script.states[-1])
        try:
            with testing.script(replies=replies, events=["approve"]):
                drive(entry, agent, "Refund me.", model=chat())
        except AssertionError as error:
            print(error)
    """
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
