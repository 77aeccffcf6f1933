import pytest

from agent_hook.control.totals import Totals
from agent_hook.protocol.events import Usage
from tests.programs import ONE_RUN, SHOP

NO_USAGE = """
import agent_hook

@agent_hook.model
def ask(model, prompt):
    print("asked")
    return "word " * 400

for _ in range(5):
    ask("gpt-4o", "word " * 400)
"""


@pytest.mark.parametrize(
    ("budget", "said"), [("tokens > 2500", " tokens, estimated"), ("cost > 0.015", "cost of $0.0")]
)
def test_a_budget_is_kept_by_an_estimate(lab, budget, said):
    program = lab.launch(NO_USAGE, "--break", f"if {budget} then abort")
    assert program.finish(code=1).count("asked") == 3
    assert said in program.stderr


def test_a_job_within_its_budget_finishes_and_no_estimate_is_recorded_as_usage(lab):
    assert lab.launch(NO_USAGE, "--break", "if tokens > 50000 then abort").finish().count("asked") == 5
    assert [event for event in lab.agdbg_json("log", "last") if event.get("usage")] == []


@pytest.mark.parametrize(
    ("spec", "why"), [("tool refund if args.amont > 5", "did you mean amount?"), ("if cost > 5", "no price is known")]
)
def test_what_cannot_be_decided_aborts_and_says_why(lab, spec, why):
    program = lab.launch([SHOP, ONE_RUN], "--break", f"{spec} then abort")
    assert program.finish(code=1) == ""
    assert "breakpoint 1 cannot be decided" in program.stderr and why in program.stderr


def unreported_call(totals, usage=None):
    totals.spend("model", usage, is_call=True)
    totals.estimate(usage, "model", "word " * 80, "word " * 40)


def test_only_what_is_missing_is_estimated():
    totals = Totals()
    unreported_call(totals, Usage(input_tokens=7))
    assert totals.scope(grace=False)["tokens"].estimate() == 7 + 51
    totals = Totals()
    for _ in range(100):
        unreported_call(totals)
    totals.spend("model", Usage(input_tokens=1, output_tokens=2), is_call=False)
    assert totals.scope(grace=False)["tokens"].estimate() == 99 * (101 + 51) + 3
