import pytest

from agdbg.sources.recording import recordings
from tests.programs import ONE_RUN, SHOP

LOOPING = """
@agent_hook.tool
def search(query):
    print("searched")
    return "nothing found"

with agent_hook.run("stuck"):
    for turn in range(6):
        if turn == 3:
            agent_hook.emit("third done")
        if search("x") != "nothing found":
            break
"""

SPENDING = """
import agent_hook

@agent_hook.model
def ask(model, usage=True):
    return {"content": "hi", "usage": usage and {"prompt_tokens": 100_000, "completion_tokens": 10_000}}
"""


def test_no_finding_stops_a_run_unless_asked(lab):
    program, client = lab.record([SHOP, LOOPING])
    assert program.stdout.count("searched") == 6
    assert [(each["code"], len(each["evidence"])) for each in client.data("findings")] == [("loop", 6)]


def test_break_finding_holds_before_the_next_repeat_and_only_once(lab):
    program, client = lab.debug([SHOP, LOOPING], "finding loop")
    assert "loop: search got the same result 3 times" in client.do("holds")
    assert program.stdout.count("searched") == 3
    assert [each["code"] for each in client.data("findings")] == ["loop"]
    assert client.at("continue") == "the end"


def test_break_finding_armed_in_the_middle_of_an_episode_fires(lab):
    program, client = lab.debug([SHOP, LOOPING], "if tool_calls == 5")
    assert "did you mean loop?" in client.refusal("break finding lop")
    assert client.at("break finding", "continue") == "after tool search"
    client.do('set result "found"', "continue")
    assert program.finish().count("searched") == 5


def test_a_finding_at_the_end_of_a_run_can_hold_too(lab):
    source = "class MaxTurnsExceeded(Exception): ...\nwith agent_hook.run('r'): raise MaxTurnsExceeded()"
    _, client = lab.debug([SHOP, source], "finding budget-exhausted")
    assert client.at() == "error run r"
    client.do("continue", "wait")
    assert client.data("usage")["stop_reason"] == "stopped by the framework's limit"


def test_real_exceptions_and_annotations_give_findings(lab):
    _, client = lab.record(
        [
            SHOP,
            """
            import contextlib, typing
            class Receipt(typing.TypedDict):
                paid: float
            @agent_hook.tool
            def pay(amount: float, note: str = None, when: Decimal = Decimal(1), why: Rejection = None) -> Receipt:
                return {"payed": amount}
            @agent_hook.step
            def read(state): return state["user"]["teir"]
            @agent_hook.step
            def parse(): return json.loads(ask([])["content"])
            with agent_hook.run("r", state=state):
                for attempt in (lambda: pay("9"), lambda: refund(order="1", amt=1), lambda: read(state), parse):
                    with contextlib.suppress(Exception):
                        attempt()
            """,
        ]
    )
    found = [(each["code"], each["message"]) for each in client.data("findings") if each["severity"] != "note"]
    assert found == [
        ("invalid-arguments", 'pay: args.amount: "9" breaks the constraint type "number"'),
        (
            "invalid-output",
            """pay: result: {"payed": "9"} breaks the constraint required ["paid"]: 'paid' is a required property""",
        ),
        ("invalid-arguments", "refund: refund() got an unexpected keyword argument 'amt'"),
        ("missing-field", "step read needs state.user.teir, but there is only: tier; did you mean tier?"),
        ("parse-error", "JSONDecodeError: Expecting value: line 1 column 1 (char 0); the reply was: I will refund it"),
    ]


def test_cost_is_priced_per_model_and_usable_in_a_condition(lab):
    from genai_prices import Usage, calc_price

    each = float(calc_price(Usage(input_tokens=100_000, output_tokens=10_000), "gpt-4o").total_price)
    _, client = lab.debug([SPENDING, "for _ in range(9): ask('gpt-4o')"], f"if cost > {2.5 * each}")
    assert client.data("print model_calls") == 3
    client.do("continue", "wait")
    assert client.data("print cost") == pytest.approx(9 * each)
    assert client.data("usage")["models"] == {
        "gpt-4o": {"calls": 9, "input_tokens": 900_000, "output_tokens": 90_000, "cost": pytest.approx(9 * each)}
    }


@pytest.mark.parametrize(
    ("call", "why"), [("ask('my-own-model')", "no price is known"), ("ask('gpt-4o', None)", "no usage")]
)
def test_an_unknown_cost_is_never_zero(lab, call, why):
    _, client = lab.debug([SPENDING, call, "ask('gpt-4o')"], "if cost > 100")
    assert why in client.do("holds")
    client.do("continue", "wait")
    assert why in client.refusal("print cost")
    assert "≥$" in client.do("usage") and "unknown" in client.do("usage")
    assert next(iter(client.data("usage")["models"].values()))["cost"] is None


def test_every_run_ends_with_a_summary_and_a_healthy_one_passes_check(lab):
    _, client = lab.record([SHOP, ONE_RUN])
    summary = "finished · 2 steps · 1 model call · 2 tool calls · 120 tokens · cost unknown · "
    assert f"total {summary}" in lab.agdbg("log", recordings()[0]).stdout
    assert summary in lab.agdbg("check", recordings()[0]).stdout
    assert client.data("usage")["tools"]["refund"]["calls"] == 1
    assert "██" in client.do("usage")


def test_a_missing_field_and_a_parse_error_are_found_however_the_code_is_written(lab):
    _, client = lab.record(
        [
            SHOP,
            """
            import contextlib
            def helper(d): return d["customer"]
            def fill(s=state): return "{customer}".format(**s)
            steps = [lambda: helper(state), fill, lambda d={"a": 1}: d["b"]]
            with agent_hook.run("r", state=state):
                for step in steps:
                    with contextlib.suppress(KeyError):
                        agent_hook.step(lambda: step(), name="s")()
                try:
                    int(ask([])["content"])
                except ValueError as error:
                    logging.warning("bad reply: %s", error)
            """,
        ]
    )
    assert [each["code"] for each in client.data("findings")] == ["missing-field", "missing-field", "parse-error"]
