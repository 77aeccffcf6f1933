import json

import pytest

from tests.hook.adapters.dreadnode_programs import PRELUDE, PROVIDER, DreadnodeLab, needs_dreadnode

pytestmark = [needs_dreadnode, pytest.mark.timeout(600)]


@pytest.fixture
def lab(tmp_path, monkeypatch):
    with DreadnodeLab(tmp_path, monkeypatch) as lab:
        yield lab


EVERYTHING = """
    import agent_hook
    from dreadnode.agents.engines.native import NativeEngine

    @tool
    async def first() -> dict:
        await second_ran.wait()
        return {"after": "second"}

    @tool
    async def second() -> str:
        second_ran.set()
        return "before first"

    @tool
    @agent_hook.tool
    def decorated() -> str:
        did("decorated")
        return "once"

    @tool
    def broken() -> str:
        raise KeyError("gone")

    @tool(catch=False)
    def fatal() -> str:
        raise OSError("disk")

    @tool(catch=False)
    def give_up() -> str:
        raise Finish("enough")

    @tool
    def stop() -> str:
        return Stop("done")

    @tool
    def dump() -> str:
        return "line\\n" * 7000

    @tool
    async def delegate() -> Message:
        return Message("tool", (await make("inner", "from inside").run("go")).messages[-1].content, metadata={"a": 1})

    @hook(events.ToolStart)
    async def deny(event):
        return RetryWithFeedback(feedback="not allowed", tool_call_id=event.tool_call.id)

    @hook(events.GenerationStep)
    async def judge(event):
        verdicts = Fake(model="judge", params=GenerateParams(), replies=["bad", ValueError("unsure")])
        batch = await verdicts.generate_messages([event.messages] * 2, params=[verdicts.params] * 2)
        print([type(each).__name__ for each in batch])
        return Fail("judged bad")

    class Mood(events.AgentEvent):
        level: int

    class Moody(NativeEngine):
        async def run_loop(self, ctx):
            yield Mood(level=3)
            async for event in super().run_loop(ctx):
                yield event

    async def main():
        global second_ran
        second_ran = asyncio.Event()
        one_by_one = [[(name, "{}")] for name in ("decorated", "broken", "made_up", "dump", "delegate")]
        bad = [[("refund", '{"amount":"x"}')], [("refund", "{oops")]]
        tools = [first, second, decorated, broken, dump, delegate, refund, stop]
        agent = make("busy", [("first", "{}"), ("second", "{}")], *one_by_one, *bad, [("stop", "{}")], tools=tools)
        async with agent.stream("go") as stream:
            print([type(event).__name__ async for event in stream])
        report(agent.trajectory)
        for agent in [
            make("stalls", "hm", stop_conditions=[lambda steps: False], engine=Moody()),
            make("limited", [("lookup", '{"order":"A"}')], max_steps=1),
            make("failing", ValueError("no model")),
            make("fatal", [("fatal", "{}")], tools=[fatal]),
            make("quits", [("give_up", "{}")], tools=[give_up]),
            make("denied", [("refund", '{"amount":1}')], "sorry", hooks=[deny]),
            make("judged", "hi", hooks=[judge]),
            make("in_xml", '<tool-call name="lookup">{"order": "X"}</tool-call>', "ok", tool_mode="json-in-xml"),
            make("real", model=provider(429, {"content": "over http"}), backoff_base_factor=0, backoff_jitter=False),
        ]:
            report(await agent.run("go"))

    asyncio.run(main())
"""


def runs(client):
    """Each outermost run's rows, without their indentation."""
    found = {}
    for row in client.outline():
        if not row.startswith(" "):
            rows = found[row] = []
        else:
            rows.append(row.strip())
    return found


def step(model, *inside, status="ok"):
    return [f"step step {status}", f"model {model}", *inside]


def end(reason):
    return [f"step {reason} ok", "emit AgentEnd"]


def emitted(client, name):
    events = map(json.loads, client.source.file.read_text().splitlines())
    return [event["data"] for event in events if event["type"] == "emit" and event["name"] == name]


