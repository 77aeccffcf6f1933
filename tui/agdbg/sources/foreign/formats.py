"""Tells which format a file is in, and starts reading it."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType

import msgspec

from agdbg.errors import BadInput
from agdbg.sources.foreign import machine
from agdbg.sources.foreign.agent_actions.workflow import read_workflow
from agdbg.sources.foreign.documents import NotJson, parse_documents, read_bytes
from agdbg.sources.foreign.traces import jaeger, otlp, protobuf, sdk
from agdbg.sources.foreign.traces.runs import find_runs, write_traces
from agdbg.sources.foreign.transcripts import (
    atif,
    claude_code,
    codex,
    cursor,
    gemini_cli,
    messages,
    mini_swe_agent,
    swe_agent,
)
from agdbg.sources.foreign.transcripts.turns import Transcript
from agdbg.sources.foreign.transcripts.writing import write_transcripts
from agdbg.text.values import preview
from agent_hook.capture.scalars import safe_text
from agent_hook.protocol.values import Json

FORMATS = (
    "its own recordings; sessions of Claude Code, Codex, Cursor and Gemini CLI; mini-swe-agent, SWE-agent and ATIF "
    "trajectories; OpenAI-style and Anthropic-style message lists, and Gemini's, Bedrock's and LangChain's; "
    "spans as OTLP, Jaeger or the OpenTelemetry SDK write them; an XState-shaped machine; "
    "and the agent_io folder of an agent-actions workflow"
)
# Each has a `NAME`, `recognises` and `read`. The first that recognises something reads it.
_SPAN_FORMATS = (otlp, jaeger, sdk)
_SESSION_FORMATS = (claude_code, codex, cursor, gemini_cli)
"""A file is one run, with a record on each line."""
_RUN_FORMATS = (atif, swe_agent, mini_swe_agent, messages)
"""Each document is a run."""


def read_foreign(path: Path, on_progress: Callable[[float], None]) -> Iterator[tuple[bytes, float]]:
    """Recording lines, each batch with the fraction done. Whatever is wrong with the file is raised at once."""
    if path.is_dir():
        return read_workflow(path)
    try:
        if (batches := _read(path, _documents(path, on_progress))) is not None:
            return batches
    except RecursionError:
        raise BadInput(f"{path}: it is nested too deeply") from None
    except NotJson as problem:
        raise BadInput(f"{path}: {problem}. agdbg reads {FORMATS}") from None
    except BadInput as problem:
        raise BadInput(f"{path}: {problem}") from None
    raise BadInput(f"{path} is JSON, but not in a format that agdbg reads: {FORMATS}")


def _documents(path: Path, on_progress: Callable[[float], None]) -> list[Json]:
    data = read_bytes(path)
    documents = protobuf.as_json(data) if protobuf.recognises(data) else parse_documents(data, on_progress)
    if not documents:
        raise BadInput("it is empty")
    return documents


def _read(path: Path, documents: list[Json]) -> Iterator[tuple[bytes, float]] | None:
    name = safe_text(path.stem)
    records = [each for document in documents for each in (document if isinstance(document, list) else [document])]
    if records and isinstance(records[0], dict) and records[0].get("type") == "header":  # One of ours, reformatted.
        return iter([(msgspec.json.Encoder().encode_lines(records), 1.0)])
    if machine.is_machine(documents):
        return machine.write_machines(name, documents)
    objects = [record for record in records if isinstance(record, dict)]
    for kind in (*_SPAN_FORMATS, *_SESSION_FORMATS):
        if any(map(kind.recognises, objects)):
            with _reading(kind.NAME):
                if len(objects) < len(records):
                    odd = next(record for record in records if not isinstance(record, dict))
                    raise ValueError(f"it holds {preview(odd)} in place of an object")
                if kind in _SPAN_FORMATS:
                    return write_traces(name, find_runs(kind.read(objects)))
                _refuse_other_formats(objects, kind)
                return write_transcripts(name, kind.read(objects, path))
    transcripts = _read_runs(path, documents)
    return write_transcripts(name, transcripts) if transcripts else None


def _refuse_other_formats(records: list[Json], kind: ModuleType) -> None:
    """A session's reader passes over the records that it does not know, and so over a file that was joined to it."""
    for number, record in enumerate(records, 1):
        others = () if kind.recognises(record) else (*_SESSION_FORMATS, *(() if "type" in record else _RUN_FORMATS))
        if other := next((each for each in others if each.recognises(record)), None):
            raise BadInput(f"it is {kind.NAME}, but record {number} is of {other.NAME}: keep them in separate files")


def _read_runs(path: Path, documents: list[Json]) -> list[Transcript]:
    runs = messages.runs_in(documents)
    kinds = [next((kind for kind in _RUN_FORMATS if kind.recognises(run)), None) for run in runs]
    transcripts: list[Transcript] = []
    for number, (run, kind) in enumerate(zip(runs, kinds, strict=True) if any(kinds) else (), 1):
        if kind is None:
            raise BadInput(f"run {number} has no message list, bare or under {messages.LIST_KEYS}: {preview(run)}")
        with _reading(kind.NAME):
            try:
                transcripts += kind.read(run, path)
            except messages.BadMessage as problem:
                raise BadInput(f"message [{problem.index}] of run {number} {problem}") from None
    return transcripts


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    """A reader takes its format's shapes for granted, and so fails in these ways where a file breaks them."""
    try:
        yield
    except KeyError as error:
        raise BadInput(f"it looks like {name}, but is malformed: the field {error} is missing") from None
    except (AttributeError, IndexError, OverflowError, TypeError, ValueError) as error:
        raise BadInput(f"it looks like {name}, but is malformed: {safe_text(str(error))[:300]}") from None
