import signal

import pytest

from tests.foreign_files import opened, warnings

AGENT = """
    import os, sys, threading
    import agent_hook

    @agent_hook.tool
    def refund():
        exec(sys.argv[1])

    with agent_hook.run("support"):
        refund()
    exec(sys.argv[2])
"""
CUT_SHORT = """
    import agent_hook

    @agent_hook.model
    def ask(messages):
        return {"content": "fine", "usage": {"input_tokens": 2048, "output_tokens": 1}}

    for turn in range(5):
        ask([{"role": "user", "content": f"page {page} " * 800} for page in range(turn + 1)])
"""


@pytest.mark.parametrize(
    ("inside", "after", "code", "said"),
    [
        ("1 / 0", "", 1, "the run ended in ZeroDivisionError, raised by tool refund"),
        ("", "1 / 0", 1, "the run finished, but the program then ended in ZeroDivisionError"),
        ("", "sys.exit(3)", 3, "the program then exited with code 3"),
        ("t = threading.Thread(target=lambda: 1 / 0); t.start(); t.join()", "", 0, "a thread ended in ZeroDivision"),
        ("os.kill(os.getpid(), 9)", "", -signal.SIGKILL, "the recording stops inside tool refund"),
    ],
)
def test_check_never_passes_a_crash(lab, inside, after, code, said):
    lab.start(AGENT, inside, after, env={"AGDBG": "1"}).finish(code)
    assert said in lab.agdbg("check", "last", code=1).stdout


def test_check_does_not_pass_a_crash_before_any_run(lab):
    lab.start("import agent_hook; agent_hook.listen(); 1 / 0", env={"AGDBG": "1"}).finish(1)
    assert "ended in ZeroDivisionError before any run" in lab.agdbg("check", "last", code=1).stderr


def test_a_failed_agent_span_fails_its_run_though_the_servers_span_succeeded(lab):
    ids = {"traceId": "a" * 32, "startTimeUnixNano": "1000000000", "endTimeUnixNano": "2000000000"}
    operation = {"key": "gen_ai.operation.name", "value": {"stringValue": "invoke_agent"}}
    agent = {"spanId": "c" * 16, "parentSpanId": "b" * 16, "name": "agent", "attributes": [operation]}
    spans = [ids | {"spanId": "b" * 16, "name": "POST /"}, ids | agent | {"status": {"code": 2, "message": "full"}}]
    assert warnings(opened(lab, {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})) == ["failed-run"]


def test_a_breakpoint_holds_for_a_finding_that_needs_the_reported_usage(lab):
    _, client = lab.debug(CUT_SHORT, "finding truncated-prompt")
    assert client.holds(1)[0].phase == "after"
    assert len(client.calls("model")) == 3 and warnings(client) == ["truncated-prompt"]


def test_check_passes_a_run_that_is_still_going(lab):
    lab.start(AGENT, "print('in'); input()", "", env={"AGDBG": "1"}).printed("in")
    assert "not ended" in lab.agdbg("check", "last").stdout
