"""One call with three small arguments and a 200-byte result, and the import."""

import http.server
import itertools
import logging
import subprocess
import sys
import threading

from tests.benchmarks.measuring import Row, cpu_seconds, in_child

ROUNDS = 5
_numbers = itertools.count()


def search(query: str, limit: int, exact: bool) -> str:
    """No two calls have the same text, so that no cache of strings can answer."""
    return f"{query}: the parcel left the depot on Monday and should arrive in three days. ".ljust(200, ".")


def per_call(function, times, flush=lambda: None):
    def batch():
        for number in itertools.islice(_numbers, times):
            function(f"status of order {number}", 10, True)
        flush()

    batch()
    return min(cpu_seconds(batch) for _ in range(ROUNDS)) / times


def with_hook(is_on):
    import agent_hook

    if is_on:
        agent_hook.listen()
    with agent_hook.run("benchmark"):
        return per_call(agent_hook.tool(search), 5000)


def with_opentelemetry():
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("benchmark")

    def traced(query, limit, exact):
        with tracer.start_as_current_span(
            "search", attributes={"query": query, "limit": limit, "exact": exact}
        ) as span:
            span.set_attribute("result", search(query, limit, exact))

    return per_call(traced, 5000, exporter.clear)


def with_logfire():
    import logfire
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter = InMemorySpanExporter()
    logfire.configure(send_to_logfire=False, console=False, additional_span_processors=[SimpleSpanProcessor(exporter)])
    return per_call(logfire.instrument(record_return=True)(search), 1000, exporter.clear)


def with_langsmith(url):
    import langsmith

    logging.disable(logging.WARNING)  # About features that the sink does not announce.
    client = langsmith.Client(api_url=url, api_key="none")
    with langsmith.tracing_context(enabled=True, client=client):
        return per_call(langsmith.traceable(search), 500, client.flush)


class Sink(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    do_POST = do_PATCH = do_GET

    def log_message(self, *details):
        pass


def import_seconds(module):
    code = f"import time; t = time.process_time(); import {module}; print(time.process_time() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(ROUNDS))


def rows():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sink) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        kinds = [(with_hook, True), (with_hook, False), (with_opentelemetry,), (with_logfire,)]
        kinds.append((with_langsmith, f"http://127.0.0.1:{sink.server_port}"))
        # In turns, so that a busy moment of the machine does not fall on one of them alone.
        on, off, span, logfire, langsmith = map(min, *([in_child(*kind) for kind in kinds] for _ in range(3)))
        sink.shutdown()
    yield Row("A recorded, redacted call", on, span, "an OpenTelemetry span", 0.5)
    yield Row("The same call", on, logfire, "`logfire.instrument`", 0.1)
    yield Row("The same call", on, langsmith, "LangSmith's `traceable`", 0.05)
    yield Row("The call with the hook off", off, span, "an OpenTelemetry span", 0.03)
    yield Row("`import agent_hook`", import_seconds("agent_hook"), import_seconds("logfire"), "`import logfire`", 0.1)
