"""Finds a file or a function by name, among the program's own files as it has loaded them."""

import ast
import os
import warnings
from collections.abc import Iterator

from msgspec import to_builtins

from agent_hook.capture.scalars import safe_text
from agent_hook.control import loaded_sources
from agent_hook.control.line_places import LinePlace
from agent_hook.control.loaded_sources import LoadedFile
from agent_hook.engine.listing import decoded, redacted_lines
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack, Listing
from agent_hook.protocol.paths import suggest

_MOST_NAMED = 8


def find_source(name: str) -> Ack:
    loaded_sources.changed()
    with loaded_sources.lock:
        files = list(loaded_sources.files.values())
    found = list(_matches(files, name))
    if not found:
        known = sorted({os.path.basename(file.path) for file in files})
        hint = suggest(name, known) or f"; its files are {_some(known)}"
        raise Refused(safe_text(f"the program has loaded no file or function {name} of its own{hint}"))
    if len(found) > 1:
        places = [file.path + (f":{span[0]}-{span[1]}" if span else "") for file, span in found]
        raise Refused(safe_text(f"{name} could be {_some(places)}"))
    file, span = found[0]
    listing = Listing(
        file=safe_text(file.path),
        lines=redacted_lines(decoded(file.versions[-1]) or ""),
        has_changed=file.differs,
        is_other_code=file.is_unchecked,
        is_partly_reloaded=bool(file.left_out),
        span=span,
    )
    return Ack(data=to_builtins(listing))


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + ", …" * (len(names) > _MOST_NAMED)


def _matches(files: list[LoadedFile], name: str) -> Iterator[tuple[LoadedFile, tuple[int, int] | None]]:
    word = name.rpartition(".")[2].encode()
    for file in files:
        if LinePlace(name, 1).names(file.path):
            yield file, None
        elif word in file.versions[-1]:
            yield from ((file, span) for dotted, span in _defined_in(file) if dotted.endswith(f".{name}"))


def _defined_in(file: LoadedFile) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each with a dotted name that begins with the file's own, such as `.pricing.Cart.total`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.versions[-1])
    except (SyntaxError, ValueError, RecursionError):
        return
    yield from _definitions(tree, "." + os.path.splitext(os.path.basename(file.path))[0])


def _definitions(outer: ast.AST, prefix: str) -> Iterator[tuple[str, tuple[int, int]]]:
    for node in ast.iter_child_nodes(outer):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            yield f"{prefix}.{node.name}", (first, node.end_lineno or first)
            yield from _definitions(node, f"{prefix}.{node.name}")
        elif not isinstance(node, ast.expr):
            yield from _definitions(node, prefix)
