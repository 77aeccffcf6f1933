"""Reads what the SDK keeps as text: a function tool's arguments, and the errors that it tells the model of."""

import inspect
import json
from contextvars import ContextVar
from typing import Any

_watch: ContextVar["RaisingHandledErrors | None"] = ContextVar("agdbg_handled_errors", default=None)


def parse_arguments(text: str | None) -> dict[str, Any] | None:
    """None for text that is not a JSON object."""
    try:
        parsed = json.loads(text) if text else {}
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def argument_schema(tool: Any) -> dict[str, Any]:
    """A strict schema requires even the arguments that have a default. The user need not type those."""
    schema = dict(tool.params_json_schema)
    optional = {
        name
        for name, member in schema.get("properties", {}).items()
        if isinstance(member, dict) and ("default" in member or {"type": "null"} in member.get("anyOf", ()))
    }
    return schema | {"required": [name for name in schema.get("required", ()) if name not in optional]}


def definition_of(tool: Any) -> str | None:
    """`file:line` of the function behind a tool."""
    code = getattr(inspect.unwrap(tool), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else None


def note_handled(tool: Any, error: object) -> None:
    """The tool raised this, and the SDK is turning it into text for the model."""
    watch = _watch.get()
    # A tool may invoke another one itself, and go on when that fails.
    if watch is not None and isinstance(error, Exception) and getattr(tool, "name", None) == watch.name:
        watch.error = error


class RaisingHandledErrors:
    """If the tool fails inside this block and the SDK handles that, the error is raised on the way out."""

    def __init__(self, tool: Any) -> None:
        self.name = tool.name
        self.error: Exception | None = None

    def __enter__(self) -> None:
        self._outer = _watch.get()
        _watch.set(self)

    def __exit__(self, cls: object, raised: BaseException | None, traceback: object) -> None:
        _watch.set(self._outer)
        error, self.error = self.error, None
        if raised is None and error is not None:
            raise error
