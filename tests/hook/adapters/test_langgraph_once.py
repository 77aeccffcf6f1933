"""After `send`, sync code goes on and a coroutine starts over as on LangGraph's own resume. A replay agrees."""

import json
import signal
from importlib.util import find_spec

import pytest

from tests.hook.adapters.langgraph_programs import AGENT, BASICS, both_ways, finished, lines, needs_langgraph, piece
from tests.hook.adapters.test_clients import TALK, serve
from tests.hook.adapters.test_langgraph_interrupts import answer, asked

pytestmark = needs_langgraph

# Written once, with `await` and `async`, which the sync way leaves out.
BEFORE_THE_INTERRUPT = piece("before_the_interrupt")


def written(way, source):
    if way == "sync":
        changes = {"async ": "", "await ": "", ".ainvoke": ".invoke", ".astream": ".stream", "asyncio.run": ""}
        changes["asyncio.to_thread"] = "operator.call"
        for old, new in changes.items():
            source = source.replace(old, new)
    return [BASICS, source]


@both_ways
def test_sync_code_goes_on_and_a_coroutine_makes_its_calls_again(lab, way):
    source = written(way, BEFORE_THE_INTERRUPT)
    program, client = lab.debug(source, "interrupt", "error GraphInterrupt")
    for _ in range(2):
        for question, said in {"start?": "work", "first?": "one", "second?": "two", "where?": "left"}.items():
            answer(client, {question: f"send resume {said}"})
    answer(client, {"pay B?": "send resume yes"})
    answer(client, {"sure?": "send resume quite"})
    answer(client, {"advice?": "send resume wait"})
    answer(client, {"and you?": "send resume go"})
    printed = finished(program)

    first, second = ["charge A", "model", "model", "notify nobody"], ["charge A", "pages", "notify one"]
    attempts = [*first, *first, *second, *first, *second, "notify routing"] if way == "async" else [*first, *second]
    made = [*attempts, "notify routing"] * 2
    assert lines(program, "REAL")[: len(made)] == made
    assert sorted(lines(program, "REAL")[len(made) :]) == ["charge C", "confirm", "reserve B"]
    log = [{"orders": ["A", "mine"]}, "heard: hi", ["heard: ", "ho", ""], ["a", "b"], "one", "one", "two"]
    assert lines(program, "result") == [json.dumps({"log": log, "amount": 1})] * 2
    assert lines(program, "tools") == [json.dumps(["yes", '{"orders": ["C"]}'])]
    assert lines(program, "plain") == ['{"log": ["quite"]}', '{"log": ["wait", "go"]}']
    client.until(lambda: client.history.exited)
    assert len(client.calls("model")) == (13 if way == "async" else 5)
    assert [each.entry.status for each in client.calls("tool")].count("interrupted") == (way == "async")
    assert len(client.calls("tool")) == (34 if way == "async" else 16)
    assert lab.verify(source, client).stdout.splitlines() == [line for line in printed if not line.startswith("REAL")]


RESTARTED = piece("restarted")


def test_a_restart_gets_its_own_results_and_waits_on_threads_do_not_outlive_a_loop(lab):
    program, client = lab.debug([BASICS, RESTARTED], "interrupt")
    assert client.debugger.hold.warning.endswith("these run again: tool price")
    answer(client, {"go?": "send resume yes"})
    answer(client, {"end?": "send resume yes"})
    first, second, _ = asked(client, "crowd 0", "crowd 1", "crowd 2")
    client.do(f"select {second}", "send resume b", f"select {first}", "send resume a")
    finished(program)
    assert lines(program, "REAL") == ["A", "B"]
    assert lines(program, "result") == ['{"log": ["price of B", "yes"]}']
    assert lines(program, "crowd") == ['[["a"], ["b"]]']


OTHER_LIBRARIES = """
import agents, pydantic_ai
agents.set_tracing_disabled(True)

def pay(order: str, amount: float):
    out("REAL pay")
    return "paid"

pay.__name__ = "refund"

async def work(state):
    said = [(await Talk("chat", style, "async").loop())["text"] for style in ("create", "helper")]
    said.append((await pydantic_ai.Agent("openai-chat:small", tools=[pay]).run("hi")).output)
    said.append((await agents.Runner.run(agents.Agent("shop", tools=[agents.function_tool(pay)]), "hi")).final_output)
    return {"log": [*said, interrupt("fine?")]}

out(LOOP.run_until_complete(chain(Log, work).ainvoke({})))
"""


@pytest.mark.skipif(not all(map(find_spec, ("anthropic", "agents", "pydantic_ai"))), reason="a framework is missing")
def test_the_hold_names_the_calls_of_other_libraries_that_run_again(lab):
    provider = serve(lab)
    program, client = lab.debug([BASICS, TALK, OTHER_LIBRARIES], "interrupt", env=provider.env)
    assert "tool refund (4 calls)" in client.debugger.hold.warning
    client.do("send resume yes")
    assert finished(program) == ["REAL pay"] * 4 + [json.dumps({"log": ["All done here."] * 4 + ["yes"]})]
    assert len(provider.requests) == 16


HANDED_OVER = piece("partly_answered")


