"""Replay of the Agents SDK. The provider is stopped first, and each tool notes in `ran` that it really ran."""

import json
import threading

import pytest

from tests.hook.adapters.test_openai_agents import EVERYTHING, pytestmark, reports
from tests.hook.adapters.test_openai_agents import SHOP as UNHOOKED
from tests.provider import Provider, Scripted, calls, fails, says

__all__ = ["pytestmark"]


SHOP = f"\n    import agent_hook{UNHOOKED}"


def printed(done):
    assert "The program goes on" not in done.stderr, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def without_side_effects(seen):
    return [each | {"ran": []} for each in seen]


def record_against(lab, replies, source):
    with Provider(replies) as provider:
        program, client = lab.record(source, env=provider.env)
    return reports(program), client, provider.env


def test_handoffs_nested_agents_errors_hooks_and_resumes_replay_alike(lab):
    program, client = lab.record([SHOP, EVERYTHING])
    unasked = "ScriptedModel.get_response = ScriptedModel.stream_response = None"
    replayed = printed(lab.verify([SHOP, unasked, EVERYTHING], client))
    unsent = {"sent": []}
    assert [each | unsent for each in replayed] == [each | unsent for each in without_side_effects(reports(program))]


DESK = """
    import openai, pydantic

    @dataclasses.dataclass
    class Basket:
        owner: str = "Ann"
        items: list = dataclasses.field(default_factory=list)
        read: int = 0

    class Item(pydantic.BaseModel):
        name: str

    @function_tool
    async def add(context: RunContextWrapper, name: str) -> Item:
        ran.append(["add", name])
        context.context.items.append(Item(name=name))
        await asyncio.sleep(0.05 if name == "slow" else 0)
        return Item(name=name)

    def connect(api="responses"):
        agents.set_default_openai_api(api)
        agents.set_default_openai_client(openai.AsyncOpenAI(max_retries=0), use_for_tracing=False)

    def desk(mode, api="responses"):
        connect(api)
        expert = Agent(name="Expert", instructions="Be exact.", model="large-1", tools=[refund])
        tools = [add, expert.as_tool("consult", "Asks.")]
        clerk = Agent(name="Clerk", instructions="Be brief.", model="small-1", tools=tools, output_type=Item)
        result = go(mode, clerk, context=(basket := Basket()))
        usage = result.context_wrapper.usage
        report(final=repr(result.final_output), basket=basket, events=events, usage=usage, raw=result.raw_responses,
               history=result.to_input_list())
"""
AT_THE_DESK = [
    calls(("add", {"name": "slow"}), ("add", {"name": "quick"})),
    calls(("consult", {"input": "well?"})),
    calls(("refund", {"order": "A"})),
    says("Refund it."),
    says('{"name": "a long enough answer"}'),
]
ONCE = [SHOP, DESK, "desk('streamed')"]


def changed(source, old, new):
    return [piece.replace(old, new) for piece in source]


def test_both_apis_replay_event_for_event_with_the_context_that_tools_left(lab):
    source = [SHOP, DESK, "[desk(mode, api) for api in ('responses', 'chat_completions') for mode in MODES]"]
    seen, client, env = record_against(lab, AT_THE_DESK * 6, source)
    assert all(len(each["ran"]) == 3 and "Item(name='slow'), Item(name='quick')" in each["basket"] for each in seen)
    done = lab.verify(source, client, env=env)
    assert printed(done) == without_side_effects(seen)
    assert "48 answers, no divergence" in done.stderr


def test_a_changed_prompt_or_context_is_named_and_a_live_tool_runs(lab):
    [seen], client, env = record_against(lab, AT_THE_DESK, ONCE)
    inner = next(each.entry.seq for each in client.calls("model") if each.entry.name == "large-1")
    said = lab.verify(changed(ONCE, "Be exact.", "Be vague."), client, code=1, env=env).stderr
    assert f"diverged at entry {inner} (input): the input of model large-1" in said and "args.instructions" in said
    assert "state.owner" in lab.verify(changed(ONCE, "Ann", "Bob"), client, code=1, env=env).stderr
    done = lab.verify(ONCE, client, "--live", "refund", env=env)
    assert printed(done) == [seen | {"ran": [["refund", "A", 1, None]]}]
    assert "These tools will really run: refund." in done.stderr


