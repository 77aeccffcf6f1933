import sys

from tests.programs import ONE_RUN, SHOP

FLAKY = """
import agent_hook

@agent_hook.tool
def divide(a: int, b: int) -> float:
    return a / b

try:
    print("got", divide(6, 0))
except Exception as error:
    print("caught", type(error).__name__, error)
"""


def test_set_changes_what_the_tool_gets_and_is_recorded(lab):
    program, client = lab.debug([SHOP, ONE_RUN], "tool refund")
    assert client.do("set args.amount 90") == "set args.amount  900 → 90.0"
    client.do('set state.user.tier "gold"')
    assert client.at("continue") == "the end"
    assert program.finish().splitlines() == ["refunded 8812 90.0", 'receipt {"paid": 90.0} tier gold']
    assert client.calls("tool")[-1].args == {"order": "8812", "amount": 90.0}
    assert client.calls("intervention")[0].contents() == {"subject": "args.amount", "before": 900, "after": 90.0}


def test_an_edit_that_does_not_fit_is_refused_and_the_hold_stays(lab):
    program, client = lab.debug([SHOP, ONE_RUN], "tool refund")
    assert client.refusal('set args.amount "lots"') == 'args.amount: "lots" breaks the constraint type "number"'
    assert "not valid JSON" in client.refusal("set args.amount ninety")
    assert "did you mean amount?" in client.refusal("set args.amont 1")
    assert "did you mean user?" in client.refusal("set state.usr.tier 1")
    assert "no result yet" in client.refusal("set result 1")
    assert "has not run yet" in client.refusal("retry")
    assert "breaks the constraint" in client.refusal("return [1]")
    assert client.calls("intervention") == []
    client.do("continue")
    assert "refunded 8812 900" in program.finish()


def test_set_result_changes_what_the_caller_gets(lab):
    program, client = lab.debug([SHOP, ONE_RUN], "tool find_order after")
    client.do("set result.total 5", "continue")
    assert "refunded 8812 5" in program.finish()


def test_return_skips_the_call(lab):
    program, client = lab.debug([SHOP, ONE_RUN], "tool refund")
    client.do('return {"paid": 0}')
    assert program.finish() == 'receipt {"paid": 0} tier basic\n'


def test_return_replaces_an_error(lab):
    program, client = lab.debug(FLAKY, "error")
    client.do("return 1")
    assert program.finish() == "got 1.0\n"


def test_raise_fails_the_call_with_the_named_type(lab):
    program, client = lab.debug(FLAKY)
    assert "no exception class TimoutError" in client.refusal("raise TimoutError: slow")
    client.do("raise TimeoutError: too slow")
    assert program.finish() == "caught TimeoutError too slow\n"
    program, client = lab.debug(FLAKY)
    client.do("raise out of paper")
    assert program.finish() == "caught InjectedError out of paper\n"


def test_retry_after_a_failure_runs_with_the_edited_arguments(lab):
    program, client = lab.debug(FLAKY, "error")
    assert client.at("retry") == "error tool divide"
    assert "`retry` runs it with this" in client.do("set args.b 2")
    assert client.at("retry") == "the end"
    assert program.finish() == "got 3.0\n"
    assert [(call.args["b"], call.entry.status) for call in client.calls("tool")] == [
        (0, "error"),
        (0, "error"),
        (2, "ok"),
    ]


def test_retry_of_a_model_call_holds_again_and_shows_both_replies(lab):
    program, client = lab.debug(
        """
        import agent_hook
        @agent_hook.model
        def ask(messages): return "echo " + messages[-1]["content"]
        print(ask([{"role": "user", "content": "one"}]))
        """
    )
    assert client.at("finish") == "after model ask"
    assert client.at("set args.messages[0].content two", "retry") == "after model ask"
    shown = client.do("show")
    assert shown.index("reply before the retry") < shown.index("echo one") < shown.index("echo two")
    client.do("continue")
    assert program.finish() == "echo two\n"


