"""`Adapter.wrap` leaves a framework as it was, and an adapter's slip is never silent."""

import asyncio
import dataclasses
import gc
import weakref

import pytest

import agent_hook
from agent_hook import kit, testing
from agent_hook.engine import drivers, placing, recording
from agent_hook.engine.specs import Answer
from agent_hook.kit.wrapping import wrapped

adapter = kit.Adapter("Test", distribution="test", tested=">=1")


def as_step(owner, name):
    def make(original):
        return wrapped(original, lambda *_, **arguments: kit.Step(name, arguments))

    adapter.patch(owner, name, without="see it")(make)


def test_a_wrapped_classmethod_and_async_generator_work_as_before():
    class Base:
        @classmethod
        def make(cls):
            return cls

        async def echo(self):
            try:
                yield (yield "first")
            except KeyError:
                yield "caught"

    class Child(Base):
        pass

    async def talk():
        echo = Child().echo()
        return [await anext(echo), await echo.asend("sent"), await echo.athrow(KeyError())]

    as_step(Base, "make"), as_step(Base, "echo")
    with testing.script():
        assert (Child.make(), Child().make()) == (Child, Child)
        assert asyncio.run(talk()) == ["first", "sent", "caught"]


def test_an_answer_that_the_adapter_does_not_take_fails_the_replay():
    with pytest.raises(AssertionError, match="refund really ran"), testing.script(results={"refund": ["paid"]}):
        handle = kit.prepare(kit.Tool("refund"))
        handle.before().wait()
        handle.after("really paid").wait()


def test_a_stop_point_that_is_not_waited_at_is_a_fault():
    with pytest.raises(AssertionError, match="did not wait"), testing.script():
        handle = kit.prepare(kit.Tool("refund"))
        handle.before()
        handle.end()


def test_a_frozen_exception_passes_through():
    @dataclasses.dataclass(frozen=True)
    class Declined(Exception):
        pass

    @agent_hook.step
    def pay():
        raise Declined

    with testing.script():
        try:
            pay()
        except Exception as error:
            caught = type(error)
    assert caught is Declined


def test_a_generator_that_is_sent_other_values_is_not_answered_as_if_it_were_the_same(bench):
    bench.obey(("answer", Answer(chunks=["how much?"], sent=[5])))
    stream = drivers.stream(bench.call(kit.Tool("refund")), lambda: None)
    next(stream)
    with pytest.raises(EOFError, match="sent other values"):
        stream.send(900)


def test_a_stream_that_is_closed_frees_its_arguments_at_once(bench):
    class Connection:
        pass

    connection = Connection()
    freed = weakref.ref(connection)
    stream = drivers.stream(bench.call(kit.Tool("read", {"connection": connection})), lambda: iter("ab"))
    gc.disable()
    try:
        next(stream), stream.close()
        del stream, connection
        assert freed() is None
    finally:
        gc.enable()


EDITED = """
import agent_hook
from agent_hook import kit

class Tool:
    def open(self, **arguments): print(arguments)
    def closed(self, arguments): print(arguments)
    def asks(self): return False

adapter = kit.Adapter("Mine", distribution="mine", tested=">=1")
adapter.wrap("__main__:Tool", "open")(lambda tool, **arguments: kit.Tool("open", arguments))
adapter.wrap("__main__:Tool", "closed")(lambda tool, arguments: kit.Tool("closed", arguments))
adapter.wrap("__main__:Tool", "asks")(lambda tool: kit.Approval("refund", {"amount": 900}))
Tool().open(amount=900), Tool().closed({"amount": 900}), print(Tool().asks())
agent_hook.emit("password", "Zq8vN2-hunter")
"""


def test_an_edit_reaches_the_call_or_is_refused(lab):
    program, client = lab.debug(EDITED, "tool", "interrupt")
    assert client.at("set args.amount 5", "continue") == "before tool closed"
    assert "could not reach the call" in client.refusal("set args.amount 5")
    client.at("continue")
    assert "args" in client.refusal('send approve {"args": {"amount": 5}}')
    client.do("send approve")
    assert program.finish() == "{'amount': 5}\n{'amount': 900}\nTrue\n"
    assert "Zq8vN2" not in client.source.file.read_text()


def test_a_last_stop_point_that_is_passed_still_credits_the_call_and_is_where_a_watch_begins(bench):
    bench.answers, state = None, {"count": 0}
    run = placing.new_run(bench, kit.Run("run", state=state), None)
    recording.begin(run)
    step = kit.Handle(placing.new_call(kit.Step("add"), run))
    step.before().wait()
    state["count"] = 1
    step.end_after("added").wait()
    snapshot, end = bench.events("snapshot")[-1], bench.events("end")[-1]
    assert (snapshot["call"], snapshot["state"], end["result"]) == (end["call"], {"count": 1}, "added")
    assert run.state_at_last_stop == {"count": 1}


def test_a_prompt_that_lists_the_states_messages_is_captured_once_and_as_it_is_now(bench):
    messages = [{"role": "user", "content": str(number)} for number in range(20)]
    run = placing.new_run(bench, kit.Run("run", state={"messages": messages}), None)
    recording.begin(run)
    messages[3]["content"] = "edited"
    for prompt, is_shared in ((list(messages), True), (messages[::-1], False)):
        call = placing.new_call(kit.Model("ask", {"messages": prompt}), run)
        recording.begin(call)
        assert call.captured_args == {"messages": prompt}
        assert (call.captured_args["messages"] is run.captured_state["messages"]) == is_shared
