"""Tool calls. A model's native tool calls reach `run`, and those that it writes as text reach `invoke`."""

import contextlib
import inspect
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from crewai.agents.cache.cache_handler import CacheHandler
from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.tools.base_tool import BaseTool, Tool
from crewai.tools.structured_tool import CrewStructuredTool
from crewai.utilities.string_utils import sanitize_tool_name

from agent_hook import kit
from agent_hook.adapters.crewai.adapter import adapter
from agent_hook.kit import unseen

_wrappers: weakref.WeakSet[Any] = weakref.WeakSet()
_offered: set[str] = set()


class _Use:
    """The owner of a tool call. A replay must count it too, or the tool's `max_usage_count` would never be reached."""

    def __init__(self, tool: Any) -> None:
        self.tool = tool
        self._was_counted = False

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """A `retry` is the same use again, so it gets back what the attempt before it took."""
        if self._was_counted:
            self.tool.current_usage_count -= 1
        before = self.tool.current_usage_count
        try:
            yield
        finally:
            self._was_counted = self.tool.current_usage_count > before

    def save(self, _: BaseException | None) -> kit.Kept:
        return {} if self.tool.max_usage_count is None else {"uses": self.tool.current_usage_count}

    def restore(self, kept: kit.Kept) -> None:
        self.tool.current_usage_count = kept.get("uses", self.tool.current_usage_count)


def _describe(tool: Any, args: dict[str, Any]) -> kit.Tool | None:
    around, name = kit.current(), sanitize_tool_name(tool.name)
    if around is not None and isinstance(around.owner, _Use) and around.name == name:
        return None  # One way into the tool has called another.
    own, use = getattr(tool, "_original_tool", None) or tool, _Use(tool)
    return kit.Tool(
        name,
        args,
        owner=use,
        function=getattr(own, "func", None) or own._run,
        schema=lambda: _description_of(tool)[1],
        effects=kit.Effects(use.save, use.restore),
        is_agent=isinstance(own, BaseAgentTool),
    )


def _watched(original: Any, describe: Callable[..., kit.Tool | None], edited: Callable[..., Any]) -> Any:
    """`edited` calls the original with the user's arguments, and then the tool and what the program gave."""

    def invoke(call: kit.Handle, tool: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        return edited(call.args, tool, *args, **named) if call.args_edited else original(tool, *args, **named)

    def run(self: Any, /, *args: Any, **named: Any) -> Any:
        if (call := kit.prepare(lambda: describe(self, *args, **named))) is None:
            return original(self, *args, **named)

        def attempt(_: object) -> Any:
            with call.owner.attempt():
                return invoke(call, self, args, named)

        return call.call(attempt)

    async def arun(self: Any, /, *args: Any, **named: Any) -> Any:
        if (call := kit.prepare(lambda: describe(self, *args, **named))) is None:
            return await original(self, *args, **named)

        async def attempt(_: object) -> Any:
            with call.owner.attempt():
                return await invoke(call, self, args, named)

        return await call.acall(attempt)

    wrapper = arun if inspect.iscoroutinefunction(original) else run
    _wrappers.add(wrapper)
    return wrapper


def _running(original: Any) -> Any:
    def describe(tool: Any, /, *args: Any, **named: Any) -> kit.Tool | None:
        return _describe(tool, dict(zip(tool.args_schema.model_fields, args, strict=False)) | named)

    return _watched(original, describe, lambda given, tool, /, *_, **__: original(tool, **given))


@adapter.patch(CrewStructuredTool, "invoke", "ainvoke", without="see its tool calls")
def _invoking(original: Any) -> Any:
    def describe(tool: Any, input: Any, *_: Any, **__: Any) -> kit.Tool | None:
        args = input if isinstance(input, dict) else kit.parse_arguments(input)
        return _describe(tool, {"raw": input} if args is None else args)

    def edited(given: dict[str, Any], tool: Any, /, input: Any, *rest: Any, **options: Any) -> Any:
        return original(tool, given, *rest, **options)

    return _watched(original, describe, edited)


@adapter.patch(CacheHandler, "read", without="warn of a cached result", still_holds=True)
def _reading_cache(original: Any) -> Any:
    def read(self: Any, tool: str, *args: Any, **options: Any) -> Any:
        result = original(self, tool, *args, **options)
        # Caches of the same class keep what the methods of a `@CrewBase` make.
        if result is not None and sanitize_tool_name(tool) in _offered:
            unseen.tell_unheld("tool", f"a call of {tool} that CrewAI answers from its cache, and so does not run")
        return result

    return read


def _description_of(tool: Any) -> tuple[str, Any]:
    schema = tool.args_schema.model_json_schema()
    return tool.description, {"additionalProperties": not schema.get("properties"), **schema}


def listing(tool: Any) -> kit.ToolInfo:
    """Also wraps the tool's `run`, if its class has one of its own."""
    if isinstance(tool, BaseTool) and type(tool).run not in _wrappers:
        adapter.patch(type(tool), "run", without="see its tool calls")(_running)
    _offered.add(sanitize_tool_name(tool.name))
    return kit.ToolInfo(sanitize_tool_name(tool.name), weakref.ref(tool), _description_of, _call_by_hand)


def _call_by_hand(tool: Any, args: dict[str, Any]) -> Any:
    return tool.func(**args) if isinstance(tool, Tool | CrewStructuredTool) else tool._run(**args)


for _kind in (BaseTool, Tool):
    adapter.patch(_kind, "run", "arun", without="see its tool calls")(_running)