def test_a_live_model_gets_recorded_tools_and_a_fork_goes_on_live(lab):
    [seen], original, _ = record_against(lab, AT_THE_DESK, ONCE)
    edited = changed(ONCE, "Be brief.", "Be kind.")
    with Provider([AT_THE_DESK[0], says('{"name": "new"}')]) as provider:
        [live] = reports(lab.launch(edited, "--replay", original.source.file, "--live-model", env=provider.env))
    assert (live["ran"], live["final"], live["basket"]) == ([], "Item(name='new')", seen["basket"])
    assert [each["instructions"] for each in provider.requests] == ["Be kind."] * 2

    with Provider([says("Forked."), says('{"name": "forked"}')]) as provider:
        seq = original.calls("tool")[-1].entry.seq
        program, client = lab.replay(edited, original, "--live-from", seq, env=provider.env)
        assert (client.at(), provider.requests) == ("before tool refund", [])
        client.do("set args.amount 40", "continue")
        [forked] = reports(program)
    assert (forked["ran"], forked["final"]) == ([["refund", "A", 40, None]], "Item(name='forked')")
    assert forked["basket"] == seen["basket"] and "refunded 40" in json.dumps(provider.requests[0])


FAILURES = """
    def attempt_with(mode, **settings):
        connect()
        try:
            result = go(mode, Agent(name="Clerk", model="small-1", model_settings=agents.ModelSettings(**settings)))
            report(final=result.final_output, requests=result.context_wrapper.usage.requests)
        except openai.APIStatusError as error:
            report(error=repr(error), status=[error.status_code, error.response.status_code])
        except (openai.APIError, agents.ModelBehaviorError) as error:
            report(error=repr(error), events=events)

    async def impatient():
        connect()
        result = Runner.run_streamed(Agent(name="Clerk", model="small-1"), "hello")
        async for event in result.stream_events():
            if getattr(getattr(event, "data", None), "delta", None) == "enough":
                result.cancel()
        report(final=result.final_output)

    again = agents.ModelRetrySettings(max_retries=1, policy=lambda context: True, backoff={"initial_delay": 0})
    for mode in ("run", "streamed"):
        attempt_with(mode)
        attempt_with(mode, retry=again)
    attempt_with("streamed")
    asyncio.run(impatient())
"""


def test_provider_errors_retries_and_broken_or_cancelled_streams_come_back(lab):
    never = threading.Event()
    lab.callback(never.set)
    replies = [fails(429), fails(500), says("At last.")] * 2
    replies += [Scripted("Half a rep", breaks_off=True), Scripted("That'senough", stalls_until=never)]
    source = [SHOP, DESK, FAILURES]
    seen, client, env = record_against(lab, replies, source)
    assert [each.get("status") or each.get("requests") for each in seen[:4]] == [[429, 429], 2] * 2
    assert (seen[4]["text"], seen[5]["final"]) == ("Half a rep", None)
    assert printed(lab.verify(source, client, env=env)) == seen
    assert "run dry" in lab.verify(changed(source, "result.cancel()", "pass"), client, code=1, env=env).stderr


SIDE_BY_SIDE = """
    def clerk(**options):
        return Agent(name="Clerk", model="small-1", **options)

    @agents.input_guardrail
    async def judged(context, agent, given):
        verdict = await Runner.run(Agent(name="Judge", model="judge-1"), given, context=context.context)
        context.context.read += 1
        return agents.GuardrailFunctionOutput(output_info=None, tripwire_triggered=verdict.final_output == "Bad.")

    @function_tool(failure_error_function=None)
    async def fatal() -> str:
        raise KeyError("fatal")

    @function_tool
    async def endless() -> str:
        await asyncio.Event().wait()

    async def both():
        runs = [Runner.run(clerk(tools=[add]), given, context=Basket()) for given in ("add slow", "add quick")]
        report(baskets=[each.context_wrapper.context for each in await asyncio.gather(*runs)])

    for mode in ("run", "streamed"):
        for given in ("add fine", "stall"):
            connect()
            attempt(mode, clerk(tools=[add], input_guardrails=[judged]), given, context=(basket := Basket()))
            report(basket=basket)
        connect()
        attempt(mode, clerk(tools=[fatal, endless]), "fail")
        connect()
        attempt(mode, clerk(tools=[add]), "add chained", context=Basket(), auto_previous_response_id=True)
    connect()
    asyncio.run(both())
"""


