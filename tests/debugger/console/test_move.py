import signal

import pytest

from tests.harness import eventually
from tests.programs import ONE_RUN, SHOP, TWO_TASKS, WITH_APPROVAL


def test_step_visits_every_call_about_to_start(lab):
    program, client = lab.debug([SHOP, ONE_RUN])
    assert [client.at(), *(client.at("step") for _ in range(5))] == [
        "before step triage",
        "before model ask",
        "before tool find_order",
        "before step act",
        "before tool refund",
        "the end",
    ]
    assert "refunded 8812 900" in program.finish()


def test_next_goes_over_nested_calls_and_finish_stops_after_the_call(lab):
    program, client = lab.debug([SHOP, ONE_RUN])
    assert client.at("next") == "before step act"
    assert client.at("s") == "before tool refund"
    assert program.stdout == ""
    assert client.at("finish") == "after tool refund"
    assert client.data("print result") == {"paid": 900}
    assert client.at("finish") == "after step act"
    assert client.at("finish") == "after run support"
    assert client.at("continue") == "the end"


def test_pause_holds_a_running_agent_and_continue_ends_the_pause(lab):
    program = lab.start([SHOP, "agent_hook.listen()\nfind_order('1')\nprint('ready')\ninput()", ONE_RUN])
    program.printed("ready")
    client = lab.attach(program)
    assert [call.args for call in client.calls("tool")] == [{"order": "1"}]
    client.do("pause")
    program.type()
    assert client.at() == "before step triage"
    assert client.at("continue") == "the end"


def test_stepping_follows_one_task_and_then_its_parent(lab):
    _, client = lab.debug(TWO_TASKS)
    first, second = client.holds(2)
    client.do(f"select {second.id}", "step")
    client.until(lambda: client.debugger.hold.stepped_from == second.id)
    assert client.data("print args") == {"who": "b", "n": 1}
    stepped = client.debugger.hold.id
    client.do(f"select {first.id}", "continue")
    client.holds(1)
    client.do(f"select {stepped}", "step", "wait")
    assert client.data("print args") == {"who": "main", "n": 0}


def test_stepping_follows_work_into_a_thread_pool_and_back(lab):
    _, client = lab.debug(
        [
            SHOP,
            """
            from concurrent.futures import ThreadPoolExecutor
            with agent_hook.run("pool"), ThreadPoolExecutor() as pool:
                find_order("1")
                pool.submit(refund, "1", 1).result()
                pool.submit(find_order, "2").result()
                ask([])
            """,
        ]
    )
    assert [client.at("step") for _ in range(3)] == ["before tool refund", "before tool find_order", "before model ask"]


def test_abort_passes_a_retry_loop_and_the_tool_never_runs(lab):
    program, client = lab.debug(
        [
            SHOP,
            """
            try:
                with agent_hook.run("loop"):
                    while True:
                        try:
                            refund("1", 1)
                        except Exception:
                            pass
            except agent_hook.Aborted:
                print("aborted")
            find_order("after")
            """,
        ],
        "tool refund",
    )
    assert client.at("abort") == "the end"
    assert program.finish() == "aborted\n"
    assert client.outline()[:2] == ["run loop aborted", "  tool refund aborted"]
    assert client.calls("tool")[-1].entry.status == "ok"


def test_abort_ends_every_branch_of_the_run(lab):
    program, client = lab.debug(TWO_TASKS)
    client.holds(2)
    client.do("abort")
    assert program.finish(code=1) == ""


def test_detach_succeeds_once_the_program_has_ended(lab):
    client = lab.attach(lab.launch([SHOP, ONE_RUN], "--break", "tool refund"))
    client.at()
    assert client.at("continue") == "the end"
    assert client.do("detach") == "the process exited"


def test_detach_clears_holds_and_breakpoints(lab):
    program, client = lab.debug([SHOP, ONE_RUN], "tool", "state")
    client.do("detach")
    assert "refunded" in program.finish()


