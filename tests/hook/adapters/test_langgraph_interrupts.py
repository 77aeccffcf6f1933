"""LangGraph's interrupts: answered inside the program's call, handed to the program, or resumed late."""

import importlib.util
import json
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import agdbg.demo
from tests.harness import PATIENCE, eventually
from tests.hook.adapters.langgraph_programs import (
    AGENT,
    BASICS,
    RUN,
    both_ways,
    finished,
    lines,
    needs_langgraph,
    piece,
)

pytestmark = needs_langgraph


def asked(client, *texts):
    """The ids of the idle entries whose prompts have these texts, once those are all there is."""

    def found():
        holds = client.source.status.holds
        matches = [next((hold.id for hold in holds if text in str(hold.prompt)), None) for text in texts]
        return len(holds) == len(texts) and all(matches) and matches

    client.until(found)
    return found()


def answer(client, answers):
    for hold, line in zip(asked(client, *answers), answers.values(), strict=True):
        client.do(f"select {hold}", line)


NESTED = piece("nested")

IN_PLACE = piece("in_place")


@both_ways
def test_parallel_nested_and_static_interrupts_are_answered_inside_the_call(lab, way):
    program, client = lab.debug([BASICS, NESTED, RUN[way], IN_PLACE], "interrupt", "error")
    name, limit = asked(client, "first name?", "limit?")
    run = client.history.runs[0]
    assert set(run.trail.position(client.history.last_seq).active) == {"sub", "sub.name", "limit"}
    client.do(f"select {limit}")
    assert "interrupt(" in client.debugger.hold.source_line
    assert "not JSON" in client.refusal("send resume plenty")
    client.do('send resume {"amount": 3}')
    client.until(lambda: any("must be even" in str(hold.warning) for hold in client.source.status.holds))
    client.do(f"select {name}")
    assert "not valid JSON" in client.refusal('send resume {"name":')
    answer(client, {"limit?": 'send resume {"amount": 4}', "first name?": "send resume Ada"})
    answer(client, {"last name?": 'send resume "King"'})
    answer(client, {"pay B?": "send resume no", "pay A?": "send resume yes"})
    for _ in range(2):
        answer(client, {"Next: sub.late": "send resume"})
        answer(client, {"Next: last": "send resume"})
    answer(client, {"functional?": "send resume 7"})

    finished(program)
    assert lines(program, "result") == ['{"log": ["Ada King"], "amount": 4}']
    assert lines(program, "ran") == ["early", "early", "early", "once"]
    assert sorted(lines(program, "paid")) == ["A yes", "B no"] and lines(program, "refunded") == ["C 1"]
    assert lines(program, "tools") == [json.dumps(["yes", "no", '{"paid": 1}'])]
    assert lines(program, "static") == [
        '[{"sub": {"log": ["late"]}}, {"last": {"log": ["last"]}}]',
        '{"log": ["late", "last"]}',
    ]
    assert lines(program, "functional") == ["7"]
    client.until(lambda: client.history.exited)
    assert [run.entry.status for run in client.history.runs] == ["ok"] * 5


APPROVALS = """
for mode in ("batched", "per_call"):
    approvals = HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode)
    graph = agent("A", "B", "C", middleware=[approvals], checkpointer=InMemorySaver())
    result = run(graph, ASK, thread("t"))
    out("told", "too much" in result["messages"][-1].text, list(result))

strict = HumanInTheLoopMiddleware({"refund": {"allowed_decisions": ["approve"]}})
run(agent("D", middleware=[strict], checkpointer=InMemorySaver()), ASK, thread("t"))
"""


@both_ways
def test_each_approval_of_the_middleware_is_its_own_entry(lab, way):
    program, client = lab.debug([BASICS, AGENT, RUN[way], APPROVALS], "interrupt")
    for _ in range(2):
        client.do(f"select {asked(client, *map(json.dumps, 'ABC'))[0]}")
        assert "amout" in client.refusal('send approve {"args": {"amout": 5}}')
        answer(
            client,
            {
                '"C"': 'send reject {"reason": "too much"}',
                '"B"': 'send approve {"args": {"amount": 5}}',
                '"A"': "send approve",
            },
        )
    asked(client, '"D"')
    assert "not accepted" in client.refusal("send reject")
    assert "args" in client.refusal('send approve {"args": {"amount": 5}}')
    client.do("send approve")
    finished(program)
    assert sorted(lines(program, "refunded")) == ["A 900", "A 900", "B 5", "B 5", "D 900"]
    assert lines(program, "told") == ['true ["messages"]'] * 2


