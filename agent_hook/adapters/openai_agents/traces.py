"""Keeps the traces of a replay from being uploaded to OpenAI. The program's own exporters still get them."""

from collections.abc import Callable
from typing import Any

from agents.tracing.processors import BackendSpanExporter, BatchTraceProcessor

from agent_hook import kit
from agent_hook.adapters.openai_agents.adapter import adapter


@adapter.patch(
    BatchTraceProcessor, "on_trace_start", "on_span_end", without="keep a replay's traces from being uploaded"
)
def _unless_replaying(original: Callable[..., None]) -> Callable[..., None]:
    def queue(processor: BatchTraceProcessor, *args: Any, **kwargs: Any) -> None:
        if not (kit.is_replaying() and isinstance(getattr(processor, "_exporter", None), BackendSpanExporter)):
            original(processor, *args, **kwargs)

    return queue