@both_ways
def test_answers_given_in_place_outlast_the_programs_own_resume(lab, way):
    program, client = lab.debug(written(way, HANDED_OVER), "interrupt")
    for question, line in {"tool?": "send resume a", "node?": "send resume b", "program?": "continue"}.items():
        answer(client, {question: line})
    assert finished(program) == ["REAL confirm", 'result {"log": ["a", "b", "c"]}']
    assert "tool confirm keeps its result as its node starts over" in program.stderr
    assert lab.verify(written(way, HANDED_OVER), client).stdout == 'result {"log": ["a", "b", "c"]}\n'


LATE = piece("late_send")


@both_ways
def test_a_late_send_is_repeated_in_a_replay(lab, way):
    source = written(way, AGENT + LATE)
    program = lab.launch(source)
    client = lab.attach(program)
    for count, sends in enumerate([['send approve {"args": {"amount": 5}}', "send reject"], ["send resume yes"]], 1):
        client.until(lambda count=count: len(client.history.runs) == 2 * count)
        run = client.history.runs[-1].entry

        def waiting(run=run):
            return [hold.id for hold in client.source.status.holds if hold.run == run.seq]

        client.until(lambda sends=sends: len(waiting()) == len(sends))
        for hold, line in zip(waiting(), sends, strict=True):
            client.do(f"select {hold}", line)
        client.until(lambda: client.history.runs[-1].entry.status == "ok")
        program.type()
    printed = finished(program)
    assert lines(program, "saved") == ["2", "5", "2", "4"] and lines(program, "refunded") == ["A 5"]
    replayed = lab.verify(source, client).stdout.splitlines()
    assert replayed == [line for line in printed if not line.startswith(("REAL", "refunded"))]


@pytest.mark.parametrize("call", ["graph.invoke({})", "asyncio.run(graph.ainvoke({}))"])
def test_one_ctrl_c_ends_parallel_interrupts_that_wait_on_threads(lab, call):
    source = f"""
        import agent_hook
        agent_hook.listen()
        builder = StateGraph(Log)
        for name in "ab":
            builder.add_node(name, lambda _, name=name: interrupt(name)).add_edge(START, name)
        graph = builder.compile()
        input()
        try:
            {call}
        except KeyboardInterrupt:
            out("stopped")
        """
    program = lab.start([BASICS, source])
    client = lab.attach(program)
    client.do("break interrupt")
    program.type()
    asked(client, "a", "b")
    program.process.send_signal(signal.SIGINT)
    assert finished(program) == ["stopped"]


CHANGING_ITS_INPUT = piece("changing_its_input")


def test_a_node_starts_over_on_its_input_as_it_was_and_an_edit_outlasts_it(lab):
    program, client = lab.debug([BASICS, CHANGING_ITS_INPUT], "interrupt", "tool")
    client.do('set state.tier "gold"', "continue")
    answer(client, {"pay A?": "send resume yes"})
    client.until(lambda: len(client.calls("tool")) == 2 and client.debugger.hold)
    client.do("continue")
    assert finished(program) == [
        *["refunded A 1"] * 2,
        "paid A yes plain",
        '{"queue": ["B"], "tries": 1, "tier": "gold"}',
    ]


ARMED_MIDWAY = """
own_code = interrupt.__code__
import agent_hook
agent_hook.listen()

def work(state):
    refund.invoke({"order": "1", "amount": 1})
    return {"log": [interrupt("ok?")]}

chain(Log, work, checkpointer=InMemorySaver()).invoke({}, thread("listened"))
out("untouched", interrupt.__code__ is own_code)
input()
out(chain(Log, work).invoke({}))
"""


def test_interrupt_is_left_alone_while_listening_and_can_be_armed_in_the_middle_of_a_node(lab):
    program = lab.start([BASICS, ARMED_MIDWAY])
    program.printed("untouched")
    client = lab.attach(program)
    client.do("break tool after")
    program.type()
    client.do(f"select {client.holds(2)[1].id}", "break interrupt", "continue")
    client.until(lambda: [hold.kind for hold in client.source.status.holds] == ["idle"] * 2)
    client.do(f"select {client.source.status.holds[1].id}", "send resume yes")
    assert finished(program) == ["refunded 1 1", "untouched true", "refunded 1 1", '{"log": ["yes"]}']


def test_tool_calls_that_share_an_id_are_each_asked_about(lab):
    source = """
    @tool
    def pay(order: str) -> str:
        "Asks."
        return order + interrupt(f"pay {order}?")

    def work(state):
        calls = [{"type": "tool_call", "name": "pay", "id": "call_0", "args": {"order": each}} for each in "ABB"]
        out([pay.invoke(call).content for call in calls])

    chain(Log, work).invoke({})
    """
    program, client = lab.debug([BASICS, source], "interrupt")
    for order, word in zip("ABB", "xyz", strict=True):
        answer(client, {f"pay {order}?": f"send resume {word}"})
    assert finished(program) == ['["Ax", "By", "Bz"]']


def test_what_an_entrypoint_returns_is_compared_in_a_replay(lab):
    source = """
    import agent_hook
    from langgraph.func import entrypoint
    entrypoint()(lambda _: {"paid": refund.invoke({"order": "1", "amount": 1}), "approved": True}).invoke(1)
    """
    _, client = lab.record([BASICS, source])
    lab.verify([BASICS, source], client)
    assert "result.approved" in lab.verify([BASICS, source.replace("True", "False")], client, code=1).stderr
