"""The text of a frame's file: the version that its code was compiled from, without credentials."""

import contextlib
import functools
import importlib.util
import linecache
import os
from types import CodeType

from agent_hook.capture.scalars import safe_text
from agent_hook.control import loaded_sources
from agent_hook.control.line_places import compiled
from agent_hook.engine.known_secrets import redacted_parts
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Listing
from agent_hook.protocol.values import REDACTED
from agent_hook.storage.process_lineage import birth_of, lineage
from agent_hook.unguarded import off_the_loop


@off_the_loop()
def listing_of(code: CodeType) -> Listing:
    path, saved, is_as_loaded = code.co_filename, None, False
    with contextlib.suppress(OSError), open(path, "rb") as file:
        saved = decoded(file.read())
        is_as_loaded = os.fstat(file.fileno()).st_ctime < birth_of(lineage()[0])  # A fork inherits code.
    loaded_sources.note_new_files()
    loaded = loaded_sources.files.get(path)
    texts = [text for text in (saved, *map(decoded, reversed(loaded.versions if loaded else []))) if text]
    if not texts:  # A notebook's cell has no file.
        saved, is_as_loaded = "".join(linecache.getlines(path)), True
        if not saved:
            raise Refused(f"the source of {safe_text(path)} cannot be read")
    # An import hook, such as pytest's, may compile a file in its own way, so one that is untouched is not compared.
    running = saved if is_as_loaded else next((text for text in texts if code in _codes(text, path)), None)
    lines = redacted_lines(running or texts[0])
    return Listing(
        file=safe_text(path),
        lines=lines,
        has_changed=running is None or running != saved,
        is_other_code=running is None,
    )


def decoded(source: bytes) -> str | None:
    try:
        return importlib.util.decode_source(source)
    except (SyntaxError, UnicodeError):
        return None


@functools.lru_cache(maxsize=16)
def _codes(text: str, path: str) -> list[CodeType]:
    """Code objects are equal only if their lines are too."""
    return list(compiled(text, path))


@functools.lru_cache(maxsize=16)
def redacted_lines(text: str) -> list[str]:
    """A private key spans many lines, and those after it must keep their numbers."""
    text = text.encode(errors="backslashreplace").decode()
    first, *rest = safe_text(text).split(REDACTED)
    pieces = ("\n" * hidden.count("\n") + piece for hidden, piece in zip(redacted_parts(text), rest, strict=True))
    return REDACTED.join([first, *pieces]).removesuffix("\n").split("\n")