def test_runs_are_shown_unchanged_and_replay_without_running_anything(lab):
    source = [PRELUDE, PROVIDER, EVERYTHING]
    plain, done = lab.start(source).finish(), lab.done()
    program, client = lab.record(source)
    assert (program.stdout, lab.done()) == (plain, done)
    assert "agdbg: this version" not in program.stderr
    assert runs(client) == {
        "run busy ok": [
            *step("busy ok", "tool first ok", "tool second ok"),
            *step("busy ok", "tool decorated ok"),
            *step("busy ok", "tool broken error"),
            *step("busy ok", "tool made_up error"),
            *step("busy ok", "tool dump ok"),
            *step("busy ok", "tool delegate ok", "run inner ok", *step("inner ok"), *end("finished")),
            *step("busy ok", "tool refund error") * 2,
            *step("busy ok", "tool stop interrupted"),
            *end("finished"),
        ],
        "run stalls ok": ["emit Mood", *step("stalls ok"), "step stalled ok", "emit AgentStalled", *end("finished")],
        "run limited ok": [*step("limited ok", "tool lookup ok"), *end("max_steps_reached")],
        "run failing error": [*step("failing error", status="error"), *end("error")],
        "run fatal error": [*step("fatal ok", "tool fatal error", status="error"), *end("error")],
        "run quits ok": [*step("quits ok", "tool give_up interrupted"), *end("finished")],
        "run denied ok": [*step("denied ok", "emit ReactStep"), *step("denied ok"), *end("finished")],
        "run judged error": [*step("judged ok", "model judge ok", "emit ReactStep"), *end("error")],
        "run in_xml ok": [*step("in_xml ok", "tool lookup ok"), *step("in_xml ok"), *end("finished")],
        "run real ok": [
            *step("openai/gpt-4o error", "emit GenerationRetry", "model openai/gpt-4o ok"),
            *end("finished"),
        ],
    }
    assert emitted(client, "Mood") == [{"level": 3}]
    assert emitted(client, "ReactStep")[0]["reaction"]["feedback"] == "not allowed"
    assert "2 model calls · 35 tokens" in client.do("usage")
    first = client.calls("model")[0].usage
    assert (first.input_tokens, first.output_tokens, first.cache_read_tokens) == (10, 2, 4)
    assert client.calls("run")[2].result == {"stop_reason": "finished", "stalled": True, "output": "hm"}
    assert not client.data("lint")
    assert all(f" {code} " in client.do("findings") for code in ("stall", "budget-exhausted", "rate-limit"))

    assert lab.verify(source, client).stdout == plain
    assert lab.done() == []


def test_listening_after_the_imports_with_seams_missing(lab):
    source = """
        import agent_hook
        from dreadnode.agents.engines.base import AgentEngine

        Agent._backoff, Agent._ask = Agent._try_backoff, Agent._generate_once
        del Agent._try_backoff, Agent._generate_once
        agent = make("late", [("lookup", '{"order": "A"}')], "done", "shared")
        agent_hook.listen(pause=True)
        Agent._try_backoff, Agent._generate_once = Agent._backoff, Agent._ask

        class Foreign(AgentEngine):
            name = "foreign"

            async def run_loop(self, ctx):
                did("engine")
                yield events.GenerationStep(messages=[Message("assistant", "hi")], usage=Usage(input_tokens=7))
                yield events.AgentEnd(stop_reason="finished")

        async def main():
            for _ in range(2):
                report(await agent.run("go"))
            report(await make("foreign", engine=Foreign()).run("go"))

        asyncio.run(main())
    """
    program = lab.start([PRELUDE, source])
    client = lab.attach(program)
    assert client.at() == "before step step"
    assert "has no Agent._generate_once" in client.refusal("say hello")
    assert client.at("break tool", "continue") == "before tool lookup"
    assert client.at('set args.order "B"', "continue") == "the end"
    program.finish()
    client = lab.open(client.source.file)
    assert "lookup B" in lab.done()
    assert [program.stderr.count(f"has no Agent.{seam}") for seam in ("_generate_once", "_try_backoff")] == [1, 1]
    assert runs(client)["run foreign ok"] == ["emit GenerationStep", "emit AgentEnd"]
    assert "7 tokens" in client.do("usage")

    assert (
        "its engine runs the models and tools itself"
        in lab.verify([PRELUDE, source.replace("pause=True", "")], client, code=1).stderr
    )
    assert lab.done() == []


def test_listening_before_the_imports_with_a_script_and_the_pinned_openai_client(lab):
    source = """
        import openai
        from agent_hook.testing import script

        async def twice(agent):
            return await asyncio.gather(*(agent.run("go", trajectory=Trajectory()) for _ in range(2)))

        asks = {"tool_calls": [{"function": {"name": "refund", "arguments": {"amount": 5}}}]}
        with script(replies=[asks, GeneratedMessage.from_text("paid"), "bare"], results={"refund": ["scripted"]}):
            report(asyncio.run(make("scripted").run("go")))
            client = openai.OpenAI(api_key="none", base_url=provider().params.api_base)
            reply = client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": "hi"}])
            print(reply.choices[0].message.content)
        assert not os.path.exists("did.txt")

        from dreadnode.agents import Trajectory
        asyncio.run(twice(make("shared", *[[("refund", '{"amount": 1}')]] * 2, "one", "two")))
    """
    program, client = lab.record(
        ["import agent_hook; agent_hook.listen()", PRELUDE, PROVIDER, source], env={"AGDBG": "0"}
    )
    assert "('tool', 'scripted', [], []), ('assistant', 'paid'" in program.stdout
    assert program.stdout.endswith("bare\n")
    shared = ["run shared ok", *step("shared ok", "tool refund ok"), *step("shared ok"), *end("finished")]
    assert [row.strip() for row in client.outline()[-2 * len(shared) :]] == shared * 2
