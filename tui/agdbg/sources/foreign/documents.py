"""A file as JSON documents."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from agdbg.errors import BadInput
from agent_hook.protocol.values import Json

MAX_BYTES = 2**30
_SPACE = re.compile(r"\s*")


class NotJson(BadInput):
    pass


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"it is larger than {MAX_BYTES // 2**30} GiB, the limit for a foreign trace; split it")
    return path.read_bytes()


def parse_documents(data: bytes, on_progress: Callable[[float], None] = lambda fraction: None) -> list[Json]:
    """One JSON document or many, however they are spread over lines."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NotJson(f"line {line} is not UTF-8 text") from None
    documents: list[Json] = []
    decoder, position = json.JSONDecoder(), 0
    while (position := _after_space(text, position)) < len(text):
        on_progress(position / len(text))
        if not documents and text[position] not in "{[":
            raise NotJson("it is not JSON")
        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise BadInput(f"broken JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
        except ValueError as error:
            raise BadInput(f"broken JSON after line {text.count(chr(10), 0, position)}: {error}") from None
        documents.append(document)
    return documents


def read_neighbour(path: Path, folder: Path) -> list[Json] | None:
    """A file that the opened one refers to. None if it is missing, or if the reference leads out of `folder`."""
    if not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
        return None
    try:
        return parse_documents(read_bytes(path))
    except BadInput as problem:
        raise BadInput(f"in {path.name}, which belongs to it: {problem}") from None


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