def test_a_lost_client_releases_nothing_and_the_agent_says_how_to_attach(lab):
    program = lab.launch([SHOP, "input()", ONE_RUN], "--break", "tool refund")
    first = lab.attach(program, as_screen=True)
    program.type()
    hold = first.data("wait")
    assert "agdbg attach" not in program.stderr
    first.close()
    program.printed(f"held before tool refund. To attach: agdbg attach {program.pid}")
    second = lab.attach(program)
    assert second.data("wait") == hold
    assert "tool refund" in second.do("breaks")
    assert program.stdout == ""


def test_two_clients_see_one_intervention_and_the_second_answer_is_refused(lab):
    program, first = lab.debug([SHOP, ONE_RUN], "tool find_order", "tool refund")
    second = lab.attach(program)
    second.do("select 1")
    first.do('set args.order "77"')
    second.until(lambda: second.calls("intervention"))
    assert second.calls("intervention")[0].contents() == {"subject": "args.order", "before": "8812", "after": "77"}
    assert first.at("continue") == "before tool refund"
    second.until(lambda: [hold.id for hold in second.source.status.holds] == [2])
    assert "hold 1 has gone" in second.refusal("continue")
    assert program.stdout == ""


def test_a_cancelled_task_withdraws_its_hold(lab):
    program, client = lab.debug(
        """
        import asyncio, agent_hook

        @agent_hook.tool
        async def slow(): print("ran")

        async def main():
            task = asyncio.create_task(slow())
            await asyncio.to_thread(input)
            task.cancel()
            await asyncio.wait([task])
            print("cancelled", task.cancelled())
            await asyncio.to_thread(input)
        asyncio.run(main())
        """
    )
    client.do("select 1")
    program.type()
    client.holds(0)
    assert "has gone" in client.refusal("continue")
    program.printed("cancelled True")
    assert "ran" not in program.stdout


@pytest.mark.parametrize(
    "call", ["refund('1', 1)", "import asyncio\nasync def main(): refund('1', 1)\nasyncio.run(main())"]
)
def test_ctrl_c_ends_a_hold(lab, call):
    program, _ = lab.debug([SHOP, call])
    program.process.send_signal(signal.SIGINT)
    assert program.finish(code=-signal.SIGINT) == ""
    assert "KeyboardInterrupt" in program.stderr


def test_a_sync_hold_on_a_loop_warns_and_refuses_edits_that_could_not_run(lab):
    _, client = lab.debug(
        [
            SHOP,
            """
            import asyncio
            @agent_hook.tool
            async def first(n): ...
            async def second(): refund("1", 1)
            async def main(): await asyncio.gather(first(1), second())
            asyncio.run(main())
            """,
        ]
    )
    awaiting, blocking = client.holds(2)
    assert awaiting.warning is None
    assert "event loop" in blocking.warning
    assert f"hold {blocking.id} blocks the loop" in client.refusal("set args.n 2")


def test_breakpoint_holds_only_for_a_screen(lab):
    source = "import agent_hook\nagent_hook.listen()\ninput()\nagent_hook.breakpoint()\nprint('passed')"
    unwatched = lab.start(source)
    lab.attach(unwatched)
    unwatched.type()
    assert unwatched.finish() == "passed\n"
    watched = lab.start(source)
    client = lab.attach(watched, as_screen=True)
    watched.type()
    assert "agent.py:4" in client.do("wait")


def test_an_idle_run_refuses_to_move_and_detach_does_not_answer_it(lab):
    program = lab.launch([SHOP, WITH_APPROVAL])
    client = lab.attach(program)
    client.do("wait")
    for word in ("continue", "step", "next", "finish"):
        assert "send APPROVE | REJECT" in client.refusal(word)
    client.do("detach")
    assert [hold.kind for hold in client.source.status.holds] == ["idle"]


