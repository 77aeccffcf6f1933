"""Tells which format a file is in, and starts reading it."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from agdbg.errors import BadInput
from agdbg.sources.foreign import machine, messages, otlp, spans
from agdbg.sources.foreign.agent_actions.workflow import read_workflow
from agent_hook.capture.scalars import safe_text
from agent_hook.protocol.values import Json

MAX_BYTES = 2**30
FORMATS = (
    "its own recordings; OpenAI-style and Anthropic-style message lists, bare or under messages or traj; "
    "OTLP JSON with gen_ai.* or OpenInference attributes; an XState-shaped machine; "
    "and the agent_io folder of an agent-actions workflow"
)
_SPACE = re.compile(r"\s*")


def read_foreign(path: Path, on_progress: Callable[[float], None]) -> Iterator[tuple[bytes, float]]:
    """Recording lines, each batch with the fraction done. Whatever is wrong with the file is raised at once."""
    if path.is_dir():
        return read_workflow(path)
    name = safe_text(path.stem)
    try:
        documents = _documents(path, on_progress)
        lines = documents[0] if isinstance(documents[0], list) and documents[0] else documents
        if isinstance(lines[0], dict) and lines[0].get("type") == "header":  # One of ours, reformatted.
            return iter([(msgspec.json.Encoder().encode_lines(lines), 1.0)])
        if machine.is_machine(documents):
            return machine.write_machines(name, documents)
        if spans.is_otlp(documents):
            return otlp.write_traces(name, otlp.find_runs(documents))
        if conversations := messages.find_conversations(documents):
            return messages.write_conversations(name, conversations)
    except RecursionError:
        raise BadInput(f"{path}: it is nested too deeply") from None
    except BadInput as problem:
        raise BadInput(f"{path}: {problem}") from None
    raise BadInput(f"{path} is JSON, but not in a format that agdbg reads: {FORMATS}")


def _documents(path: Path, on_progress: Callable[[float], None]) -> list[Json]:
    """One JSON document or many, however they are spread over lines."""
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"it is larger than {MAX_BYTES // 2**30} GiB, the limit for a foreign trace; split it")
    data = path.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"line {line} is not UTF-8 text. agdbg reads {FORMATS}") from None
    del data
    documents: list[Json] = []
    decoder, position = json.JSONDecoder(), 0
    while (position := _after_space(text, position)) < len(text):
        on_progress(position / len(text))
        if not documents and text[position] not in "{[":
            raise BadInput(f"it is not JSON. agdbg reads {FORMATS}")
        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise BadInput(f"broken JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
        except ValueError as error:
            raise BadInput(f"broken JSON after line {text.count(chr(10), 0, position)}: {error}") from None
        documents.append(document)
    if not documents:
        raise BadInput("it is empty")
    return documents


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
