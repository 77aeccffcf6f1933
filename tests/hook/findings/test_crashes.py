import signal

import pytest

AGENT = """
    import os, sys
    import agent_hook

    @agent_hook.tool
    def refund():
        exec(sys.argv[1])

    with agent_hook.run("support"):
        refund()
    exec(sys.argv[2])
"""


@pytest.mark.parametrize(
    ("inside", "after", "code", "said"),
    [
        ("1 / 0", "", 1, "the run ended in ZeroDivisionError, raised by tool refund"),
        ("", "1 / 0", 1, "the run finished, but the program then ended in ZeroDivisionError"),
        ("os.kill(os.getpid(), 9)", "", -signal.SIGKILL, "the recording stops inside tool refund"),
    ],
)
def test_check_never_passes_a_crash(lab, inside, after, code, said):
    lab.start(AGENT, inside, after, env={"AGDBG": "1"}).finish(code)
    assert said in lab.agdbg("check", "last", code=1).stdout


def test_check_passes_a_run_that_is_still_going(lab):
    lab.start(AGENT, "print('in'); input()", "", env={"AGDBG": "1"}).printed("in")
    assert "not ended" in lab.agdbg("check", "last").stdout
