import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_hook.control.breakpoints import parse_new_breakpoint
from agent_hook.errors import Refused
from agent_hook.protocol.replacing import replaced, replacements
from agent_hook.protocol.values import ABSENT
from tests.programs import ONE_RUN, SHOP, TWO_TASKS

FLAKY = """
import sys, agent_hook
tries = []

@agent_hook.tool
def search(failures):
    tries.append(1)
    if len(tries) <= failures:
        raise TimeoutError("slow")
    return "found"

try:
    print(search(3), len(tries))
    tries.clear()
    search(1000)
except TimeoutError:
    print("gave up after", len(tries))
"""


def commands(spec):
    return [str(each) for each in parse_new_breakpoint(spec).commands]


def test_quotes_hide_a_then_and_a_semicolon():
    spec = """tool if args.q == 'a then b' then set args.q "x; y" ; raise "Oops: a; b";"""
    assert commands(spec) == ['set args.q "x; y"', "raise Oops: a; b"]
    assert commands("tool then then say don't; c") == ["say don't", "continue"]


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ("tool then", "then takes commands"),
        ("tool then set args.x 1; contnue", "did you mean continue?"),
        ("tool then set x 1", "such as args.x"),
        ("tool then set args.x", "usage: then set PATH JSON"),
        ("tool then return 1; set args.x 1", "would never run"),
        ("model then retry 10", "retry takes no arguments"),
        ('model then replace args.system "a" []', "two JSON strings"),
        ('tool then set args.password "hunter2hunter2"', "cannot hold a credential"),
        ("tool then return sk-ant-api03-abcdefghijklmnopqrstuvwxyz0123456789", "cannot hold a credential"),
    ],
)
def test_a_slip_in_the_commands_is_refused_at_once(spec, problem):
    with pytest.raises(Refused) as refusal:
        parse_new_breakpoint(spec)
    assert problem in str(refusal.value)


@given(*[st.lists(st.sampled_from(["a", "b", "c", "", "d e"]), max_size=7, unique=True)] * 2)
def test_replacements_make_the_edited_value(before, after):
    for old, new in ((before, after), ("\n".join(before), "\n".join(after))):
        value = old
        for each in replacements(old, new):
            value = replaced(value, *each)
        assert value == new


def test_an_addition_follows_a_line_that_the_program_varies_and_is_made_once():
    [addition] = replacements("Help.\nToday is 1 May.", "Help.\nToday is 1 May.\nBe kind.")
    later = replaced("Help.\nToday is 2 May.", *addition)
    assert later == replaced(later, *addition) == "Help.\nToday is 2 May.\nBe kind."
    assert replaced("You are a judge.", *addition) is ABSENT


def test_edits_and_mocks_apply_with_nobody_attached_and_replay(lab):
    specs = ['tool find_order then return {"order": "1", "total": 5}', "tool refund then set args.order two; continue"]
    program = lab.launch([SHOP, ONE_RUN], *(word for spec in specs for word in ("--break", spec)))
    assert "refunded two 5" in program.finish()
    assert "attach" not in program.stderr
    client = lab.open(next((lab.folder / "home").rglob("*.jsonl")))
    done = [(each.first.word, each.first.breakpoint) for each in client.calls("intervention")]
    assert done == [("return", 1), ("set", 2)]
    lab.verify([SHOP, ONE_RUN], client)


def test_a_fault_is_raised_in_async_code(lab):
    program = lab.launch(TWO_TASKS, "--break", "tool fetch if args.who == 'main' then raise TimeoutError: slow")
    assert program.finish(code=1).count("fetched") == 4
    assert "TimeoutError: slow" in program.stderr


def test_a_refused_command_holds_and_says_why(lab):
    program, client = lab.debug([SHOP, ONE_RUN], "tool refund then set args.amount lots; continue")
    assert "breakpoint 1: `set args.amount lots` was refused" in client.do("holds")
    program.printed("was refused")
    assert program.stdout == ""
    client.do("continue")
    assert "refunded 8812 900" in program.finish()


def test_without_continue_it_holds_after_its_edit(lab):
    _, client = lab.debug([SHOP, ONE_RUN], "tool refund then set args.amount 9")
    assert client.data("print args.amount") == 9


def test_retrying_is_bounded_for_each_call(lab):
    program, client = lab.debug(FLAKY, "error TimeoutError then retry")
    assert "at most 5 times" in client.do("holds")
    client.do("continue")
    assert program.finish() == "found 4\ngave up after 6\n"


def test_its_continue_passes_no_other_breakpoint_step_or_pause(lab):
    _, client = lab.debug([SHOP, ONE_RUN], "step triage", "tool then set args.order x; continue", "tool refund")
    assert [client.at("step"), client.at("step")] == ["before model ask", "before tool find_order"]
    assert client.data("print args.order") == "x"
    assert client.at("continue") == "before tool refund"


def test_a_step_goes_on_past_a_mock(lab):
    _, client = lab.debug([SHOP, ONE_RUN], "model", 'tool find_order then return {"order": "1", "total": 5}')
    assert client.at("step") == "before step act"


def test_a_condition_that_cannot_be_decided_runs_nothing(lab):
    _, client = lab.debug([SHOP, ONE_RUN], "tool if args.ordr == 1 then return 1")
    assert "cannot be decided" in client.do("holds")
    assert not client.calls("intervention")
