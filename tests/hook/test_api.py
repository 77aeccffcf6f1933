"""The public API, in real processes, judged by the recording and by what the program printed."""

import stat
import sys

import pytest

from agdbg.sources.recording import recordings
from tests.programs import ONE_RUN, SHOP, WITH_APPROVAL, source_of

EVERY_KIND_OF_FUNCTION = source_of("hook/programs/every_kind_of_function.py")


def test_a_program_behaves_the_same_with_the_hook_on(lab):
    off = lab.start(EVERY_KIND_OF_FUNCTION).finish()
    program, client = lab.record(EVERY_KIND_OF_FUNCTION)
    assert (program.stdout, program.stderr) == (off, "")
    assert "xx (a: int, /, b: str = 'x') -> str Docs. plain\nTrue True True" in off
    assert client.outline() == [
        "run agent.py ok",
        "  tool renamed ok",
        "  step generator ok",
        "  step generator cancelled",
        "  model coroutine ok",
        "  model async_generator ok",
        "  model async_generator cancelled",
        "  function Store.get ok",
        "  function Store.make ok",
        "  function Store.name ok",
        "  tool failing error",
        "  tool renamed error",
    ]
    assert client.calls("model")[1].result == "a b"
    assert "raise boom" in client.calls("tool")[1].error.traceback
    assert "agent_hook/" not in client.calls("tool")[1].error.traceback
    assert client.calls("tool")[2].args == {"a": 1, "wrong": 2, "b": "x"}


def test_off_means_no_thread_file_or_third_party_import(lab, private_home):
    program = lab.start(
        [
            "import sys, threading\nbefore = set(sys.modules)",
            SHOP,
            ONE_RUN,
            """
            with agent_hook.run("r") as run:
                agent_hook.enter("s"), agent_hook.emit("e"), agent_hook.snapshot("l"), agent_hook.breakpoint()
                agent_hook.usage(input_tokens=1)
                run.send("REJECT", Rejection("no"))
                print(agent_hook.wait_for_event({"REJECT": Rejection}))
            loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
            print(sorted(loaded - sys.stdlib_module_names), threading.active_count(), "socket" in loaded)
            """,
        ]
    )
    assert program.finish().splitlines()[-2:] == [
        "Event(type='REJECT', data=Rejection(reason='no', severity=1))",
        "['agent_hook'] 1 False",
    ]
    assert not private_home.exists()


@pytest.mark.parametrize("library", ["asyncio", "trio"])
def test_overlapping_runs_keep_their_own_calls_and_cancellation_passes_through(lab, library):
    program, client = lab.record(
        f"""
        import anyio, agent_hook

        @agent_hook.tool
        async def wait(who, event):
            await event.wait()

        async def agent(who, mine, other):
            async with agent_hook.run(who):
                other.set()
                await wait(who, mine)
                with anyio.move_on_after(0) as scope:
                    await wait(who, anyio.Event())
                print(scope.cancelled_caught)

        async def main():
            a, b = anyio.Event(), anyio.Event()
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(agent, "a", a, b)
                tasks.start_soon(agent, "b", b, a)
        anyio.run(main, backend="{library}")
        """
    )
    assert program.stdout == "True\nTrue\n"
    assert sorted((call.entry.run.name, call.args["who"], call.entry.status) for call in client.calls("tool")) == [
        ("a", "a", "cancelled"), ("a", "a", "ok"), ("b", "b", "cancelled"), ("b", "b", "ok"),
    ]  # fmt: skip
    assert all("event.wait()" in call.error.traceback for call in client.calls("tool") if call.error)


def test_a_trio_task_can_be_held_edited_and_stepped(lab):
    program, client = lab.debug(
        """
        import trio, agent_hook
        @agent_hook.tool
        async def show(n: int): print(n)
        async def main():
            await show(1)
            await show(2)
        trio.run(main)
        """
    )
    assert client.at("set args.n 7", "step") == "before tool show"
    client.do("continue")
    assert program.finish() == "7\n2\n"