def test_edits_keep_types_and_never_write_placeholders_back(lab):
    program, client = lab.debug(
        """
        import threading, pydantic, agent_hook
        from decimal import Decimal

        class Order(pydantic.BaseModel):
            total: Decimal
            items: tuple[str, ...]
            api_key: str

        @agent_hook.tool
        def place(order: Order, lock): print(repr(order), type(lock).__name__)

        place(Order(total=Decimal("9.50"), items=("a",), api_key="hunter2"), threading.Lock())
        """,
        "tool if args.order.total > 9.25",
    )
    editor = lab.write(
        "import sys, pathlib\np = pathlib.Path(sys.argv[1])\np.write_text(p.read_text().replace('9.50', '1.25'))",
        "editor.py",
    )
    lab.agdbg("exec", "-c", "edit", env={"VISUAL": f"{sys.executable} {editor}"})
    assert "placeholder" in client.refusal('set args.order.items[0] "‹redacted›"')
    client.do('set args.order.items ["a", "b"]', "continue")
    assert program.finish() == "Order(total=Decimal('1.25'), items=('a', 'b'), api_key='hunter2') lock\n"


def test_a_state_function_that_returns_a_copy_refuses_edits(lab):
    _, client = lab.debug([SHOP, "with agent_hook.run('r', state=lambda: {'n': state['attempts']}): find_order('1')"])
    assert "did not reach the agent" in client.refusal("set state.n 5")


def test_a_stream_can_be_replaced_before_it_starts_but_not_after(lab):
    program, client = lab.debug(
        """
        import agent_hook
        @agent_hook.model
        def talk(): yield "real"
        print(list(talk()), list(talk()))
        """
    )
    assert client.at('return ["a", "b"]') == "before model talk"
    assert client.at("finish") == "after model talk"
    assert "already has the chunks" in client.refusal('set result "x"')
    client.do("continue")
    assert program.finish() == "['a', 'b'] ['real']\n"


def test_positional_only_variadic_and_default_arguments_can_be_edited(lab):
    program, client = lab.debug(
        """
        import agent_hook
        class Box:
            @agent_hook.tool
            def put(self, a, /, b, *rest, c=3, **more): print(a, b, rest, c, more)
        Box().put(1, 2, 7, 8, d=4)
        """
    )
    assert client.data("print args") == {"a": 1, "b": 2, "rest": [7, 8], "d": 4, "c": 3}
    client.do("set args.a 10", "set args.rest[1] 80", "set args.c 30", "set args.e 5", "continue")
    assert program.finish() == "10 2 (7, 80) 30 {'d': 4, 'e': 5}\n"


def test_an_edit_inside_a_default_changes_only_that_call(lab):
    source = "import agent_hook\n@agent_hook.tool\ndef pay(n, options={'dry': [True]}): print(options)\npay(1), pay(2)"
    program, client = lab.debug(source)
    client.do("set args.options.dry[0] false", "continue")
    assert program.finish() == "{'dry': [False]}\n{'dry': [True]}\n"


def test_the_editor_does_not_undo_what_another_branch_wrote_meanwhile(lab):
    program, client = lab.debug(
        """
        import threading, agent_hook
        from decimal import Decimal
        state = {"a": 1, "b": 1, "price": Decimal(2), "log": [0]}
        def append(): state["log"].append(input()), print("appended")
        with agent_hook.run("r", state=state):
            threading.Thread(target=append).start()
            agent_hook.enter("edit me")
        print(state)
        """
    )

    async def edit_slowly(title, text, apply):
        assert '"price": "2"' in text
        program.type("1")
        program.printed("appended")
        await apply(text.replace('"a": 1', '"a": 2').replace('"b": 1', '"b": 3'))
        return True

    client.debugger.frontend.edit_json = edit_slowly
    client.do("edit state", "continue")
    assert program.finish().endswith("{'a': 2, 'b': 3, 'price': Decimal('2'), 'log': [0, '1']}\n")
