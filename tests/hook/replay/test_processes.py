"""What a replay makes of a program's exit, and of its child processes."""

import shutil
import sys

import pytest

from agdbg.sources.recording import recordings
from agent_hook.storage.discovery import live_processes
from tests.harness import eventually

PAY = """
import contextlib, multiprocessing, subprocess, sys, agent_hook

@agent_hook.tool
def pay(amount):
    print("REAL pay")
    with contextlib.suppress(SystemExit):
        sys.exit(7)
    return amount

@agent_hook.step
def think():
    agent_hook.enter("thinking")

def work(amount):
    return pay(amount)
"""


def ending(inside="pass", after="pass"):
    return [PAY, f"with agent_hook.run('r'):\n    pay(1)\n    {inside}\n{after}"]


def parent(body):
    main = "if sys.argv[1:]:\n    pay(1)\nelif __name__ == '__main__':\n    with agent_hook.run('r'):\n        "
    return [PAY, main + body]


def launched(lab, source, code=0):
    lab.launch(source).finish(code)
    (file,) = recordings()
    return file


def test_another_exit_code_fails_verify(lab):
    file = launched(lab, ending())
    lab.verify(ending(), file)
    for source in (ending(inside="raise SystemExit(3)"), ending(after="sys.exit(3)")):
        assert "exited with code 3, but with 0 in the recording" in lab.verify(source, file, code=1).stderr
    lab.verify(ending(after="sys.exit(3)"), f"{file}#1")


def test_the_recorded_exit_code_is_expected_again(lab):
    file = launched(lab, ending(after="sys.exit(3)"), code=3)
    lab.verify(ending(after="sys.exit(3)"), file)
    assert "exited with code 0, but with 3" in lab.verify(ending(), file, code=1).stderr


def test_a_program_that_was_not_launched_records_its_exit_code_too(lab):
    _, client = lab.record(ending(after="sys.exit(3)"), code=3)
    lab.verify(ending(after="sys.exit(3)"), client)
    assert "exited with code 4, but with 3" in lab.verify(ending(inside="sys.exit(4)"), client, code=1).stderr


def test_a_recorded_crash_is_expected_again(lab):
    _, client = lab.record(ending(after="1 / 0"), code=1)
    lab.verify(ending(after="1 / 0"), client)
    assert "but with ZeroDivisionError in the recording" in lab.verify(ending(), client, code=1).stderr


PROCESS = "child = multiprocessing.get_context('{}').Process(target={}); child.start(); child.join()"
SUBPROCESS = "subprocess.run([sys.executable, __file__, 'child'])"


@pytest.mark.parametrize(
    "start",
    [
        PROCESS.format("fork", "work, args=(1,)"),
        PROCESS.format("forkserver", "work, args=(1,)"),
        SUBPROCESS,
        "multiprocessing.get_context('spawn').Pool(1).apply(work, (1,))",
    ],
    ids=["fork", "forkserver", "subprocess", "pool"],
)
def test_a_child_is_answered_from_its_own_recording(lab, start):
    source = parent(f"{start}; pay(1)")
    done = lab.verify(source, lab.record(source)[1])
    assert "2 answers" in done.stderr and "REAL" not in done.stdout


def without_children(lab, source):
    return shutil.copy(lab.record(source)[1].source.file, lab.folder / "alone.jsonl")


def test_without_its_recording_a_child_neither_runs_a_tool_nor_gets_its_parents_answer(lab):
    source = parent("multiprocessing.get_context('fork').Pool(1).apply(work, (1,)); pay(1)")
    done = lab.verify(source, without_children(lab, source), code=1)
    assert "tool pay is in a child process" in done.stderr and "REAL" not in done.stdout


WORKERS = """
def job(amount):
    with agent_hook.run("job", state={}):
        return pay(amount)

def share(task):
    meeting.wait()  # So that each of the two workers gets a task.
    return task[0](task[1])

context = multiprocessing.get_context("fork")
meeting = context.Barrier(2)

def in_workers(amounts):
    with context.Pool(2) as pool:
        return pool.map(share, [(each, amount) for each in (job, work) for amount in amounts], chunksize=1)
"""


def test_any_worker_may_take_any_task_and_a_changed_or_dropped_one_is_named(lab):
    def program(amounts):
        return [PAY, WORKERS, f"print(in_workers({amounts}), pay(9))"]

    _, client = lab.record(program([1, 2, 3]))
    done = lab.verify(program([3, 1, 2]), client)
    assert done.stdout == "[3, 1, 2, 3, 1, 2] 9\n" and "7 answers" in done.stderr
    assert "the input of tool pay differs" in lab.verify(program([1, 2, 4]), client, code=1).stderr
    said = lab.verify(program([1, 2]), client, code=1).stderr
    assert "calls of worker processes left over" in said and "tool pay" in said and "run job" in said
    lab.agdbg("export", client.source.file, "-o", "kept/run.jsonl")
    assert "7 answers" in lab.verify(program([1, 2, 3]), lab.folder / "kept/run.jsonl").stderr
    assert "run.worker-1.jsonl" in lab.agdbg("diff", "kept/run.jsonl", client.source.file).stderr


def test_workers_whose_parent_makes_no_call_replay_from_any_of_their_recordings(lab):
    source = [PAY, WORKERS, "print(in_workers([1, 2]))"]
    lab.launch(source).finish()
    done = lab.verify(source, recordings()[0])
    assert done.stdout == "[1, 2, 1, 2]\n" and "4 answers" in done.stderr


def test_workers_inside_an_answered_tool_are_not_left_over(lab):
    source = [PAY, WORKERS, "agent_hook.tool(in_workers)([1])"]
    assert ": 1 answer," in lab.verify(source, lab.record(source)[1]).stderr


def test_workers_replay_up_to_a_fork_and_are_live_after_it(lab):
    source = [PAY, WORKERS, "in_workers([1]), pay(9), in_workers([2])"]
    _, original = lab.record(source)
    seq = original.calls("tool")[0].entry.seq
    program = lab.launch(source, "--replay", original.source.file, "--live-from", seq)
    client = lab.attach(program)
    assert client.at() == "before tool pay" and "REAL" not in program.stdout
    client.do("continue")
    assert program.finish().count("REAL") == 3 and "may now run again: pay ×3" in program.stderr


def test_a_child_holds_until_the_user_lets_it_go_live(lab):
    source = parent(f"pay(1); {SUBPROCESS}")
    program = lab.launch(source, "--replay", without_children(lab, source))
    client = lab.attach(eventually(lambda: next((p for p in live_processes() if p.parent_pid == program.pid), None)))
    client.at()
    assert "diverged" in client.refusal("continue") and "REAL" not in program.stdout
    client.do("live")
    assert program.finish() == "REAL pay\n"


def test_a_child_that_needs_no_answer_is_no_divergence_and_hides_none(lab):
    start = PROCESS.format("fork", "think")
    _, client = lab.record(parent(f"pay(1); {start}"))
    lab.verify(parent(f"pay(1); {start}"), client)
    assert "exited with code 3" in lab.verify(parent(f"pay(1); {start}; sys.exit(3)"), client, code=1).stderr


def test_an_agent_that_lives_only_in_children_replays_in_each(lab):
    _, client = lab.record(ending())
    supervisor = "import subprocess, sys\nfor _ in 'ab': subprocess.run([sys.executable, 'agent.py'], check=True)"
    done = lab.agdbg("run", "--replay", client.source.file, "--verify", "--", sys.executable, "-c", supervisor)
    assert ": 1 answer," in done.stderr and "REAL" not in done.stdout
