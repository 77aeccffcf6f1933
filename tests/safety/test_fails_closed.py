"""Once the user has asked for control, a fault of the hook or a framework that it cannot see never lets a call run."""

import pytest

REFUND = """
    import agent_hook

    @agent_hook.tool
    def refund(amount):
        print("REFUNDED", amount)

    def broken(*args, **kwargs):
        raise RuntimeError("planted")
"""
FAULTS = {
    "describing the call": "from agent_hook.api.functions import Function; Function.new_call = broken",
    "deciding": "from agent_hook.control.machine import Control; Control.arrive = broken",
    "describing the hold": "from agent_hook.engine.interventions import CallSite; CallSite.describe = broken",
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_fault_holds_the_call_until_the_user_lets_it_go(lab, fault):
    program, client = lab.debug([REFUND, fault, "refund(900)"], "tool refund")
    assert "the hook failed" in client.debugger.hold.reason and "planted" in client.debugger.hold.reason
    assert "`continue` lets the program go on" in client.refusal("set args.amount 1")
    assert "planted" in program.stderr and program.stdout == ""
    client.do("detach")
    assert program.finish() == "REFUNDED 900\n"


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_fault_aborts_a_job_that_nobody_attends(lab, fault):
    program = lab.launch([REFUND, fault, "refund(900)"], "--break", "tool refund then abort")
    if "CallSite" in fault:  # An abort opens no hold, so this fault is never met.
        assert program.finish(1) == "" and "Aborted" in program.stderr
    else:
        assert program.finish(1) == "" and "planted. The run is aborted" in program.stderr


def test_a_fault_costs_one_line_while_nothing_is_armed(lab):
    program = lab.launch([REFUND, FAULTS["describing the call"], "refund(1); refund(2)"])
    assert program.finish() == "REFUNDED 1\nREFUNDED 2\n"
    assert program.stderr.count("planted. The program goes on") == 1


def test_a_hold_that_cannot_open_is_never_listed_and_stops_the_program(lab):
    fault = "from agent_hook.control.gate import Gate; Gate._tell_how_to_attach = broken"
    program = lab.launch([REFUND, fault, "try: refund(900)\nfinally: print('went on')"], "--break", "tool refund")
    assert program.finish(2) == ""
    assert "planted" in program.stderr and "The program was stopped" in program.stderr
    events = lab.agdbg_json("log", "last")
    assert [each["type"] for each in events if each["type"] in ("held", "released")] == ["held", "released"] * 2


def test_a_fault_stops_a_replay_before_the_tool_runs(lab):
    _, recording = lab.record([REFUND, "refund(900)"])
    replayed = lab.verify([REFUND, FAULTS["describing the call"], "refund(900)"], recording, code=1)
    assert replayed.stdout == "" and "the hook failed" in replayed.stderr and "planted" in replayed.stderr


def test_a_state_that_cannot_be_read_is_not_taken_for_the_last_one(lab):
    source = """
        order = {"amount": 1}
        with agent_hook.run("r", state=lambda: {"amount": order["amount"]}):
            refund(1)
            del order["amount"]
            refund(900)
    """
    program, client = lab.debug([REFUND, source], "tool refund if state.amount > 500")
    assert "cannot be decided" in client.debugger.hold.reason
    assert program.stdout == "REFUNDED 1\n"


@pytest.fixture
def moved_framework(lab):
    """A release of `transitions` in which nothing is where the adapter looks."""
    lab.write("", "transitions/__init__.py")
    lab.write("", "transitions/core.py")
    return [REFUND, "import transitions.core"]


@pytest.mark.parametrize("option", [("--break", "tool refund"), ("--pause",)])
def test_an_adapter_that_cannot_load_stops_an_armed_program(lab, moved_framework, option):
    program = lab.launch([*moved_framework, "refund(900)"], *option)
    assert program.finish(2) == ""
    assert "cannot load" in program.stderr and "agdbg supports transitions>=" in program.stderr


def test_an_adapter_that_cannot_load_refuses_breakpoints_and_lets_a_watched_program_run(lab, moved_framework):
    program = lab.launch([*moved_framework, "print('ready'); input(); refund(900)"])
    program.printed("ready")
    client = lab.attach(program)
    assert "agdbg supports transitions>=" in client.refusal("break tool refund")
    assert "agdbg supports transitions>=" in client.refusal("pause")
    program.type()
    assert program.finish() == "ready\nREFUNDED 900\n"


def test_the_user_can_do_without_an_adapter(lab, moved_framework):
    _, client = lab.debug([*moved_framework, "refund(900)"], "tool refund", env={"AGDBG_WITHOUT": "transitions"})
    assert client.at() == "before tool refund"