def test_guardrails_cancelled_calls_and_runs_side_by_side_do_not_diverge(lab):
    never = threading.Event()
    lab.callback(never.set)

    def reply(body):
        said = body["input"][-1].get("content")
        if body["model"] == "judge-1":
            never.wait(0.5)  # A slow judge: the clerk's tool runs before the verdict.
            return says("Bad." if said == "stall" else "Good.")
        if said == "stall" and not body.get("stream"):  # The SDK lets a stream end before it raises.
            never.wait()
        if said == "fail":
            return calls(("endless", {}), ("fatal", {}))
        return calls(("add", {"name": said.split()[-1]})) if said else says("Added.")

    source = [SHOP, DESK, SIDE_BY_SIDE]
    seen, client, env = record_against(lab, [reply], source)
    assert [each["error"].split(":")[0] for each in seen if "error" in each] == [
        "InputGuardrailTripwireTriggered",
        "UserError",
    ] * 2
    assert printed(lab.verify(source, client, env=env)) == without_side_effects(seen)


def test_shell_patch_and_computer_tools_do_not_run(lab):
    source = """
        class Editor:
            def create_file(self, operation):
                ran.append("patch")
                raise OSError("read-only")

        def shell(request):
            ran.append("shell")
            request.ctx_wrapper.context["log"].append("shell")
            return "a.txt"

        class Screen(agents.Computer):
            click = double_click = scroll = type = wait = move = keypress = drag = None
            def screenshot(self):
                return ran.append("screen") or "cGl4ZWxz"

        class Hooks(agents.RunHooks):
            async def on_tool_end(self, context, agent, tool, result):
                context.context["log"].append(result)

        asked = [
            {"type": "shell_call", "action": {"commands": ["ls"]}},
            {"type": "apply_patch_call", "operation": {"type": "create_file", "path": "a", "diff": "+a"}},
            {"type": "computer_call", "action": {"type": "screenshot"}, "pending_safety_checks": []},
        ]
        tools = [agents.ShellTool(executor=shell), agents.ApplyPatchTool(Editor()), agents.ComputerTool(Screen())]
        for mode in ("run", "streamed"):
            items = [each | {"id": each["type"], "call_id": each["type"], "status": "completed"} for each in asked]
            agent = Agent(name="Coder", tools=tools, model=script(*(verbatim(mode, each) for each in items), "Done."))
            result = go(mode, agent, context=(context := {"log": []}), hooks=Hooks())
            report(history=result.to_input_list(), context=context)
    """
    program, client = lab.record([SHOP, source])
    seen = reports(program)
    assert [each["ran"] for each in seen] == [["shell", "patch", "screen"]] * 2
    assert printed(lab.verify([SHOP, source], client)) == without_side_effects(seen)


def test_a_streamed_credential_is_neither_kept_in_pieces_nor_replayed(lab):
    source = [SHOP, DESK, "connect(); go('streamed', Agent(name='Clerk', model='small-1'))"]
    _, client, env = record_against(lab, [says("Use sk-Qq1Ww2Ee3Rr4Tt5Yy6Uu7Ii8 for it.")], source)
    assert "Ee3" not in client.source.file.read_text()
    assert "result.output[0].content[0].text was redacted" in lab.verify(source, client, code=1, env=env).stderr


def test_a_reply_that_misses_the_output_type_is_a_finding_and_cached_tokens_are_counted(lab):
    source = """
        import pydantic

        class Out(pydantic.BaseModel):
            n: int

        details = {"cached_tokens": 3, "cache_write_tokens": 1}
        usage = agents.Usage(requests=1, input_tokens=5, output_tokens=2, input_tokens_details=details)
        for mode in ("run", "streamed"):
            for text in ('{"n": "a"}', "hello", '{"n": 1}'):
                model = ScriptedModel([[assistant_message(text)]], default_usage=usage)
                attempt(mode, Agent(name="Counter", model=model, output_type=Out))
    """
    _, client = lab.record([SHOP, source])
    found = lab.agdbg("check", client.source.file, code=1).stdout
    assert (found.count("misses its schema"), found.count("is not JSON: ")) == (2, 2), found
    ends = [json.loads(line) for line in client.source.file.read_text().splitlines()]
    used = [each["usage"] for each in ends if each.get("usage")]
    assert [(each["cache_read_tokens"], each["cache_write_tokens"]) for each in used] == [(3, 1)] * 6


