"""One recorded call with a real payload, against an OpenTelemetry span that has the same data as JSON attributes.

The tool is decorated, and has two small arguments. Each call gets new objects, made before the clock starts, and each
long text is new. A figure is the best of 9 batches, run in turns with the peer's.

A call passes some sixty Python functions, none of them a tenth of the whole, and makes two unbuffered writes, a sixth
of it, so that SIGKILL loses nothing. Half a span would take a second lifecycle, for calls that nothing can hold.

A result that is JSON already, or one record of such, is checked member by member in Python, and then encoded once. Any
other is copied too. The class and set fields of each object are noted for a replay, where the span calls pydantic's
compiled serializer.

Each cue for a credential, such as `auth` in `author`, costs one match of a pattern. A long text is hashed, folded to
lower case, searched and written, and each of those costs from half to three times its encoding; at 12 KB, the call
itself is already past the target. An argument is looked at again when the call ends, since a replay must repeat what
the tool added to it. Most of `import agent_hook` is `inspect` and `typing`.
"""

import asyncio
import functools
import itertools
import json
import subprocess
import sys

import msgspec
import pydantic
import pydantic_core

from tests.benchmarks import payloads
from tests.benchmarks.measuring import Row, cpu_seconds, in_child

ROUNDS = 9
SPAN, FLOOR = "the span", "encoding it"
# What it is, how it is made, the calls in a batch, the peer and the target.
CASES = {
    "small": ("a small dict", payloads.small_dict, 500, SPAN, 0.5),
    "retail": ("a tau-retail result", payloads.tau_result, 342, SPAN, 0.5),
    "model": ("a pydantic model", payloads.model, 300, SPAN, 1),
    "rows": ("1,000 rows", payloads.rows, 8, SPAN, 1),
    "floats": ("1,536 floats", payloads.floats, 20, SPAN, 1),
    "source": ("12 KB of source code", functools.partial(payloads.source, size=12_000), 100, FLOOR, 5),
    "long source": ("100 KB of source code", functools.partial(payloads.source, size=100_000), 20, FLOOR, 5),
    "logs": ("12 KB of logs", functools.partial(payloads.logs, size=12_000), 100, FLOOR, 5),
    "long logs": ("100 KB of logs", functools.partial(payloads.logs, size=100_000), 20, FLOOR, 5),
    "airline": ("a tau-airline result", functools.partial(payloads.tau_result, folder="tau-airline"), 300, SPAN, 1),
    "nested": ("seven nested pydantic models", payloads.nested_models, 100, SPAN, 1),
    "bookings": ("100 dataclasses with dates and tuples", payloads.bookings, 20, SPAN, 1),
    "message": ("a LangChain message", payloads.langchain_message, 200, SPAN, 1),
    "search": ("20 search results, not ASCII, with 200 markers", payloads.search_results, 50, SPAN, 1),
}
_numbers = itertools.count()


def as_json(value):
    """As a program would fill a span's attribute."""
    if isinstance(value, pydantic.BaseModel):
        return value.model_dump_json()
    return json.dumps(value, default=pydantic_core.to_jsonable_python)


class Shop:
    """Has the function that is timed in each of its forms. Its results are made before the clock starts."""

    def __init__(self):
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

        import agent_hook

        self.results, self.exporter, provider = [], InMemorySpanExporter(), TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        tracer, next_result = provider.get_tracer("benchmark"), self.results.pop

        def search(query, limit):
            return next_result()

        async def search_async(query, limit):
            return next_result()

        def in_span(query, limit):
            arguments = as_json({"query": query, "limit": limit})
            with tracer.start_as_current_span("search", attributes={"arguments": arguments}) as span:
                span.set_attribute("result", as_json(search(query, limit)))

        self.recorded, self.recorded_async = agent_hook.tool(search), agent_hook.tool(search_async)
        self.peers = {SPAN: in_span, FLOOR: lambda query, limit: msgspec.json.encode(search(query, limit))}

    def per_call(self, function, make, times, *, as_argument=False):
        numbers = list(itertools.islice(_numbers, times))
        made, texts = [make(number) for number in numbers], [f"status of order {number}" for number in numbers]
        queries, self.results[:] = (made, texts) if as_argument else (texts, made)
        self.exporter.clear()

        def batch():
            for query in queries:
                function(query, 10)

        async def batch_async():
            for query in queries:
                await function(query, 10)

        if function is not self.recorded_async:
            return cpu_seconds(batch) / times
        with asyncio.Runner() as runner:
            runner.get_loop()
            return cpu_seconds(lambda: runner.run(batch_async())) / times


def timed(case, way="result"):
    """Ours and the peer's, in turns, so that a busy moment of the machine does not fall on one of them alone."""
    import agent_hook
    from agent_hook.process import switch

    _, make, times, peer, _ = CASES[case]
    if way != "off":
        agent_hook.listen()
    if way == "armed":
        with switch.session().gate.changing() as control:
            control.add_breakpoint("tool refund")
    shop = Shop()
    functions = shop.recorded_async if way == "async" else shop.recorded, shop.peers[peer]
    with agent_hook.run("benchmark"):
        rounds = [
            [shop.per_call(each, make, times, as_argument=way == "argument") for each in functions]
            for _ in range(ROUNDS)
        ]
    return list(map(min, *rounds))


def shared_children_seconds():
    import agent_hook

    agent_hook.listen()
    echo = agent_hook.tool(lambda value: value, name="echo")
    with agent_hook.run("benchmark"):
        return min(cpu_seconds(lambda: echo(payloads.shared_children(next(_numbers)))) for _ in range(3))


def import_seconds(module):
    code = f"import time; t = time.process_time(); import {module}; print(time.process_time() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


def rows():
    for case, (what, _, _, peer, most) in CASES.items():
        yield Row(f"A call that returns {what}", *in_child(timed, case), peer, most)
    yield Row("An async call that returns a tau-retail result", *in_child(timed, "retail", "async"), SPAN, 1)
    yield Row("The same call, not async, with `break` on another tool", *in_child(timed, "retail", "armed"), SPAN, 1)
    launcher = sys.executable, "-m", "agdbg", "run", "--no-ui", "--"
    yield Row("The same, with no `break`, under `agdbg run`", *in_child(timed, "retail", under=launcher), SPAN, 1)
    for case in ("retail", "rows"):
        yield Row(f"A call that is given {CASES[case][0]}", *in_child(timed, case, "argument"), SPAN, 1)
    seconds = in_child(shared_children_seconds)
    yield Row("A call that echoes a value shared 40 levels deep", seconds, 0.5, "the limit", 1)
    yield Row("A call with the hook off", *in_child(timed, "small", "off"), SPAN, 0.03)
    yield Row("`import agent_hook`", import_seconds("agent_hook"), import_seconds("logfire"), "`import logfire`", 0.1)
