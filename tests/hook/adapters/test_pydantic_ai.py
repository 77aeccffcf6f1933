import importlib.util

import pytest

from tests.provider import Provider, calls, says

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("pydantic_ai"), reason="pydantic-ai is not installed")

ENTRIES = ("run", "run_sync", "run_stream", "run_stream_sync", "run_stream_events", "iter", "iter_streamed")

# `drive` goes through one entry point, and returns the result and all that was streamed on the way.
BASE = (
    """
import asyncio, dataclasses, json, sys
import agent_hook, pydantic
from pydantic_ai import *
from pydantic_ai.messages import *
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

def parts(messages):
    return [part for message in messages for part in message.parts]

def scripted(*wanted, streams=True):
    "Asks for these tools, and then says what it was told since."
    def answer(messages, info):
        if not any(isinstance(message, ModelResponse) for message in messages) and wanted:
            return ModelResponse([ToolCallPart(name, args, f"id{n}") for n, (name, args) in enumerate(wanted)])
        heard = [str(part.content) for part in parts(messages) if part.part_kind != "tool-call"]
        return ModelResponse([TextPart(" | ".join(heard))])

    async def stream(messages, info):
        for n, part in enumerate(answer(messages, info).parts):
            if isinstance(part, ToolCallPart):
                yield {n: DeltaToolCall(part.tool_name, part.args_as_json_str(), tool_call_id=part.tool_call_id)}
            else:
                for start in range(0, len(part.content), 8):
                    yield part.content[start : start + 8]
    return FunctionModel(answer, stream_function=stream if streams else None, model_name="small")

async def drive_async(entry, agent, *args, **options):
    seen = []
    if entry == "run":
        result = await agent.run(*args, **options)
    elif entry == "run_stream":
        async with agent.run_stream(*args, **options) as result:
            seen = [repr(output) async for output in result.stream_output(debounce_by=None)]
            return await result.get_output(), result, seen
    elif entry == "run_stream_events":
        async with agent.run_stream_events(*args, **options) as events:
            async for event in events:
                seen.append((event.event_kind, repr(getattr(event, "delta", None))))
        result = event.result
    else:
        async with agent.iter(*args, **options) as run:
            async for node in run:
                seen.append(type(node).__name__)
                if entry == "iter_streamed" and hasattr(node, "stream"):
                    async with node.stream(run.ctx) as events:
                        seen += [event.event_kind async for event in events]
        result = run.result
    return result.output, result, seen

def drive(entry, agent, *args, **options):
    if entry == "run_sync":
        result = agent.run_sync(*args, **options)
        return result.output, result, []
    if entry == "run_stream_sync":
        with agent.run_stream_sync(*args, **options) as result:
            return result.get_output(), result, []
    return asyncio.run(drive_async(entry, agent, *args, **options))
"""
    + f"ENTRIES = {ENTRIES}"
)

SHOP = """
@dataclasses.dataclass
class Customer:
    tier: str = "basic"

shop = Agent(scripted(("refund", {"amount": 900})), name="shop", deps_type=Customer, instructions="Be brief.")

@shop.tool
def refund(ctx: RunContext[Customer], amount: int = pydantic.Field(le=1000)) -> str:
    "Pay money back."
    print("refunded", amount, ctx.deps.tier)
    return f"paid {amount}"
"""

SHOP_EVERY_WAY = """
for entry in ENTRIES:
    print(entry, drive(entry, shop, "hi", deps=Customer())[0])
"""

APPROVALS = """
desk = Agent(
    scripted(("look", {}), ("refund", {"amount": 900}), ("close", {"account": "a1"})),
    name="desk",
    output_type=[str, DeferredToolRequests],
)

@desk.tool_plain
def look():
    print("looked")
    return "seen"

@desk.tool_plain(requires_approval=True)
def refund(amount: int):
    print("refunded", amount)
    return f"paid {amount}"

@desk.tool
def close(ctx: RunContext, account: str):
    if not ctx.tool_call_approved:
        raise ApprovalRequired({"why": "final"})
    print("closed", account)
    return "closed"

def asked(requests):
    return [call.tool_name for call in requests.approvals + requests.calls]
"""


def lines(program):
    output = program.finish().splitlines()
    assert "The program goes on" not in program.stderr, program.stderr
    return output


