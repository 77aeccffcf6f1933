"""The Agents SDK adapter: what it records, and that a program cannot tell it is there."""

import importlib.util
import json

import pytest

from tests.provider import Provider, calls, says

pytestmark = pytest.mark.skipif(importlib.util.find_spec("agents") is None, reason="openai-agents is not installed")

MODES = ("run", "sync", "streamed")
SHOP = """
    import asyncio, dataclasses, itertools, json
    import agents
    from agents import Agent, RunContextWrapper, Runner, RunState, function_tool
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
    from openai.types import responses

    MODES = ("run", "sync", "streamed")
    ran, events, ids = [], [], itertools.count(1)

    @dataclasses.dataclass
    class Customer:
        tier: str = "basic"

    @function_tool
    def refund(context: RunContextWrapper, order: str, amount: int = 1) -> str:
        '''Pays money back.'''
        ran.append(["refund", order, amount, getattr(context.context, "tier", None)])
        if amount > 500:
            raise ValueError("over the limit")
        return f"refunded {amount}"

    @function_tool(needs_approval=True)
    async def close(account: str) -> str:
        ran.append(["close", account])
        return f"closed {account}"

    def ask(name, arguments="{}", **named):
        return function_call(name, named or arguments, call_id=f"call_{next(ids)}")

    def script(*replies):
        steps = [[assistant_message(each)] if isinstance(each, str) else each for each in replies]
        return ScriptedModel(steps, default_usage=agents.Usage(requests=1, input_tokens=5, output_tokens=2))

    def verbatim(mode, item):
        '''For the kinds of item that `ScriptedModel` cannot stream by itself.'''
        response = responses.Response.model_construct(id="response", output=[item])
        [item] = response.output
        last = responses.ResponseCompletedEvent(type="response.completed", sequence_number=0, response=response)
        return ModelStep.stream([last]) if mode == "streamed" else [item]

    def go(mode, agent, given="hello", **options):
        async def streamed():
            result = Runner.run_streamed(agent, given, **options)
            async for event in result.stream_events():
                data = getattr(event, "data", None)
                events.append(data.model_dump(mode="json") if data else getattr(event, "name", event.type))
            return result

        if mode == "sync":
            return Runner.run_sync(agent, given, **options)
        return asyncio.run(streamed() if mode == "streamed" else Runner.run(agent, given, **options))

    def gist(items):
        texts = [item.get("output") or item.get("content") or item.get("name") for item in items]
        return [text[0].get("text") if isinstance(text, list) else text for text in texts]

    def report(**seen):
        deltas = [each["delta"] for each in events if "output_text.delta" in str(each)]
        print(json.dumps({"ran": ran, "text": "".join(deltas), **seen}, default=str))
        ran.clear()
        events.clear()

    def attempt(mode, agent, given="hello", **options):
        try:
            result = go(mode, agent, given, **options)
        except BaseException as error:
            return report(error=f"{type(error).__name__}: {error}", events=events)
        pending = [item.name for item in result.interruptions]
        history, usage = gist(result.to_input_list()), result.context_wrapper.usage
        sent = [gist(call.input) for call in getattr(agent.model, "calls", ())]
        report(final=result.final_output, history=history, pending=pending, sent=sent, events=events, usage=usage)
        return result
"""


def reports(program):
    output = program.finish()
    assert "The program goes on" not in program.stderr, program.stderr
    return [json.loads(line) for line in output.splitlines()]


def calls_of(client):
    return [row for row in client.outline() if row.split()[0] in ("run", "step", "model", "tool", "idle")]