def test_threads_and_a_shared_pool_stay_in_the_run_that_gave_them_work(lab):
    _, client = lab.record(
        [
            SHOP,
            """
            import threading
            from concurrent.futures import ThreadPoolExecutor
            with ThreadPoolExecutor(1) as pool:
                for name in ("first", "second"):
                    with agent_hook.run(name):
                        pool.submit(find_order, name).result()
                        thread = threading.Thread(target=find_order, args=[name])
                        thread.start(), thread.join()
                pool.submit(find_order, "agent.py").result()
            """,
        ]
    )
    assert [call.entry.run.name for call in client.calls("tool")] == [
        call.args["order"] for call in client.calls("tool")
    ]
    assert len(client.calls("tool")) == 5


def test_runs_nest_and_tokens_add_up(lab):
    _, client = lab.record(
        [
            SHOP,
            """
            @agent_hook.model
            def silent(): agent_hook.usage(input_tokens=3, output_tokens=4, model="m")
            with agent_hook.run("outer"):
                silent()
                agent_hook.usage(output_tokens=1000)
                with agent_hook.run("inner"):
                    ask([])
                    agent_hook.emit("paid", {"n": 1})
            """,
        ]
    )
    assert client.outline() == [
        "run outer ok",
        "  model silent ok",
        "  run inner ok",
        "    model ask ok",
        "    emit paid",
    ]
    assert [run.entry.tokens for run in client.history.runs] == [1127, 120]


def test_logging_shows_under_its_step_and_works_as_before(lab):
    source = [SHOP, ONE_RUN, "logging.basicConfig(format='mine: %(message)s', level='DEBUG')\nlogging.info('after')"]
    program, client = lab.record(source)
    assert program.stderr == "paying 900\nmine: after\n"
    (record,) = client.calls("log")
    assert (record.entry.parent.name, record.first.message) == ("act", "paying 900")


def test_chunks_show_while_the_stream_is_open(lab):
    program = lab.launch(
        """
        import agent_hook
        @agent_hook.model
        def talk():
            yield "first words "
            input()
            yield {"choices": [{"delta": {"content": "last"}}]}
            yield {"choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 2}}
        list(talk())
        """
    )
    client = lab.attach(program)
    client.until(lambda: any(entry.chunks for entry in client.history.entries))
    assert "first words" in client.do("show")
    program.type()
    client.do("wait")
    assert client.calls("model")[0].result["text"] == "first words last"
    assert client.calls("model")[0].entry.tokens == 3


@pytest.mark.parametrize(
    "state",
    ["s = Plain()", "s = Data()", "s = Model()", "plain = Plain(); s = lambda: plain"],
)
def test_any_kind_of_state_is_snapshotted_and_editable(lab, state):
    program, client = lab.debug(
        f"""
        import dataclasses, threading, pydantic, agent_hook
        class Plain:
            def __init__(self): self.n, self._lock = 0, threading.Lock()
        @dataclasses.dataclass
        class Data: n: int = 0
        class Model(pydantic.BaseModel): n: int = 0
        {state}
        live = s() if callable(s) else s
        @agent_hook.step
        def bump(state): state.n += 1
        with agent_hook.run("r", state=s):
            bump(live)
        print(live.n)
        """
    )
    assert client.data("print args") == {"state": {"n": 0}}
    client.do("set state.n 10", "continue", "wait")
    assert program.finish() == "11\n"
    assert [each["after"] for each in client.data("blame state.n")] == [0, 10, 11]


def test_without_a_state_the_message_list_is_the_state_and_history_is_not_rewritten(lab):
    _, client = lab.record(
        [
            SHOP,
            """
            messages = [{"role": "user", "content": "original"}]
            with agent_hook.run("r"):
                messages.append(ask(messages))
                messages[0]["content"] = "rewritten"
            """,
        ]
    )
    assert client.calls("model")[0].args == {"messages": [{"role": "user", "content": "original"}]}
    assert client.data("print [len(state.messages), state.messages[0].content]") == [2, "rewritten"]


def test_a_large_value_that_is_resent_is_stored_once(lab):
    _, client = lab.record(
        [
            SHOP,
            """
            import base64, random
            image = "data:image/png;base64," + base64.b64encode(random.Random(0).randbytes(3_750_000)).decode()
            messages = [{"role": "user", "content": image}]
            with agent_hook.run("r"):
                for turn in range(300):
                    messages.append(ask(messages))
            """,
        ]
    )
    assert recordings()[0].stat().st_size < 5_500_000
    assert "<image/png, 3.8 MB>" in client.do("show")
    assert len(client.calls("model")[-1].args["messages"]) == 300


