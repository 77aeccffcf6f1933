"""A call's arguments, as they are recorded and as conditions see them."""

import json

from agent_hook.engine import drivers
from agent_hook.engine.specs import Tool


def test_a_tools_argument_that_grows_is_recorded_by_what_it_gains(bench):
    rows = []
    for number in range(100):
        rows += [{"id": number, "name": f"Customer {number}, {place}"} for place in range(10)]
        drivers.run(bench.call(Tool("count", {"rows": json.loads(json.dumps(rows))})), lambda: "counted")
    assert bench.journal.size < 3 * len(json.dumps(rows))


def test_a_later_change_reaches_neither_the_captured_arguments_nor_the_result(bench):
    given, result = {"items": [1, 2.0]}, {"total": [3]}
    call = bench.call(Tool("add", {"order": given}))
    drivers.run(call, lambda: result)
    given["items"].clear()
    result["total"].clear()
    assert (call.captured_args, call.captured_result) == ({"order": {"items": [1, 2.0]}}, {"total": [3]})
