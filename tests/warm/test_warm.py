"""A warm program cannot be told from a cold one by what it is given or by how it ends."""

import signal

import pytest

from tests.warm import client as warm

PROGRAM = """
    import atexit, os, sys, threading
    print(sys.argv, sys.path[0], __file__, __name__, os.getcwd(), os.environ["GIVEN"], input())
    print(os.getsid(0) == os.getpid(), "agdbg" in sys.modules, "agent_hook" in sys.modules)
    atexit.register(print, "at exit")
    threading.Thread(target=lambda: (threading.main_thread().join(), print("late thread"))).start()
    left_open = open("left_open.txt", "w")
    left_open.write("flushed")
"""


@pytest.mark.parametrize(
    ("ending", "code"),
    [("pass", 0), ("sys.exit('why')", 1), ("raise ValueError('why')", 1), ("raise KeyboardInterrupt", -signal.SIGINT)],
)
@pytest.mark.parametrize("how", ["start", "launch"])
def test_a_warm_program_behaves_as_a_cold_one(lab, monkeypatch, how, ending, code):
    seen = []
    for is_warm in (False, True):
        monkeypatch.setattr(warm, "enabled", is_warm)
        monkeypatch.setattr(warm, "forks_programs", is_warm)
        program = getattr(lab, how)([PROGRAM, ending], env={"GIVEN": "this"})
        assert isinstance(program.process, warm.Process) == is_warm
        program.type("typed")
        printed = program.finish(code)
        errors = [line for line in program.stderr.splitlines() if not line.startswith("agdbg")]
        seen.append((printed, errors, (lab.folder / "left_open.txt").read_text()))
    assert seen[0] == seen[1]
