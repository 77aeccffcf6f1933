"""Runs and workers that overlap, and the program's own timeouts. The sleeps are the calls' own durations."""

import pytest

from tests.hook.replay.test_replay import AGENT, replays_alike
from tests.programs import source_of

JOBS = """
import asyncio, agent_hook
shared = {"done": 0}
turn = [asyncio.Event() for _ in range(4)]

@agent_hook.tool
async def work(number):
    print("REAL")
    await turn[number].wait()
    shared["done"] += 1
    return number

@agent_hook.model
def sum_up(messages): return "fine"

async def job(number):
    async with agent_hook.run("job", state=shared):
        result = await work(number)
    turn[number + 1].set()
    return result

async def main():
    asyncio.get_running_loop().call_later(0.05, turn[0].set)
    order = [await each for each in asyncio.as_completed([asyncio.create_task(job(n)) for n in (2, 1, 0)])]
    print(order, sum_up([{"role": "user", "content": str(order)}]), shared)
asyncio.run(main())
"""


def test_runs_that_overlap_end_in_their_order_and_may_share_a_state(lab):
    assert "[0, 1, 2] fine {'done': 3}" in replays_alike(lab, JOBS).stdout


def test_a_changed_state_is_still_named_beside_other_runs(lab):
    _, client = lab.record(JOBS)
    assert "state.done" in lab.verify(JOBS.replace('"done": 0', '"done": 70'), client, code=1).stderr


def test_runs_that_share_no_state_are_each_held_to_their_own(lab):
    source = JOBS.replace("state=shared):", "state=(own := {})):").replace(
        "    turn[number + 1]", "        own['ok'] = 1\n    turn[number + 1]"
    )
    _, client = lab.record(source)
    assert "state.ok" in lab.verify(source.replace("own['ok'] = 1", "pass"), client, code=1).stderr


def test_a_run_that_is_only_left_open_does_not_excuse_anothers_state(lab):
    source = "import agent_hook\nagent_hook.tool(lambda: None, name='early')()\n" + AGENT
    _, client = lab.record(source)
    ahead = source.replace("    for _ in range(2):\n        turn(state)", "    state['turns'] = 1\n    turn(state)")
    assert "state.turns" in lab.verify(ahead, client, code=1).stderr


def test_a_fork_among_overlapping_runs_holds_first_at_its_call(lab):
    source = JOBS.replace("    turn[number + 1]", "        sum_up([number])\n    turn[number + 1]")
    _, original = lab.record(source)
    _, client = lab.replay(source, original, "--live-from", original.calls("model")[0].entry.seq)
    assert client.data("print args.messages") == [0]


def test_diff_does_not_mind_which_of_two_overlapping_runs_began_first(lab):
    files = [lab.record(JOBS.replace("(2, 1, 0)", order))[1].source.file for order in ("(2, 1, 0)", "(1, 2, 0)")]
    assert "no difference in 4 calls" in lab.agdbg("diff", *files).stdout


def test_a_deadline_for_the_whole_run_strikes_again(lab):
    source = """
    import asyncio, agent_hook
    @agent_hook.tool
    async def look(seconds):
        print("REAL")
        await asyncio.sleep(seconds)

    async def main():
        try:
            async with asyncio.timeout(2.5):
                for seconds in (1.5, 600):
                    await look(seconds)
        except TimeoutError:
            print("timed out")
    asyncio.run(main())
    """
    assert replays_alike(lab, source).stdout == "timed out\n"


@pytest.mark.parametrize(("items", "code"), [(6, 0), (5, 1)])
def test_workers_on_one_queue_may_take_each_others_calls_but_not_drop_any(lab, items, code):
    source = """
    import asyncio, agent_hook
    queue = list(range(ITEMS))

    @agent_hook.tool
    async def look(item): await asyncio.sleep(0.01)

    @agent_hook.step
    async def worker():
        while queue:
            await look(queue.pop(0))

    async def main():
        async with agent_hook.run("r"):
            await asyncio.gather(worker(), worker(), worker())
    asyncio.run(main())
    """
    _, client = lab.record(source.replace("ITEMS", "6"))
    said = lab.verify(source.replace("ITEMS", str(items)), client, code=code).stderr
    assert ("left over: tool look" if code else "6 answers") in said


def test_each_of_several_tasks_must_keep_its_own_order(lab):
    source = """
    import asyncio, agent_hook
    @agent_hook.tool
    async def check(): await asyncio.sleep(0.01)
    @agent_hook.tool
    async def refund(): await asyncio.sleep(0.01)

    async def handle():
        await check(); await refund()

    async def main():
        for work in (handle, agent_hook.step(handle)):
            async with agent_hook.run("r"):
                await asyncio.gather(work(), work())
    asyncio.run(main())
    """
    _, client = lab.record(source)
    lab.verify(source, client)
    swapped = source.replace("await check(); await refund()", "await refund(); await check()")
    for changed in (swapped, swapped.replace("(handle, agent_hook.step(handle))", "[agent_hook.step(handle)]")):
        run = f"{client.source.file}#{1 if changed is swapped else 2}"
        assert "at tool check after tool refund" in lab.verify(changed, run, code=1).stderr