def test_credentials_reach_neither_disk_nor_wire(lab, private_home):
    key = "sk-" + "Zz9" * 12
    program = lab.start(
        f"""
        import logging, sys, agent_hook
        agent_hook.listen(redact=["ssn"])
        KEY = {key!r}

        @agent_hook.model
        def talk():
            yield from (KEY[:9], KEY[9:], " end")

        @agent_hook.tool
        def fetch(url, headers, password, max_tokens, ssn):
            logging.error("using %s", KEY)
            raise ValueError("rejected " + KEY)

        with agent_hook.run("r", state={{"note": "key " + KEY}}):
            print("".join(talk()) == KEY + " end")
            try:
                fetch(f"https://u:{{sys.argv[2]}}@host/", {{"X-Api-Key": sys.argv[2]}}, sys.argv[2], 5, sys.argv[2])
            except ValueError:
                agent_hook.wait_for_event(["GO"], prompt=KEY)
        """,
        "--password",
        "hunter22",
    )
    client = lab.attach(program)
    wire = client.do("wait") + str(client.source.status)
    files = [path for path in private_home.rglob("*") if path.is_file()]
    for text in (wire, *(path.read_text() for path in files)):
        assert "Zz9" not in text and "hunter22" not in text
    assert client.calls("tool")[0].args["max_tokens"] == 5
    assert program.stdout == "True\n"
    assert {stat.S_IMODE(path.stat().st_mode) for path in (private_home, *private_home.rglob("*"))} == {0o600, 0o700}


@pytest.mark.parametrize("hook", ["0", "1"])
def test_the_program_can_answer_its_own_wait(lab, hook):
    program = lab.start(
        [
            SHOP,
            """
            import threading
            def refusal(*event):
                try:
                    run.send(*event)
                except agent_hook.Refused as refused:
                    print(refused)
            def answer():
                while not run.accepts: pass
                refusal("NOPE")
                refusal("REJECT", {"reason": 1})
                run.send("reject", {"reason": "no"})
            with agent_hook.run("r") as run:
                threading.Thread(target=answer).start()
                print(agent_hook.wait_for_event({"REJECT": Rejection}).data)
                refusal("REJECT", {"reason": "a second click"})
                try:
                    agent_hook.wait_for_event({"REJECT": Rejection}, timeout=0.01)
                except TimeoutError as error:
                    print(error)
            """,
        ],
        env={"AGDBG": hook},
    )
    assert program.finish().splitlines() == [
        "NOPE is not accepted. Accepted: REJECT",
        'REJECT.reason: 1 breaks the constraint type "string"',
        "Rejection(reason='no', severity=1)",
        "the run r is not idle, and its last wait for REJECT is over",
        "none of these events came in time: REJECT",
    ]


def test_listen_can_be_repeated_renamed_and_paused(lab):
    program = lab.start([SHOP, "agent_hook.listen()\nagent_hook.listen('shop', pause=True)", WITH_APPROVAL])
    program.printed("held before step triage")
    assert [(row["name"], row["status"]) for row in lab.agdbg_json("ps")] == [("shop", "held")]
    assert len(recordings()) == 1


def test_a_fault_in_the_hook_costs_one_line(lab):
    program = lab.start(
        [
            SHOP,
            "with agent_hook.run('r', state=lambda: 1 / 0, machine=[]):\n    print(find_order('1'), find_order('2'))",
        ],
        env={"AGDBG": "1"},
    )
    assert "'order': '2'" in program.finish()
    assert len(program.stderr.splitlines()) == 1
    client = lab.open(recordings()[0])
    assert len(client.calls("tool")) == 2
    assert "ZeroDivisionError" in client.calls("fault")[0].entry.name


def test_an_unusable_home_costs_one_line(lab):
    program = lab.start([SHOP, ONE_RUN], env={"AGDBG": "1", "AGDBG_HOME": str(lab.write("", "a-file"))})
    assert "refunded" in program.finish()
    assert [line for line in program.stderr.splitlines() if "agdbg" in line] == [program.stderr.splitlines()[0]]