EVERYTHING = """
    hooked = []

    def listener(base, label):
        async def note(name, *args):
            hooked.append([label, name, [each.name for each in args if any(each is own for own in mine)]])

        names = [name for name in dir(base.__origin__) if name.startswith("on_")]
        return type("Hooks", (base.__origin__,), {n: lambda self, *args, n=n, **_: note(n, *args) for n in names})()

    @function_tool(timeout=0.01)
    async def slow() -> str:
        await asyncio.Event().wait()

    @function_tool(timeout=0.01, timeout_error_function=lambda context, error: "too slow")
    async def slower() -> str:
        await asyncio.Event().wait()

    @function_tool(failure_error_function=None)
    def fatal() -> str:
        raise KeyError("fatal")

    @agents.input_guardrail
    async def forbid(context, agent, given):
        return agents.GuardrailFunctionOutput(output_info=None, tripwire_triggered=True)

    async def shout(context, text):
        return text.upper()

    before = [dict(vars(tool)) for tool in (refund, close)]
    for mode in MODES:
        billing = Agent(
            name="Billing",
            tools=[refund, slow, slower, agents.CustomTool("shout", "Shouts.", shout)],
            hooks=listener(agents.AgentHooks, "agent"),
            model=script(
                [ask("refund", order="A", amount=900)],
                [ask("refund", "{not json")],
                [ask("slow")],
                [ask("slower")],
                verbatim(mode, {"type": "custom_tool_call", "name": "shout", "input": "hey", "call_id": "custom"}),
                "Done.",
            ),
        )
        expert = Agent(name="Expert", tools=[refund], model=script([ask("refund", order="B")], "Fine."))
        triage = Agent(
            name="Triage",
            handoffs=[billing],
            tools=[expert.as_tool("consult", "Asks.")],
            model=script([ask("consult", input="well?")], [ask("transfer_to_billing")]),
        )
        mine = [triage, billing, refund, slow]
        result = attempt(mode, triage, context=Customer(), hooks=listener(agents.RunHooks, "run"))
        report(hooked=hooked, last=result.last_agent is billing)
        attempt(mode, Agent(name="Fatal", tools=[fatal], model=script([ask("fatal")])))
        attempt(mode, Agent(name="Down", model=script(ConnectionError("no model"))))
        attempt(mode, Agent(name="Loop", tools=[refund], model=script([ask("refund", order="C")])), max_turns=1)
        forbid.run_in_parallel = False
        attempt(mode, Agent(name="Guarded", input_guardrails=[forbid], model=script("Hi.")))
        closer = Agent(name="Closer", tools=[close], model=script([ask("close", account="D")], "Closed."))
        state = attempt(mode, closer).to_state()
        state.approve(state.get_interruptions()[0])
        attempt(mode, closer, state)
    report(untouched=before == [vars(tool) for tool in (refund, close)])
"""


def test_a_program_gets_the_same_with_the_hook_on_and_every_call_is_recorded(lab):
    plain = reports(lab.start([SHOP, EVERYTHING]))
    program, client = lab.record(["import agent_hook", SHOP, EVERYTHING])
    assert reports(program) == plain
    # An armed breakpoint that never fires takes other paths, in streams and at approvals.
    assert reports(lab.launch([SHOP, EVERYTHING], "--break", "model after if tokens < 0")) == plain
    assert plain[0]["final"] == "Done." and plain[1]["last"] and plain[-1]["untouched"]
    assert ["agent", "on_tool_start", ["Billing", "refund"]] in plain[1]["hooked"]

    model = "model ScriptedModel"
    expected = [
        "run Triage ok",
        "  step Triage ok",
        f"    {model} ok",
        "    tool consult ok",
        "      run Expert ok",
        "        step Expert ok",
        f"          {model} ok",
        "          tool refund ok",
        f"          {model} ok",
        f"    {model} ok",
        "  step Billing ok",
        *(
            row
            for tool in ("refund error", "refund error", "slow error", "slower error", "shout ok")
            for row in (f"    {model} ok", f"    tool {tool}")
        ),
        f"    {model} ok",
        *("run Fatal error", "  step Fatal error", f"    {model} ok", "    tool fatal error"),
        *("run Down error", "  step Down error", f"    {model} error"),
        *("run Loop error", "  step Loop error", f"    {model} ok", "    tool refund ok"),
        "run Guarded error",
        *("run Closer ok", "  step Closer ok", f"    {model} ok", "    idle approve | reject ok"),
        *("    tool close ok", f"    {model} ok"),
    ]
    assert calls_of(client) == expected * len(MODES)
    tools = client.calls("tool")
    assert [each.error.type for each in tools[2:6]] == [
        "ValueError",
        "ModelBehaviorError",
        "ToolTimeoutError",
        "ToolTimeoutError",
    ]
    assert tools[3].args == {"arguments": "{not json"}
    assert (tools[6].args, tools[6].result) == ({"input": "hey"}, "HEY")

    run = client.history.runs[0]
    trail = run.state_trail
    assert set(trail.edges) <= trail.declared
    assert {(edge.source, edge.target, edge.event) for edge in trail.edges} == {
        ("Triage", "Billing", "handoff"),
        ("Triage", "tool:consult", None),
        ("tool:consult", "run:Expert", None),
        *(("Billing", f"tool:{name}", None) for name in ("refund", "slow", "slower", "shout")),
    }
    assert all(trail.visits(part, client.history.last_seq) for part in (*trail.nodes, *trail.edges))
    assert trail.nodes["tool:refund"].kind == "tool" and trail.nodes["Triage"].initial
    assert run.entry.tokens == 10 * 7
    assert client.history.state(run) == {"tier": "basic"}