@pytest.mark.parametrize("scope", ['agent_hook.run("r")', "asyncio.timeout(None)"], ids=["in a run", "outside one"])
def test_a_worker_may_take_the_next_item_of_one_that_backs_off(lab, scope):
    source = """
    import asyncio, agent_hook
    queue = list("abcd")

    @agent_hook.model
    async def ask(item):
        print("REAL")
        await asyncio.sleep(0.9 if item == "b" else 0.05)

    async def worker():
        while queue:
            await ask(item := queue.pop(0))
            await asyncio.sleep({"a": 1, "b": 0.5}.get(item, 0.1))
            if item == "a":
                await ask(item)

    async def main():
        async with SCOPE:
            await asyncio.gather(worker(), worker())
    asyncio.run(main())
    """
    replays_alike(lab, source.replace("SCOPE", scope))


BATCH = """
import asyncio, agent_hook
log = []

@agent_hook.model
async def ask(question, seconds):
    print("REAL")
    await asyncio.sleep(seconds)
    return question

async def job(name, *pauses_and_durations):
    async with SCOPE:
        log.append(f"start {name}")
        for pause, seconds in pauses_and_durations:
            if pause:
                await asyncio.sleep(pause)
            log.append(await ask(name, seconds))

async def main():
    async with OUTER:
        await JOBS
    print(log)
asyncio.run(main())
"""
JOBS_SIDE_BY_SIDE = {
    "the first to begin is the first to end": 'asyncio.gather(job("a", (0, 0.05)), job("b", (0, 0.3)))',
    "one backs off": 'asyncio.gather(job("a", (0, 0.01), (1.6, 0.05)), job("b", *[(0, 0.7)] * 3))',
}


@pytest.mark.parametrize("jobs", JOBS_SIDE_BY_SIDE)
@pytest.mark.parametrize("scopes", [("SCOPE", "OUTER"), ("OUTER", "SCOPE")], ids=["runs", "tasks"])
def test_an_answer_waits_for_the_calls_that_had_begun(lab, jobs, scopes):
    source = BATCH.replace(scopes[0], 'agent_hook.run("r")').replace(scopes[1], "asyncio.timeout(None)")
    replays_alike(lab, source.replace("JOBS", JOBS_SIDE_BY_SIDE[jobs]))


def test_a_batch_whose_runs_end_together_keeps_its_order(lab):
    source = """
    import asyncio, agent_hook
    @agent_hook.model
    async def ask(question):
        print("REAL")
        await asyncio.sleep(0.05)

    async def job(number, slots, done):
        async with slots, agent_hook.run("job"):
            await ask(number)
            done.append(number)

    async def main():
        slots, done = asyncio.Semaphore(2), []
        await asyncio.gather(*(job(number, slots, done) for number in range(6)))
        print(done)
    asyncio.run(main())
    """
    replays_alike(lab, source)


def test_a_deadline_that_fell_between_two_polls_strikes_again(lab):
    source = """
    import asyncio, agent_hook
    @agent_hook.tool
    async def poll():
        print("REAL")
        await asyncio.sleep(0.3)

    async def main():
        try:
            async with asyncio.timeout(2):
                while not await poll():
                    await asyncio.sleep(0.8)
        except TimeoutError:
            print("timed out")
    asyncio.run(main())
    """
    assert replays_alike(lab, source).stdout == "timed out\n"


@pytest.mark.parametrize("way", ["threads", "a pool in a run"])
def test_threads_that_make_the_same_call_each_get_their_own_answer(lab, way):
    source = source_of("hook/replay/programs/equal_calls.py")
    _, client = lab.record(source, env={"WAY": way, "ORDER": "012"})
    assert lab.verify(source, client, env={"WAY": way, "ORDER": "102"}).stdout == "[(0, 0), (1, 1), (2, 2)]\n"


def test_the_verdict_names_equal_calls_that_only_their_threads_told_apart(lab):
    source = source_of("hook/replay/programs/equal_calls_in_turn.py")
    assert "which thread made each equal call of tool draw" in lab.verify(source, lab.record(source)[1]).stderr
    source = source.replace("next(numbers)", "0")
    assert "which thread" not in lab.verify(source, lab.record(source)[1]).stderr


def test_one_more_thread_does_not_reorder_equal_calls_that_came_one_after_another(lab):
    source = source_of("hook/replay/programs/equal_calls_in_turn.py")
    assert lab.verify(source, lab.record(source)[1], env={"EXTRA": "1"}).stdout.split() == list("012345")


THRONG = """
import asyncio, random, agent_hook
order = random.Random(1).sample(range(150), 150)
turns = [asyncio.Event() for _ in range(151)]

@agent_hook.tool
async def fetch(number):
    print("REAL")
    await turns[order.index(number)].wait()
    turns[order.index(number) + 1].set()
    return number

async def main():
    with agent_hook.run("crawl"):
        asyncio.get_running_loop().call_later(0.05, turns[0].set)
        print([await each for each in asyncio.as_completed([asyncio.create_task(fetch(n)) for n in range(150)])])
asyncio.run(main())
"""


def test_a_throng_of_calls_ends_in_its_recorded_order(lab):
    replays_alike(lab, THRONG)
