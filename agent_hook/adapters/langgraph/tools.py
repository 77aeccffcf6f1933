"""Where LangChain's tools are called, and their place in the catalog."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, Tool

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.langgraph.seams import ABILITIES, CONFIGURABLE, RUNTIME
from agent_hook.adapters.langgraph.tool_answers import StandInTool
from agent_hook.adapters.langgraph.tool_call import ToolCall, schema_of
from agent_hook.adapters.langgraph.topology import with_subgraphs
from agent_hook.capture.schemas import convert
from agent_hook.control import catalog
from agent_hook.engine.calls import Call
from agent_hook.engine.position import current_call
from agent_hook.errors import Refused
from agent_hook.process import switch
from agent_hook.protocol.values import ABSENT
from agent_hook.shield import fails_open, shielded


class _Listed:
    """A `catalog.Tool`."""

    def __init__(self, tool: Any) -> None:
        self._tool = tool

    def describe(self) -> tuple[str, Any]:
        return self._tool.description, schema_of(self._tool)

    def prepare(self, args: dict[str, Any]) -> tuple[dict[str, Any], Callable[[], Any]]:
        tool, schema = self._tool, schema_of(self._tool)
        fields = getattr(tool.args_schema, "model_fields", {})
        injected = [key for key, field in fields.items() if field.is_required() and key not in schema["properties"]]
        if injected:
            raise Refused(f"{tool.name} takes {', '.join(injected)} from a running graph, so it cannot run apart")
        convert(args, schema, ("args",))
        is_async_only = getattr(tool, "coroutine", None) and not getattr(tool, "func", None)
        return args, functools.partial(tool.ainvoke if is_async_only else tool.invoke, args, {"callbacks": []})


def _list(tool: Any) -> None:
    reference = weakref.ref(tool)
    catalog.add_tool(tool.name, lambda: _Listed(reference()) if reference() is not None else None)


@fails_open
def list_tools_of(graph: Any) -> None:
    for each, _ in with_subgraphs(graph, None):
        for node in each.nodes.values():
            for tool in getattr(node.bound, "tools_by_name", {}).values():
                _list(tool)


def install() -> None:
    ABILITIES.require(
        BaseTool, "_filter_injected_args", without="show the arguments that a tool's schema lacks", still_holds=True
    )
    patch(BaseTool, "invoke")(_watch_invoke)
    patch(BaseTool, "run")(_watch_run)
    patch(BaseTool, "arun")(_watch_arun)
    # The subclasses hand a sync function to a pool. A hold there would take one of its few threads.
    for cls in (BaseTool, StructuredTool, Tool):
        if "ainvoke" in vars(cls):
            patch(cls, "ainvoke")(_watch_ainvoke)


@shielded
def _new_call(tool: Any, given: Any, config: Any) -> ToolCall | None:
    session = switch.session()
    if session is None or _is_counted(session.open_call(), tool, given):
        return None
    _list(tool)
    return ToolCall(session, tool, given, config)


def _is_counted(caller: Call | None, tool: Any, given: Any) -> bool:
    if isinstance(caller, ToolCall):
        return isinstance(tool, StandInTool) or (caller.tool is tool and caller.sent is given)
    return caller is not None and caller.kind == "tool" and caller.name == tool.name


def _watch_invoke(original: Any) -> Any:
    def invoke(tool: Any, input: Any, config: Any = None, *args: Any, **options: Any) -> Any:
        return _perform(lambda *given: original(*given, *args, **options), tool, input, config)

    return invoke


def _watch_ainvoke(original: Any) -> Any:
    async def ainvoke(tool: Any, input: Any, config: Any = None, *args: Any, **options: Any) -> Any:
        def method(performer: Any, *given: Any) -> Any:
            return (original if performer is tool else BaseTool.ainvoke)(performer, *given, *args, **options)

        return await _perform_async(method, tool, input, config)

    return ainvoke


def _watch_run(original: Any) -> Any:
    def run(tool: Any, tool_input: Any, *args: Any, config: Any = None, **options: Any) -> Any:
        def method(performer: Any, given: Any, config: Any) -> Any:
            return original(performer, given, *args, config=config, **options)

        given = tool, tool_input, config
        return method(*given) if _is_under_way(tool) else _perform(method, *given)

    return run


def _watch_arun(original: Any) -> Any:
    async def arun(tool: Any, tool_input: Any, *args: Any, config: Any = None, **options: Any) -> Any:
        def method(performer: Any, given: Any, config: Any) -> Any:
            return original(performer, given, *args, config=config, **options)

        given = tool, tool_input, config
        return await (method(*given) if _is_under_way(tool) else _perform_async(method, *given))

    return arun


def _is_under_way(tool: Any) -> bool:
    """`invoke` goes on to `run`."""
    caller = current_call.get()
    return isinstance(caller, ToolCall) and caller.tool is tool


def _perform(method: Any, tool: Any, given: Any, config: Any) -> Any:
    call = _new_call(tool, given, config)
    if call is None:
        return method(tool, given, config)
    if (earlier := call.earlier_output()) is not ABSENT:
        return earlier
    with call.keeping_answers():
        return call.output(call.run(lambda: call.answering(lambda: call.shown(method(*call.performer())))))


async def _perform_async(method: Any, tool: Any, given: Any, config: Any) -> Any:
    call = _new_call(tool, given, config)
    if call is None:
        return await method(tool, given, config)
    if (earlier := call.earlier_output()) is not ABSENT:
        return earlier

    async def attempt() -> Any:
        return call.shown(await method(*call.performer()))

    with call.keeping_answers():
        return call.output(await call.run_async(lambda: call.answering_async(attempt)))


@shielded
def note_custom_chunks(loop: Any) -> None:
    """What a tool gives the graph's stream writer is part of its answer."""
    if loop.stream is None or "custom" not in loop.stream.modes:
        return
    runtime = loop.config[CONFIGURABLE][RUNTIME]
    write, around_graph = runtime.stream_writer, current_call.get()

    def stream_writer(chunk: Any, *args: Any, **options: Any) -> Any:
        call = current_call.get()
        while call is not None and call is not around_graph:
            if isinstance(call, ToolCall):
                call.note_written(chunk)
            call = call.parent
        return write(chunk, *args, **options)

    if getattr(write, "__module__", None) != __name__:  # A subgraph inherits it.
        object.__setattr__(runtime, "stream_writer", stream_writer)
