"""One lifecycle serves every driver, so each test here runs on all four."""

import asyncio

import pytest

from agent_hook import shield
from agent_hook.engine import drivers
from agent_hook.engine.position import current_call
from agent_hook.engine.specs import Answer, Chunks, Model
from agent_hook.errors import Aborted


def function(call, work):
    return drivers.run(call, work)


def coroutine(call, work):
    async def invoke():
        return work()

    return asyncio.run(drivers.run_async(call, invoke))


def generator(call, work):
    def invoke():
        yield from work()

    return "".join(drivers.stream(call, invoke))


def async_generator(call, work):
    async def invoke():
        for letter in work():
            yield letter

    async def read():
        return "".join([letter async for letter in drivers.stream_async(call, invoke)])

    return asyncio.run(read())


every_driver = pytest.mark.parametrize("drive", [function, coroutine, generator, async_generator])


def letters(holds_back=lambda _: True, **options):
    return Model("m", chunks=Chunks(text=str, join="".join, split=list, holds_back=holds_back, **options))


def in_turn(*outcomes):
    left = list(outcomes)

    def work():
        if isinstance(outcome := left.pop(0), BaseException):
            raise outcome
        return outcome

    return work


def ends(bench):
    return [(each.get("status", "ok"), each.get("result")) for each in bench.events("end")]


@every_driver
def test_a_call_is_current_only_while_it_works(bench, drive):
    call = bench.call(letters())
    assert drive(call, lambda: str(current_call.get() is call)) == "True"
    assert (bench.phases, ends(bench), current_call.get()) == (["before", "after"], [("ok", "True")], None)


@every_driver
def test_an_error_reaches_the_caller_as_the_same_object(bench, drive):
    error = KeyError("k")
    with pytest.raises(KeyError) as raised:
        drive(bench.call(letters()), in_turn(error))
    assert (raised.value is error, bench.phases, ends(bench)) == (True, ["before", "error"], [("error", None)])


@every_driver
def test_return_skips_the_work(bench, drive):
    bench.obey(("return", "made up"))
    assert drive(bench.call(letters()), in_turn(AssertionError("it ran"))) == "made up"
    assert ends(bench) == [("ok", "made up")]


@every_driver
@pytest.mark.parametrize("first", ["real", ValueError()])
def test_return_replaces_an_outcome(bench, drive, first):
    bench.obey(None, ("return", "made up"))
    assert drive(bench.call(letters()), in_turn(first)) == "made up"
    assert ends(bench) == [("ok", "made up")]


@every_driver
def test_each_retry_is_recorded_and_the_caller_gets_the_last(bench, drive):
    bench.obey(None, ("retry",), ("retry",))
    assert drive(bench.call(letters()), in_turn(ValueError(), "two", "three")) == "three"
    assert bench.phases == ["before", "error", "after", "after"]
    assert ends(bench) == [("error", None), ("ok", "two"), ("ok", "three")]
    _, *starts = bench.events("start")
    assert [each.get("retry_of") for each in starts] == [None, starts[0]["seq"], starts[1]["seq"]]


@every_driver
@pytest.mark.parametrize(
    ("verdict", "raised", "status"), [(("raise", OSError()), OSError, "error"), (("abort",), Aborted, "aborted")]
)
def test_raise_and_abort_end_it_before_the_work(bench, drive, verdict, raised, status):
    bench.obey(verdict)
    with pytest.raises(raised):
        drive(bench.call(letters()), in_turn(AssertionError("it ran")))
    assert ends(bench) == [(status, None)]


@every_driver
def test_an_answer_stands_in_until_a_retry(bench, drive):
    bench.obey(("answer", Answer("recorded")), ("retry",))
    assert drive(bench.call(letters()), in_turn("live")) == "live"
    assert [(each["result"], each.get("is_replayed")) for each in bench.events("end")] == [
        ("recorded", True),
        ("live", None),
    ]


@every_driver
def test_an_answer_that_was_left_early_never_passes_for_a_whole_one(bench, drive):
    bench.obey(("answer", Answer(chunks=["a"], was_left_early=True)))
    with pytest.raises(EOFError, match="run dry"):
        drive(bench.call(letters()), in_turn())
    assert bench.phases == ["before", "lack", "error"]


@every_driver
def test_a_frameworks_control_flow_is_no_error(bench, drive):
    spec = letters()
    spec.control_flow = (LookupError,)
    with pytest.raises(KeyError):
        drive(bench.call(spec), in_turn(KeyError()))
    assert (bench.phases, ends(bench)) == (["before"], [("interrupted", None)])


def test_stop_iteration_passes_through_a_function_unchanged(bench):
    with pytest.raises(StopIteration):
        function(bench.call(letters()), in_turn(StopIteration()))


@pytest.mark.parametrize("drive", [generator, async_generator])
def test_an_edit_changes_only_the_chunks_that_were_held_back(bench, drive):
    bench.obey(None, ("return", "abXY"))
    spec = letters(holds_back=str.isupper, amend=lambda edited, held: edited[-len(held) :])
    assert drive(bench.call(spec), in_turn("abCd")) == "abXY"


@pytest.mark.parametrize("drive", [generator, async_generator])
def test_an_adapter_that_fails_to_amend_a_stream_leaves_it_as_it_came(bench, drive, monkeypatch):
    faults = []
    monkeypatch.setattr(shield, "fail_closed", lambda doing, error: faults.append(type(error)))
    bench.obey(None, ("return", "abXY"))
    spec = letters(holds_back=str.isupper, amend=lambda edited, held: 1 / 0)
    assert (drive(bench.call(spec), in_turn("abCd")), faults) == ("abCd", [ZeroDivisionError])


def test_a_stream_that_is_left_keeps_what_it_gave(bench):
    stream = drivers.stream(bench.call(letters(holds_back=None)), lambda: iter("abc"))
    assert next(stream) == "a"
    stream.close()
    assert (bench.phases, ends(bench)) == (["before"], [("cancelled", "a")])