REAL_CLIENT = """
    import agent_hook

    @function_tool
    @agent_hook.tool
    def lookup(order: str) -> str:
        '''Finds an order.'''
        return "found"

    settings = agents.ModelSettings(temperature=0.5, include_usage=True, extra_headers={"x-tenant": "hidden-value"})
    for api in ("responses", "chat_completions"):
        agents.set_default_openai_api(api)
        for mode in MODES:
            agents.set_default_openai_client(openai.AsyncOpenAI(), use_for_tracing=False)
            agent = Agent(name="Clerk", instructions="Be brief.", model="small-1", model_settings=settings)
            agent.tools.append(lookup)
            report(final=go(mode, agent, session=agents.SQLiteSession("chat-7")).final_output)
"""


@pytest.mark.parametrize(
    "imports",
    [
        "import agent_hook; agent_hook.listen(); import agents, openai",
        "import agents, openai, agent_hook; agent_hook.listen()",
    ],
)
def test_requests_through_the_openai_client_count_once_and_read_as_a_conversation(lab, imports):
    provider = lab.enter_context(Provider([calls(("lookup", {"order": "A"})), says("It is on its way.")] * 6))
    program, client = lab.record([imports, SHOP, REAL_CLIENT], env=provider.env | {"AGDBG": ""})
    assert [each["final"] for each in reports(program)] == ["It is on its way."] * 6
    one_run = ["run Clerk ok", "  step Clerk ok", "    model small-1 ok", "    tool lookup ok", "    model small-1 ok"]
    assert calls_of(client) == one_run * 6
    assert {(run.entry.tokens, run.thread_id) for run in client.history.runs} == {(2 * 18, "chat-7")}
    models = client.calls("model")
    assert [bool(each.entry.chunks) for each in models[1::2]] == [False, False, True] * 2
    assert "hidden-value" not in json.dumps([each.args for each in models])
    for reply in models[1::2]:
        shown = client.do(f"show {reply.entry.seq}")
        for text in ("Be brief.", "hello", "lookup", "found", "It is on its way.", "temperature"):
            assert text in shown


def test_a_missing_seam_stops_a_paused_program_and_is_named_once_to_a_watched_one(lab):
    source = """
        import agent_hook
        from agents.run_internal import tool_execution

        # As if a release had moved it: the SDK works, but the name is not where the adapter looks.
        moved = vars(tool_execution).pop("_invoke_function_tool_with_metadata")
        agent_hook.listen()
        tool_execution._invoke_function_tool_with_metadata = moved
        for mode in ("run", "streamed"):
            attempt(mode, Agent(name="Clerk", tools=[refund], model=script([ask("refund", order="A")], "Paid.")))
    """
    named = "has no agents.run_internal.tool_execution._invoke_function_tool_with_metadata"
    paused = lab.start([SHOP, source.replace("listen()", "listen(pause=True)")])
    assert paused.finish(2) == "" and named in paused.stderr

    watched, client = lab.record([SHOP, source], env={"AGDBG": ""})
    assert [(each["final"], each["ran"]) for each in reports(watched)] == [("Paid.", [["refund", "A", 1, None]])] * 2
    assert watched.stderr.count(named) == 1
    assert (len(client.calls("model")), client.calls("tool")) == (4, [])


def test_a_package_of_the_program_that_is_also_called_agents_is_left_alone(lab):
    lab.write("", "agents/__init__.py")
    lab.write("class Runner: ...", "agents/run.py")
    program = lab.start("import agents.run", env={"AGDBG": "1"})
    program.finish()
    assert program.stderr == ""