def test_a_program_gets_the_same_with_the_hook_off_and_on(lab):
    source = [
        BASE,
        APPROVALS,
        """
        import gc, weakref
        from pydantic_ai.models.fallback import FallbackModel

        def agent_with(*wanted, model=None, **options):
            agent = Agent(model or scripted(*wanted), **options)

            @agent.tool
            def add(ctx: RunContext, a: int, b: int = 1):
                return [a + b, len(ctx.capabilities)]

            @agent.tool_plain
            def flaky():
                raise ModelRetry("again")

            @agent.tool_plain
            async def broken():
                raise KeyError("k")
            return agent

        def down(messages, info):
            raise ModelHTTPError(503, "down")

        async def down_streamed(messages, info):
            down(messages, info)
            yield

        async def cut_off(messages, info):
            yield "half"
            raise ConnectionError("cut")

        failing = FunctionModel(down, stream_function=down_streamed)
        agents = [
            agent_with(("add", {"a": 1}), ("flaky", {}), ("add", "{not json"), ("made_up", {})),
            agent_with(("broken", {})),
            agent_with(("flaky", {}), retries=0),
            agent_with(model=scripted(streams=False)),
            agent_with(model=failing),
            agent_with(model=FunctionModel(down, stream_function=cut_off)),
            agent_with(model=FallbackModel(failing, scripted())),
            Agent("test", output_type=list[int]),
            desk,
        ]
        for agent in agents:
            for entry in ENTRIES:
                try:
                    output, result, seen = drive(entry, agent, "hi")
                    told = [(part.part_kind, getattr(part, "content", None)) for part in parts(result.all_messages())]
                    print(entry, output, seen, told, result.usage)
                except Exception as error:
                    print(entry, repr(error), repr(error.__cause__))

        async def leave_early():
            named_in_iter, named_in_stream = Agent(scripted()), Agent(scripted())
            async with named_in_iter.iter("hi") as run:
                await anext(run)
            async with named_in_stream.run_stream("a long enough prompt") as result:
                pass
            print(named_in_iter.name, named_in_stream.name, run.result, result.is_complete)
        asyncio.run(leave_early())

        class Connection:
            pass
        deps = Connection()
        gone = weakref.ref(deps)
        desk.run_sync("hi", deps=deps)
        del deps
        gc.collect()
        print("freed", gone() is None)
        try:
            Agent().run_sync("hi")
        except UserError as error:
            print(error)
        """,
    ]
    off = lab.start(source)
    on, client = lab.record(source)
    assert on.stdout == off.finish()
    assert on.stderr == off.stderr
    assert "named_in_iter named_in_stream None False\nlooked\nfreed True" in on.stdout
    assert not [row for row in client.outline() if row.endswith("running")]
    assert client.history.runs[-1].entry.status == "error"


@pytest.mark.skipif(not importlib.util.find_spec("openai"), reason="openai is not installed")
def test_a_provider_gets_the_same_requests_with_the_hook_off_and_on(lab):
    source = """
    from pydantic_ai.capabilities import Hooks
    hooks = Hooks()

    @hooks.on.after_model_request
    async def seen(ctx, *, request_context, response):
        print("hook saw", request_context.model.model_name, len(response.parts))
        return response

    @hooks.on.model_request_error
    async def failed(ctx, *, request_context, error):
        raise error

    async def main():
        for capabilities in ([], [hooks]):
            agent = Agent("openai-chat:gpt-4o", capabilities=capabilities)
            agent.tool_plain(name="ping")(lambda: "pong")
            for entry in ("run", "run_stream", "run_stream_events"):
                output, result, seen = await drive_async(entry, agent, "hi")
                print(output, seen, result.usage, result.all_messages()[1].parts)
            async with agent.run_stream("hi") as result:
                async for _ in result.stream_text(debounce_by=None):
                    await result.cancel()
                    break
            print(result.cancelled, result.response.state)
    asyncio.run(main())
    """

    def reply(body):
        return calls(("ping", "{ }", "c1")) if len(body["messages"]) == 1 else says("It answered, all is well.")

    plain, watched = (lab.enter_context(Provider([reply])) for _ in range(2))
    off = lab.start([BASE, source], env=plain.env)
    on, client = lab.record([BASE, source], env=watched.env)
    assert (on.stdout, on.stderr, watched.requests) == (off.finish(), off.stderr, plain.requests)
    assert len(client.calls("model")) == len(watched.requests) == 16


