"""Keeps the traces of a replay from being uploaded to OpenAI. The program's own exporters still get them."""

from typing import Any

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.openai_agents.seams import find
from agent_hook.process import switch

_QUEUEING = ("on_trace_start", "on_span_end")


def install() -> None:
    seams = ["BackendSpanExporter", *(f"BatchTraceProcessor.{name}" for name in _QUEUEING)]
    if sdk := find("tracing.processors", *seams, without="keep a replay's traces from being uploaded"):
        for name in _QUEUEING:
            patch(sdk.BatchTraceProcessor, name)(lambda original: _unless_replaying(original, sdk.BackendSpanExporter))


def _unless_replaying(original: Any, uploader: type) -> Any:
    def queue(processor: Any, *args: Any, **kwargs: Any) -> None:
        session = switch.started_session()
        if not (session and session.answers and isinstance(getattr(processor, "_exporter", None), uploader)):
            original(processor, *args, **kwargs)

    return queue
