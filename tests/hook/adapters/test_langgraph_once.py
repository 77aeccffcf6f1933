"""After `send`, sync code goes on and a coroutine starts over as on LangGraph's own resume. A replay agrees."""

import json
import signal
from importlib.util import find_spec

import pytest

from tests.hook.adapters.langgraph_programs import AGENT, BASICS, both_ways, finished, lines, needs_langgraph
from tests.hook.adapters.test_clients import TALK, serve
from tests.hook.adapters.test_langgraph_interrupts import answer, asked

pytestmark = needs_langgraph

# Written once, with `await` and `async`, which the sync way leaves out.
BEFORE_THE_INTERRUPT = """
import agent_hook, uuid

class Counted(Scripted):
    def _stream(self, *given, **options):
        out("REAL model")
        return super()._stream(*given, **options)

@tool
def charge(order: str) -> dict:
    "Charges."
    out("REAL charge", order)
    return {"orders": [order]}

@agent_hook.tool
async def notify(text):
    out("REAL notify", text)
    if text == "nobody":
        raise LookupError(text)
    return text

@agent_hook.tool
def pages():
    out("REAL pages")
    yield from "ab"

async def work(state):
    charged = await charge.ainvoke({"order": "A"})
    charged["orders"].append("mine")
    reply = await Counted().ainvoke("hi")
    streamed = [chunk.text async for chunk in Counted().astream("ho")]
    try:
        await notify("nobody")
    except LookupError:
        pass
    first = interrupt("first?")
    await charge.ainvoke({"order": "A"})
    log = [charged, reply.text, streamed, list(pages()), first, await notify(first)]
    return {"log": [*log, interrupt("second?")]}

async def route(state):
    await notify("routing")
    return interrupt("where?")

async def enter(state):
    return interrupt("start?")

inner = StateGraph(Log).add_node(work).add_node("left", lambda _: {"amount": 1})
inner = inner.add_conditional_edges(START, enter).add_conditional_edges("work", route).compile()

@tool
def pay(order: str) -> str:
    "Asks midway."
    out("REAL reserve", order)
    return interrupt(f"pay {order}?")

@agent_hook.tool
def confirm():
    out("REAL confirm")
    return interrupt("sure?")

@agent_hook.tool
async def consult():
    return interrupt("advice?")

async def twice(state):
    return {"log": [await consult(), interrupt("and you?")]}

async def main():
    graph = chain(Log, ("sub", inner), checkpointer=InMemorySaver())
    out("result", await graph.ainvoke({}, thread("t")))
    graph = chain(Log, ("sub", inner))
    out("result", [chunk async for chunk in graph.astream({}, stream_mode="values")][-1])
    wants = [("pay", {"order": "B"}), ("charge", {"order": "C"})]
    model = lambda state: {"messages": [Scripted(wants=wants).invoke(state["messages"])]}
    graph = chain(MessagesState, ("model", model), ("tools", ToolNode([pay, charge])), checkpointer=InMemorySaver())
    out("tools", [each.text for each in (await graph.ainvoke(ASK, thread("t")))["messages"][2:]])
    out("plain", await chain(Log, ("ask", lambda _: {"log": [confirm()]})).ainvoke({}))
    out("plain", await chain(Log, twice).ainvoke({}))

asyncio.run(main())
"""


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


RESTARTED = """
orders = iter("AB")

@tool
async def price(order: str) -> str:
    "Gets another order at each attempt."
    out("REAL", order)
    return f"price of {order}"

async def work(state):
    return {"log": [await price.ainvoke({"order": next(orders)}), interrupt("go?")]}

async def read_events():
    builder = StateGraph(Log).add_node(work).add_edge(START, "work")
    graph = builder.add_conditional_edges("work", lambda state: interrupt("end?") and END).compile()
    return [event async for event in graph.astream_events({})][-1]["data"]["output"]

out("result", asyncio.run(read_events()))

async def crowd():
    graph = chain(Log, ("ask", lambda state: {"log": [interrupt(f"crowd {state['amount']}")]}))
    *answered, dropped = [asyncio.create_task(graph.ainvoke({"amount": at})) for at in range(3)]
    out("crowd", [each["log"] for each in await asyncio.gather(*answered)])
    dropped.cancel()

asyncio.run(crowd())
"""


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


HANDED_OVER = """
@tool
def confirm() -> str:
    "Asks."
    said = interrupt("tool?")
    out("REAL confirm")
    return said

async def work(state):
    return {"log": [await confirm.ainvoke({}), interrupt("node?"), interrupt("program?")]}

async def main():
    graph = chain(Log, work, checkpointer=InMemorySaver())
    [asked] = (await graph.ainvoke({}, thread("t")))["__interrupt__"]
    out("result", await graph.ainvoke(Command(resume={asked.id: "c"}), thread("t")))

asyncio.run(main())
"""


@both_ways
def test_answers_given_in_place_outlast_the_programs_own_resume(lab, way):
    program, client = lab.debug(written(way, HANDED_OVER), "interrupt")
    for question, line in {"tool?": "send resume a", "node?": "send resume b", "program?": "continue"}.items():
        answer(client, {question: line})
    assert finished(program) == ["REAL confirm", 'result {"log": ["a", "b", "c"]}']
    assert lab.verify(written(way, HANDED_OVER), client).stdout == 'result {"log": ["a", "b", "c"]}\n'


LATE = """
@tool
def pay(order: str) -> str:
    "Asks."
    said = interrupt(f"pay {order}?")
    out("REAL pay")
    return said

async def main():
    approvals = HumanInTheLoopMiddleware({"refund": True})
    asking = create_agent(Scripted(wants=[("pay", {"order": "C"})]), [pay], checkpointer=InMemorySaver())
    for graph in agent("A", "B", middleware=[approvals], checkpointer=InMemorySaver()), asking:
        await graph.ainvoke(ASK, thread("program"))
        out("got", list(await graph.ainvoke(ASK, thread("late"))))
        await asyncio.to_thread(sys.stdin.readline)
        for name in ("program", "late"):
            out("saved", len(graph.get_state(thread(name)).values["messages"]))

asyncio.run(main())
"""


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


CHANGING_ITS_INPUT = """
class Work(TypedDict):
    queue: list
    tries: int
    tier: str

async def work(state):
    order = state["queue"].pop(0)
    state["tries"] += 1
    await refund.ainvoke({"order": order, "amount": 1})
    out("paid", order, interrupt(f"pay {order}?"), state["tier"])
    return {"queue": state["queue"], "tries": state["tries"]}

out(asyncio.run(chain(Work, work).ainvoke({"queue": ["A", "B"], "tries": 0, "tier": "plain"})))
"""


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
