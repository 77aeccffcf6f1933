"""A framework's tools, as `tools` lists them and `call` runs them."""

import functools
import json
from collections.abc import Callable
from typing import Any

from agent_hook.capture.schemas import convert
from agent_hook.control import catalog
from agent_hook.engine.specs import ToolInfo
from agent_hook.errors import Refused
from agent_hook.protocol.paths import format_path
from agent_hook.protocol.values import Json, Path

__all__ = ["ToolInfo", "complaint", "list_tool", "parse_arguments"]


class _Listed:
    def __init__(self, info: ToolInfo, tool: Any) -> None:
        self._info = info
        self._tool = tool

    def describe(self) -> tuple[str, Json]:
        return self._info.describe(self._tool)

    def prepare(self, args: dict[str, Any]) -> tuple[dict[str, Any], Callable[[], Any]]:
        info = self._info
        live = info.validate(self._tool, args) if info.validate else convert(args, self.describe()[1], ("args",))
        return live, functools.partial(info.call, self._tool, live)


def list_tool(info: ToolInfo) -> None:
    def find() -> _Listed | None:
        return None if (tool := info.find()) is None else _Listed(info, tool)

    catalog.add_tool(info.name, find)


def parse_arguments(text: str | None) -> dict[str, Any] | None:
    """A tool's arguments as most providers send them. None for text that is not a JSON object."""
    try:
        parsed = json.loads(text) if text else {}
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def complaint(error: Any, path: Path = ("args",)) -> Refused:
    """Pydantic's `ValidationError`, as the user should read it."""
    return Refused("; ".join(f"{format_path((*path, *each['loc']))}: {each['msg']}" for each in error.errors()[:3]))