def test_holds_work_when_the_disk_is_full(lab):
    fill = "import resource\nagent_hook.listen(pause=True)\nresource.setrlimit(resource.RLIMIT_FSIZE, (400, 400))"
    program = lab.start([SHOP, fill, "agent_hook.emit('x', 'y' * 500)\nrefund('1', 9)"])
    client = lab.attach(program)
    assert client.at() == "before tool refund"
    assert client.source.status.lost_events > 0
    client.do("set args.amount 2", "continue")
    assert program.finish() == "refunded 1 2.0\n"
    assert program.stderr.count("cannot write the recording") == 1


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_child_process_has_its_own_recording(lab, method):
    lab.record(
        [
            SHOP,
            f"""
            import multiprocessing
            if __name__ == "__main__":
                with agent_hook.run("parent"):
                    child = multiprocessing.get_context("{method}").Process(target=find_order, args=["child"])
                    child.start(), child.join()
                    find_order("parent")
            """,
        ]
    )
    clients = [lab.open(path) for path in recordings()]
    assert sorted([call.args["order"] for call in each.calls("tool")] for each in clients) == [["child"], ["parent"]]
    assert all(each.history.exited for each in clients)


def test_each_pytest_test_is_its_own_implicit_run(lab):
    tests = """
def test_one(): find_order('1')
def test_two():
    find_order('2')
    assert 0
def test_three():
    with agent_hook.run('own'): find_order('3')
    assert 0
"""
    lab.write([SHOP, tests], "test_shop.py")
    lab.spawn([sys.executable, "-m", "pytest", "-q", "test_shop.py"], {"AGDBG": "1"}).finish(code=1)
    client = lab.open(recordings()[0])
    assert [(run["group"], run["status"], run["test"]) for run in client.data("runs")] == [
        ("test_shop.py::test_one", "ok", "passed"),
        ("test_shop.py::test_two", "error", "failed"),
        ("test_shop.py::test_three", "ok", "failed"),
    ]
    assert "✗ 3 own  test failed" in client.do("runs")


def test_a_step_that_returns_its_state_returns_it_as_it_left_it(lab):
    program, client = lab.debug(
        """
        import agent_hook
        @agent_hook.step
        def triage(state):
            state["verdict"] = "refund"
            return state
        with agent_hook.run("r", state=(state := {"verdict": "none"})): triage(state)
        """,
        'state triage after if result.verdict == "refund"',
    )
    assert client.at("continue") == "the end" and program.finish() == ""
    assert client.calls("step")[0].result == {"verdict": "refund"}


def test_an_argument_that_hides_a_file_is_let_go_when_the_program_drops_it(lab):
    program, _ = lab.record(
        """
        import agent_hook, dataclasses
        @dataclasses.dataclass
        class Job:
            rows: list
            file: object = dataclasses.field(repr=False)
        @agent_hook.tool
        def work(job): job.file.write("done")
        work(Job(list(range(40)), open("out.txt", "w")))
        print(open("out.txt").read())
        """
    )
    assert program.stdout == "done\n"


def test_a_daemon_that_closes_every_descriptor_gets_none_of_our_lines_in_its_files(lab):
    program = lab.start(
        """
        import agent_hook, os, threading
        agent_hook.listen()
        server = next(each for each in threading.enumerate() if each.name == "agdbg-server")
        os.closerange(3, 2000)
        files = [open(f"own{n}.txt", "w") for n in range(12)]
        agent_hook.tool(lambda: 1, name="work")()
        server.join()
        [os.fstat(each.fileno()) for each in files]
        os._exit(0)
        """
    )
    program.finish()
    assert "cannot be reached any more" in program.stderr
    assert {path.read_text() for path in lab.folder.glob("own*.txt")} == {""}


def test_a_hold_that_uses_up_the_programs_own_timeout_says_so(lab):
    source = """
        import asyncio
        import agent_hook

        @agent_hook.tool
        async def refund(): ...

        async def main():
            async with asyncio.timeout(None) as limit:
                running_out = asyncio.create_task(asyncio.to_thread(input))
                running_out.add_done_callback(lambda _: limit.reschedule(0))
                await refund()

        asyncio.run(main())
    """
    program, _ = lab.debug(source, "tool refund")
    program.type()
    program.finish(1)
    assert "agdbg: the program cancelled tool refund while it was held" in program.stderr
