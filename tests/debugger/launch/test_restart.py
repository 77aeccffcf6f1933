"""`restart` and `fork` without the screen."""

import psutil

from tests.harness import AGDBG
from tests.starter.imported import copy_program, imported


def test_the_program_starts_itself_again_as_it_first_was_and_leaves_no_child(lab):
    copy_program(lab, "worker")
    shell = ["sh", "-c", 'sleep 600 >/dev/null 2>&1 & echo $! >older; exec "$@"', "sh"]
    program = lab.spawn([*shell, *AGDBG, "run", "--no-ui", "--break", "tool pay if args.amount == 3", "worker.py"])
    client = lab.attach(program)
    assert client.at() == "before tool pay"
    child = client.data("print state.child")
    client.close()
    assert "pay(amount=3)" in lab.agdbg("exec", "-c", "restart", "-c", "wait").stdout
    assert not psutil.pid_exists(child)
    psutil.Process(int((lab.folder / "older").read_text())).kill()  # What the shell started is not the program's.

    client = lab.attach(program)
    fork = f"fork {client.calls('tool')[1].entry.seq}"
    assert "--yes" in lab.agdbg("exec", "-c", fork, code=1).stderr
    client.do(fork, "wait", "set args.amount 20", "detach")
    first_two = "BEGAN None\nPAID 1\nPAID 2\n"
    assert program.finish() == f"{first_two}{first_two}BEGAN None\nPAID 20\nPAID 3\n"


def test_a_started_run_is_forked_and_more_can_then_be_started(lab):
    program, client = imported(lab, "functions.py:refund")
    client.do("start first", "wait", "start second", "wait", "start third", "wait")
    assert client.at(f"fork {client.calls('tool')[1].entry.seq}") == "before tool pay"
    assert client.do("set args.amount 5", "continue", "wait").endswith('returned "second: 5"')
    assert client.do("start fourth", "wait").endswith('returned "fourth: 8"')
    replay = lab.agdbg("run", "--replay", client.debugger.source.file, "--verify", "functions.py:refund")
    assert "3 answers, no divergence" in replay.stderr
    assert client.do("restart", "wait").endswith("waits for `start`")
    assert program.stdout == "PAID 8\n" * 3 + "PAID 5\nPAID 8\n"