@both_ways
@pytest.mark.parametrize("word", ["continue", "continue all"])
def test_continue_on_any_of_the_batched_approvals_hands_them_all_over(lab, way, word):
    source = """
    graph = agent("A", "B", middleware=[HumanInTheLoopMiddleware({"refund": True})], checkpointer=InMemorySaver())
    out(len(run(graph, ASK, thread("t"))["__interrupt__"][0].value["action_requests"]))
    """
    program, client = lab.debug([BASICS, AGENT, RUN[way], source], "interrupt")
    client.do(f"select {asked(client, *map(json.dumps, 'AB'))[1]}", word)
    assert finished(program) == ["2"]


HANDED_OVER = piece("handed_over")


@both_ways
def test_continue_and_detach_hand_the_interrupt_over_and_the_programs_resume_joins_the_run(lab, way):
    program, client = lab.debug([BASICS, NESTED, RUN[way], HANDED_OVER], "interrupt", "error")
    answer(client, {"limit?": "continue", "first name?": "send resume Ada"})
    client.until(lambda: any(hold.prompt == "last name?" for hold in client.source.status.holds))
    client.do(f"select {asked(client, 'last name?', 'limit?')[0]}", "continue")
    program.printed("got")
    asked(client, "last name?", "limit?")
    client.until(lambda: all(hold.confirm for hold in client.source.status.holds))
    program.type()
    answer(client, {"pay B?": "send resume debugger", "pay A?": "continue"})
    asked(client, "Next: last")
    client.do("detach")

    finished(program)
    assert lines(program, "got") == ['["last name?", "limit?"]', '["pay A?"]']
    assert lines(program, "result") == ['{"log": ["Ada King"], "amount": 2}']
    assert lines(program, "paid") == ["B debugger", "A program"]
    assert lines(program, "chunk") == ['{"early": null}', '{"__interrupt__": []}']
    recording = lab.open(next((lab.folder / "home").rglob(f"*-{client.history.header.pid}-*.jsonl")))
    assert [run.entry.status for run in recording.history.runs] == ["ok"] * 3
    assert "error" not in {entry.status for entry in recording.history.entries}


@pytest.mark.parametrize("way", ["sync", pytest.param("async", marks=pytest.mark.stacks)])
def test_the_programs_own_answer_neither_joins_a_late_send_nor_answers_the_next_question(lab, way):
    program = lab.start([BASICS, RUN[way], piece("late_race")])
    program.printed("ready 0")
    client = lab.attach(program)
    client.do("break state large")
    answer(client, {"pay 5?": "send resume debugger"})
    client.until(lambda: any(hold.kind == "hold" for hold in client.source.status.holds))
    program.type()
    program.printed("ready 1")
    client.do("delete 1", "continue")
    asked(client, "pay 900?")
    program.type()
    program.printed("ready 2")
    client.until(lambda: len(client.calls("fault")) == 2)
    program.type()

    program.finish()
    running, moved_on = lines(program, "refused")
    assert "still runs" in running and "now waits at another" in moved_on
    assert lines(program, "paid") == ['["small", "debugger"]', '["large", "program 2"]']


LATE = piece("late_attach")