def test_every_entry_point_shows_the_same_loop(lab):
    _, client = lab.record([BASE, SHOP, SHOP_EVERY_WAY])
    expected = []
    for entry in ENTRIES:
        expected += [
            "run shop ok",
            "  step UserPromptNode ok",
            "  step ModelRequestNode ok",
            "    model small ok",
            "  step CallToolsNode ok",
            "    tool refund ok",
            "  step ModelRequestNode ok",
            "    model small ok",
            *([] if entry in ("run_stream", "run_stream_sync") else ["  step CallToolsNode ok"]),
            "  step End ok",
        ]
    entries = [entry for entry in client.history.entries if entry.kind != "summary"]
    assert [f"{'  ' * e.depth}{e.kind} {e.name} {e.status}" for e in entries] == expected
    trail = client.history.runs[0].state_trail
    assert {node.name: node.kind for node in trail.nodes.values() if node.kind != "state"} == {"refund": "tool"}
    assert set(trail.edges) <= trail.declared
    for entry, run in zip(ENTRIES, client.history.runs, strict=True):
        assert run.entry.tokens > 0
        assert bool(run.last_model_call.chunks) == ("stream" in entry)


def test_retries_and_control_flow_are_shown_for_what_they_are(lab):
    source = """
    agent = Agent(scripted(("flaky", {}), ("add", {"a": "x"}), ("add", "{oops"), ("made_up", {})), name="retries")

    @agent.tool_plain(sequential=True)
    def flaky():
        raise ModelRetry("try later")

    @agent.tool_plain(sequential=True)
    def add(a: int): ...

    @agent.output_validator
    def check(ctx: RunContext, output: str):
        if not ctx.retry:
            raise ModelRetry("say it again")
        return output

    result = agent.run_sync("hi")
    print([part.outcome for part in result.all_messages()[2].parts])
    print(asked(desk.run_sync("hi").output))
    """
    program, client = lab.debug([BASE, APPROVALS, source], "error")
    met = []
    for _ in range(4):
        client.at()
        met.append((client.debugger.hold.name, client.data("print error.type"), client.data("print args")))
        if met[-1][0] == "flaky":
            client.do('return "fine"')
        else:
            assert ("Unknown tool name" if len(met) == 4 else "validation error") in client.data("print error.message")
            assert "already rejected" in client.refusal("retry")
            client.do("continue")
    assert met == [
        ("flaky", "ModelRetry", {}),
        ("add", "ToolRetryError", {"a": "x"}),
        ("add", "ToolRetryError", {"raw": "{oops"}),
        ("made_up", "ToolRetryError", {}),
    ]
    assert lines(program) == ["['success', 'retried', 'retried', 'retried']", "looked", "['close', 'refund']"]
    client.until(lambda: client.history.exited)
    shown = [(entry.kind, entry.name, entry.status) for entry in client.history.entries]
    assert ("tool", "close", "interrupted") in shown
    assert ("run", "desk", "interrupted") in shown
    assert [name for kind, name, _ in shown if kind == "emit"] == ["output retry"]


@pytest.mark.parametrize("order", ["before", "after"])
def test_listen_works_before_or_after_the_imports(lab, order):
    listen = "import agent_hook; agent_hook.listen()"
    pieces = [listen, "import pydantic_ai.messages", BASE, SHOP] if order == "before" else [BASE, SHOP, listen]
    _, client = lab.record([*pieces, 'shop.run_sync("hi", deps=Customer())'], env={"AGDBG": "0"})
    assert [entry.name for entry in client.history.tool_calls] == ["refund"]


def test_a_lost_seam_is_said_once_and_tools_are_still_held(lab):
    rename = """
    check = ModelRequestNode._check_counted_tokens
    del ModelRequestNode._check_counted_tokens
    agent_hook.listen(pause=True)
    ModelRequestNode._check_counted_tokens = check
    """
    program = lab.start([BASE, rename, SHOP, 'print(shop.run_sync("hi", deps=Customer()).output)'])
    client = lab.attach(program)
    assert client.at("wait", "break tool", "continue") == "before tool refund"
    client.do("set args.amount 1", "continue")
    assert lines(program) == ["refunded 1 basic", "hi | paid 1"]
    assert program.stderr.count("has no ModelRequestNode._check_counted_tokens") == 1