def test_death_is_reported_and_the_history_stays(lab, private_home):
    program, client = lab.debug([SHOP, ONE_RUN], "tool refund")
    program.kill()
    client.until(lambda: client.source.is_over)
    assert client.do("wait") == "the process died"
    assert client.data("print args") == {"order": "8812", "amount": 900}
    assert "ended" in client.refusal("continue")
    assert lab.agdbg_json("ps") == []
    eventually(lambda: not list((private_home / "live").iterdir()))


def test_a_mistyped_command_suggests_the_nearest(lab):
    _, client = lab.debug([SHOP, ONE_RUN])
    assert "did you mean continue?" in client.refusal("contineu")
    assert client.refusal("step 3") == "step takes no arguments"
    assert client.refusal("print") == "usage: print EXPR"
    assert "open: 1" in client.refusal("select 9")


THREE_QUESTIONS = """
import asyncio, agent_hook

async def ask(who):
    async with agent_hook.run(who):
        print(who, (await agent_hook.wait_for_event_async(["APPROVE", "REJECT"], prompt=who)).type)

async def main():
    await asyncio.gather(*map(ask, ["alice", "bob", "carol"]), return_exceptions=True)
asyncio.run(main())
"""


def test_an_answer_meant_for_a_run_that_was_just_answered_does_not_reach_the_next(lab):
    program = lab.launch(THREE_QUESTIONS)
    slow, quick = lab.attach(program), lab.attach(program)
    slow.holds(3), quick.holds(3)
    assert slow.data("wait")["prompt"] == "alice"
    quick.do("send REJECT")
    slow.holds(2)
    assert "hold 1 has gone" in slow.refusal("send APPROVE")
    slow.do("send APPROVE", "send REJECT")
    assert program.finish() == "alice REJECT\nbob APPROVE\ncarol REJECT\n"


def test_the_cursor_on_a_held_call_selects_its_hold(lab):
    program, client = lab.debug(TWO_TASKS, "tool if args.n == 0 and args.who != 'main'")
    client.do(f"goto {client.holds(2)[1].call}", "set args.n 7", "continue", "continue")
    assert {"fetched b 7", "fetched a 0"} <= set(program.finish().splitlines())


def test_abort_ends_the_chosen_run_and_not_its_siblings(lab):
    program = lab.launch(THREE_QUESTIONS.replace("async def main", "@agent_hook.trace\nasync def main"))
    client = lab.attach(program)
    client.holds(3)
    client.do("switch bob", "abort")
    assert [hold.prompt for hold in client.holds(2)] == ["alice", "carol"]
    client.do("send APPROVE", "send APPROVE")
    assert program.finish() == "alice APPROVE\ncarol APPROVE\n"


def test_a_shared_worker_goes_on_after_the_run_that_started_it_was_aborted(lab):
    program, client = lab.debug(
        [
            SHOP,
            """
            import queue, threading
            jobs, done = queue.Queue(), queue.Queue()
            def work():
                while True:
                    try:
                        done.put(refund(jobs.get(), 1))
                    except agent_hook.Aborted:
                        done.put(None)
            for order in "12":
                with agent_hook.run(order):
                    if order == "1":
                        threading.Thread(target=work, daemon=True).start()
                    jobs.put(order), done.get()
            """,
        ],
        "tool if args.order == '1'",
    )
    client.do("abort")
    assert program.finish() == "refunded 2 1\n"


@pytest.mark.parametrize(
    "start",
    [
        "with ThreadPoolExecutor() as pool: pool.submit(refund, '1', 1).result()",
        "Thread(target=refund, args=['1', 1]).start()\ninput()",
    ],
)
def test_one_ctrl_c_ends_a_program_whose_hold_is_on_another_thread(lab, start):
    program, _ = lab.debug(
        [SHOP, "from concurrent.futures import ThreadPoolExecutor\nfrom threading import Thread", start]
    )
    program.process.send_signal(signal.SIGINT)
    assert program.finish(code=-signal.SIGINT) == ""