def test_an_idle_thread_is_resumed_from_a_late_attach_after_a_confirmation(lab):
    program = lab.start([BASICS, AGENT, NESTED, LATE])
    program.printed("first")
    client = lab.attach(program)
    asked(client, '"A"', '"B"')
    assert "will not see the result" in client.debugger.hold.confirm
    assert f"Resume thread {client.debugger.run.thread_id} " in client.debugger.hold.confirm
    assert "already has this interrupt" in client.refusal("continue")
    client.debugger.frontend.agrees = False
    with pytest.raises(Exception, match="will not see the result"):
        client.do("send approve")
    client.debugger.frontend.agrees = True
    answer(client, {'"B"': "send reject", '"A"': "send approve"})
    client.until(lambda: client.history.runs[0].entry.status == "ok")
    program.type()

    program.printed("second")
    answer(client, {"Next: sub.late": "send resume"})
    answer(client, {"Next: last": "send resume"})
    client.until(lambda: client.history.runs[1].entry.status == "ok")
    program.type()

    answer(client, {"limit?": 'send resume {"amount": 3}'})
    client.until(lambda: any("must be even" in entry.name for entry in client.history.entries))
    answer(client, {"limit?": 'send resume {"amount": 4}'})
    client.until(lambda: client.history.runs[2].entry.status == "ok")
    program.type()

    program.printed("third")
    client.until(lambda: len(client.history.runs) == 5)
    client.until(lambda: [hold.run for hold in client.source.status.holds] == [client.history.runs[4].entry.seq])
    client.do(f"select {client.source.status.holds[0].id}")
    assert "no longer waits" in client.refusal("send resume Ada")
    program.type()
    finished(program)
    assert lines(program, "refunded") == ["A 900"]
    assert lines(program, "saved") == ["5", '{"log": ["late", "last"]}', '{"log": [], "amount": 4}']
    client.until(lambda: client.history.exited)
    assert [(run.thread_id, run.entry.status) for run in client.history.runs] == [
        ("sync", "ok"), ("async", "ok"), ("checked", "ok"), ("gone", "interrupted"), ("gone", "interrupted"),
        ("unread", "ok"),
    ]  # fmt: skip


WEB_APP = piece("web_app")


@pytest.mark.skipif(not importlib.util.find_spec("fastapi"), reason="fastapi is not installed")
def test_a_web_app_with_its_own_approval_endpoint(lab):
    requests = lab.enter_context(ThreadPoolExecutor())
    program = lab.launch([BASICS, AGENT, WEB_APP])
    [port] = eventually(lambda: lines(program, "port"))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(path):
        with opener.open(f"http://127.0.0.1:{port}/refunds/{path}", b"", PATIENCE) as response:
            return json.load(response)

    assert [post("A"), post("B")] == ["needs approval"] * 2
    client = lab.attach(program)
    _, late = asked(client, '"A"', '"B"')
    assert post("A/approve").endswith('{"paid": 900}')
    client.do(f"select {late}", 'send approve {"args": {"amount": 2}}')
    client.until(lambda: client.history.open_runs == 0)
    assert post("B/approve").endswith('{"paid": 2}')

    client.do("break interrupt")
    held = {order: requests.submit(post, order) for order in "CDE"}
    answered, handed_over, _ = asked(client, '"C"', '"D"', '"E"')
    client.do(f"select {answered}", "send approve", f"select {handed_over}", "continue")
    assert held["C"].result().endswith('{"paid": 900}')
    assert held["D"].result() == "needs approval"
    assert post("D/approve").endswith('{"paid": 900}')
    # The app's own answer also ends a hold, or a later `send` would run the tool again.
    assert post("E/approve").endswith('{"paid": 900}')
    client.holds(0)
    held["E"].result()

    assert lines(program, "refunded") == ["A 900", "B 2", "C 900", "D 900", "E 900"]
    client.until(lambda: client.history.open_runs == 0)
    assert sorted(run.thread_id for run in client.history.runs) == ["A", "B", "B", "C", "D", "E"]
    assert {(run.entry.name, run.entry.status) for run in client.history.runs} == {("refunds", "ok")}
    assert program.stderr.count("agdbg:") <= 1 and "Traceback" not in program.stderr, program.stderr


def test_the_demo_waits_for_its_manager_and_then_books(lab):
    source = Path(agdbg.demo.__file__).with_name("langgraph_agent.py").read_text()
    program, client = lab.debug(source, "interrupt", env={"AGDBG_DEMO_PACE": "0"})
    answer(client, {"Lisbon costs $520": "send resume"})
    asked(client, "Oslo costs $775")
    assert "LIS-2041" in program.stdout
    assert {"search.find_flight", "search.find_hotel", "book"} < {entry.name for entry in client.history.entries}
