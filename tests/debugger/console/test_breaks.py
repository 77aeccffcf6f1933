import pytest

from tests.programs import ONE_RUN, SHOP, WITH_APPROVAL

FAILING = """
class Declined(ValueError): ...

@agent_hook.tool
def charge(card): raise Declined("no funds")

@agent_hook.step
def bill(): charge("visa")

with agent_hook.run("billing"):
    try:
        bill()
    except Declined:
        pass
    {}["missing"]
"""


@pytest.mark.parametrize(
    ("spec", "stops"),
    [
        ("tool", ["before tool find_order", "before tool refund"]),
        ("tool ref* after", ["after tool refund"]),
        ("model after if matches(result.content, 'refund')", ["after model ask"]),
        ("state act", ["before step act"]),
        ("tool refund if args.amount > 500", ["before tool refund"]),
        ("tool if 'amount' in args and args.amount > 500", ["before tool refund"]),
        ("tool if state.order.total > 500", ["before tool refund"]),
        ("if tokens > 100", ["after model ask"]),
        ("if tool_calls >= 1", ["before tool find_order"]),
        ("if steps > 1 and elapsed >= 0", ["before step act"]),
        ("watch state.attempts", ["before tool refund"]),
        ("watch state.receipt.paid", ["after step act"]),
    ],
)
def test_a_breakpoint_holds_exactly_where_it_says(lab, spec, stops):
    _, client = lab.debug([SHOP, ONE_RUN], spec)
    assert [client.at(), *(client.at("continue") for _ in stops)] == [*stops, "the end"]


def test_a_false_condition_lets_the_call_pass(lab):
    assert "refunded" in lab.launch([SHOP, ONE_RUN], "--break", "tool refund if args.amount > 1000").finish()


def test_break_state_matches_enter(lab):
    _, client = lab.debug([SHOP, WITH_APPROVAL], "state review")
    assert client.at() == "at state review"


def test_a_budget_fires_once_in_each_run(lab):
    _, client = lab.debug([SHOP, ONE_RUN, ONE_RUN], "if tool_calls > 0")
    assert [client.at("continue"), client.at("continue")] == ["before tool find_order", "the end"]


def test_break_error_holds_once_where_the_error_arises(lab):
    _, client = lab.debug([SHOP, FAILING], "error")
    assert client.at() == "error tool charge"
    assert client.data("print error") == {"type": "Declined", "message": "no funds"}
    assert 'raise Declined("no funds")' in client.do("where")
    assert client.at("continue") == "error run billing"
    assert client.at("continue") == "the end"


def test_break_error_matches_base_classes(lab):
    _, client = lab.debug([SHOP, FAILING], "error LookupError")
    assert client.data("print error.type") == "KeyError"


def test_a_condition_that_cannot_be_decided_holds_and_says_why(lab):
    program, client = lab.debug([SHOP, ONE_RUN], "tool refund if args.amont > 5000")
    assert "cannot be decided: args has no key 'amont'; did you mean amount?" in client.do("holds")
    assert program.stdout == ""


def test_a_token_budget_cannot_be_decided_without_usage(lab):
    source = "import agent_hook\n@agent_hook.model\ndef ask(): return 'hi'\nask()\nask()"
    _, client = lab.debug(source, "if tokens > 100")
    assert "reported no usage" in client.do("holds")


def test_then_abort_ends_a_run_that_nobody_watches(lab):
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund if args.amount > 500 then abort")
    assert program.finish(code=1) == ""
    assert "aborted from agdbg" in program.stderr


def test_breakpoints_are_listed_checked_and_deleted(lab):
    program, client = lab.debug([SHOP, ONE_RUN])
    assert "did you mean refund?" in client.do("break tool refnd")
    assert "column 14" in client.refusal("break tool refund if args.amount >")
    client.do("break tool refund", "watch state.user.tier")
    assert [each["spec"] for each in client.data("breaks")] == ["tool refnd", "tool refund", "watch state.user.tier"]
    assert "armed: 1, 2, 3" in client.refusal("delete 7")
    assert client.at("delete 1 2", "continue") == "the end"
    assert "refunded" in program.finish()


def test_a_launch_breakpoint_that_never_matched_says_so(lab):
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refnd")
    program.finish()
    assert "breakpoint 1 never fired: no known tool matches refnd; did you mean refund?" in program.stderr


@pytest.mark.parametrize(("spec", "calls"), [("if tokens > 300", 3), ("watch state.attempts", 2)])
def test_an_outer_runs_budget_and_watch_apply_while_nested_runs_work(lab, spec, calls):
    nested = """
    with agent_hook.run("boss", state=state):
        for number in range(20):
            with agent_hook.run("helper"):
                state["attempts"] = min(number, 1)
                ask([])
    """
    _, client = lab.debug([SHOP, nested], spec)
    assert len(client.calls("model")) == calls


def test_a_coroutine_returned_by_a_plain_function_is_followed(lab):
    program, client = lab.debug(
        """
        import asyncio, functools, agent_hook

        def logged(function):
            @functools.wraps(function)
            def wrapper(*args): return function(*args)
            return wrapper

        @agent_hook.tool
        @logged
        async def divide(a, b): return a / b

        async def main(): print(await divide(6, 0), await divide(1, 1))
        asyncio.run(main())
        """,
        "tool",
        "error",
    )
    assert "wraps an async function" in client.refusal("return 1")
    assert client.at("continue") == "error tool divide"
    assert client.at("set args.b 2", "retry") == "before tool divide"
    client.do("return 9", "wait")
    assert program.finish() == "3.0 9\n"
    assert [(call.entry.status, call.entry.depth) for call in client.calls("tool")] == [
        ("error", 1),
        ("ok", 1),
        ("ok", 1),
    ]