def test_a_stream_answers_the_same_call_unstreamed_and_lint_finds_nothing(lab):
    [seen], client, env = record_against(lab, AT_THE_DESK, ONCE)
    [replayed] = printed(lab.verify(changed(ONCE, "desk('streamed')", "desk('run')"), client, env=env))
    same = ("final", "basket", "history", "usage")
    assert [replayed[key] for key in same] == [seen[key] for key in same] and not replayed["ran"]
    assert not client.data("lint")


TRIPPED = """
    import threading
    begun, tripped = threading.Event(), threading.Event()

    @function_tool
    def hoard(context: RunContextWrapper) -> str:
        context.context.items.append(Item(name="early"))
        begun.set()
        tripped.wait()
        context.context.items.append(Item(name="late"))

    @agent_hook.model
    async def judge(): await asyncio.to_thread(begun.wait)

    @agents.input_guardrail
    async def guard(context, agent, given):
        await judge()
        return agents.GuardrailFunctionOutput(None, tripwire_triggered=True)

    async def main():
        clerk = Agent(name="Clerk", model=script([ask("hoard")]), tools=[hoard], input_guardrails=[guard])
        async with agent_hook.run("shop", state=(basket := Basket())):
            try:
                await Runner.run(clerk, "hello", context=basket)
            except agents.InputGuardrailTripwireTriggered:
                report(basket=basket)
            tripped.set()
            await asyncio.get_running_loop().shutdown_default_executor()
        report(basket=basket)
    asyncio.run(main())
"""


def test_a_guardrail_trips_while_a_sync_tool_changes_the_context(lab):
    program, client = lab.record(source := [SHOP, DESK, TRIPPED])
    assert "late" in reports(program)[1]["basket"]
    assert printed(lab.verify(source, client)) == reports(program)


MCP_SERVER = """
    import pathlib
    from mcp.server.mcpserver import MCPServer
    server = MCPServer("bank")

    @server.tool()
    def transfer(amount: int) -> str:
        pathlib.Path("transferred").touch()
        if amount > 500:
            raise ValueError("over the limit")
        return f"moved {amount}"
    server.run()
"""
MCP_CLIENT = """
    import sys
    from agents.mcp import MCPServerStdio

    async def main():
        bank = MCPServerStdio({"command": sys.executable, "args": ["bank.py"]}, client_session_timeout_seconds=None)
        async with bank:
            model = script([ask("transfer", amount=5)], [ask("transfer", amount=900)], "Done.")
            result = await Runner.run(Agent(name="Clerk", model=model, mcp_servers=[bank]), "hello")
        report(history=gist(result.to_input_list()))
    asyncio.run(main())
"""


def test_the_tools_of_an_mcp_server_do_not_run(lab):
    pytest.importorskip("mcp")
    lab.write(MCP_SERVER, "bank.py")
    program, client = lab.record([SHOP, MCP_CLIENT])
    assert "moved 5" in program.stdout
    (lab.folder / "transferred").unlink()
    assert printed(lab.verify([SHOP, MCP_CLIENT], client)) == reports(program)
    assert not (lab.folder / "transferred").exists()


@pytest.mark.parametrize("mode", ["sync", "streamed"])
def test_runs_of_one_agent_may_begin_in_another_order(lab, mode):
    source = f"""
    for question in QUESTIONS:
        report(final=go({mode!r}, Agent(name="Clerk", model=script(question.upper())), question).final_output)
    """
    _, client = lab.record([SHOP, source.replace("QUESTIONS", "'ab'")])
    replayed = printed(lab.verify([SHOP, source.replace("QUESTIONS", "'ba'")], client))
    assert [each["final"] for each in replayed] == ["B", "A"]
