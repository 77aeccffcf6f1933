import pytest

from agdbg.console.registry import completions
from tests.programs import ONE_RUN, SHOP, WITH_APPROVAL


def idle(lab, source):
    program = lab.launch(source)
    client = lab.attach(program)
    assert client.data("wait")["kind"] == "idle", program.stderr
    return program, client


def asking(declaration):
    return f"""
import typing, agent_hook, msgspec, pydantic, typing_extensions
{declaration}
print(repr(agent_hook.wait_for_event({{"GO": Payload}}).data))
"""


def test_send_resumes_an_idle_run_in_any_letter_case(lab):
    program, client = idle(lab, [SHOP, WITH_APPROVAL])
    assert "waiting for APPROVE | REJECT" in client.do("holds")
    assert completions(client.debugger, "send ") == ["APPROVE", "REJECT"]
    client.do("send approve")
    assert program.finish().splitlines() == ["answer APPROVE None", "refunded 8812 900"]


def test_bad_answers_are_refused_and_the_run_stays_idle(lab):
    program, client = idle(lab, [SHOP, WITH_APPROVAL])
    assert "Accepted: APPROVE, REJECT; did you mean APPROVE?" in client.refusal("send APROVE")
    wrong_type = client.refusal('send REJECT {"reason": "no", "severity": "high"}')
    assert wrong_type == 'REJECT.severity: "high" breaks the constraint type "integer"'
    assert "'reason' is a required property" in client.refusal("send REJECT")
    assert "REJECT.severty: there is no such field" in client.refusal('send REJECT {"reason": "no", "severty": 2}')
    assert "not valid JSON" in client.refusal("send REJECT {reason: no}")
    assert "read as text" in client.refusal("send REJECT too expensive")
    assert "takes no payload" in client.refusal("send APPROVE 1")
    assert "APPROVE, REJECT {reason: string, severity?: integer}" in client.refusal("send")
    assert program.stdout == ""
    client.do('send REJECT {"reason": "too much"}')
    assert program.finish() == "answer REJECT Rejection(reason='too much', severity=1)\n"


@pytest.mark.parametrize(
    ("declaration", "printed"),
    [
        ("class Payload(pydantic.BaseModel):\n  n: int = pydantic.Field(le=5)", "Payload(n=3)"),
        ("class Payload(msgspec.Struct):\n  n: typing.Annotated[int, msgspec.Meta(le=5)]", "Payload(n=3)"),
        ("class Payload(typing.TypedDict):\n  n: typing.Annotated[int, msgspec.Meta(le=5)]", "{'n': 3}"),
        ('Payload = {"type": "object", "properties": {"n": {"maximum": 5}}}', "{'n': 3}"),
    ],
)
def test_each_kind_of_payload_type_is_checked_and_built(lab, declaration, printed):
    program, client = idle(lab, asking(declaration))
    assert client.refusal('send GO {"n": 9}') == "GO.n: 9 breaks the constraint maximum 5"
    client.do('send GO {"n": 3}')
    assert program.finish() == printed + "\n"


@pytest.mark.parametrize(("typed", "got"), [("looks good", "looks good"), ("42", "42"), ('"quoted"', "quoted")])
def test_plain_text_is_a_string_where_a_string_fits(lab, typed, got):
    program, client = idle(lab, asking("Payload = str"))
    client.do(f"send GO {typed}")
    assert program.finish() == f"{got!r}\n"


@pytest.mark.parametrize("library", ["asyncio", "trio"])
def test_two_idle_runs_each_get_their_own_answer(lab, library):
    program, client = idle(
        lab,
        f"""
        import anyio, agent_hook

        async def ask(name):
            async with agent_hook.run(name):
                event = await agent_hook.wait_for_event_async({{"ANSWER": str}}, prompt=name)
                print(name, event.data)

        async def main():
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(ask, "left")
                tasks.start_soon(ask, "right")
        anyio.run(main, backend="{library}")
        """,
    )
    by_prompt = {hold.prompt: hold.id for hold in client.holds(2)}
    client.do(f"select {by_prompt['right']}", "send ANSWER one")
    program.printed("right one")
    client.do("send ANSWER two")
    assert program.finish() == "right one\nleft two\n"


def test_tools_lists_schemas_and_call_runs_one_apart_from_the_run(lab):
    program, client = lab.debug([SHOP, ONE_RUN], "tool")
    assert "refund {order: string, amount: number}\n  Pay money back." in client.do("tools")
    assert "needs amount" in client.refusal('call refund {"order": "1"}')
    assert "args.amount" in client.refusal('call refund {"order": "1", "amount": "x"}')
    assert "did you mean amount?" in client.refusal('call refund {"order": "1", "amont": 1}')
    assert "did you mean refund?" in client.refusal("call refnd")
    assert client.data('call refund {"order": "1", "amount": 5}') == {"result": {"paid": 5.0}}
    assert program.stdout == "refunded 1 5.0\n"
    assert client.outline()[-2:] == ["run by hand ok", "  tool refund ok"]
    assert client.at() == "before tool find_order"
    assert client.data("print tool_calls") == 1


def test_call_works_with_nothing_held_for_async_tools_and_methods(lab):
    program = lab.start(
        """
        import agent_hook
        agent_hook.listen()

        class Shop:
            stock = 7
            @agent_hook.tool
            def count(self): return self.stock

        @agent_hook.tool
        async def divide(a: int, b: int): return a / b

        shop = Shop()
        shop.count()
        input("ready")
        """
    )
    program.printed("ready")
    client = lab.attach(program)
    assert client.data("call count") == {"result": 7}
    assert client.data('call divide {"a": 1, "b": 2}') == {"result": 0.5}
    assert "ZeroDivisionError" in client.refusal('call divide {"a": 1, "b": 0}')


def test_say_is_refused_where_there_is_no_place_for_a_message(lab):
    _, client = lab.debug([SHOP, ONE_RUN])
    assert "no place for a user message" in client.refusal("say hello")
