"""Where LangChain's tools are called."""

from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, Tool

from agent_hook import kit
from agent_hook.adapters.langgraph.invocation import innermost_call, parts_around
from agent_hook.adapters.langgraph.seams import CONFIGURABLE, RUNTIME, adapter
from agent_hook.adapters.langgraph.tool_answers import StandInTool
from agent_hook.adapters.langgraph.tool_call import ToolCall
from agent_hook.adapters.langgraph.tool_catalog import list_tool
from agent_hook.adapters.langgraph.topology import with_subgraphs
from agent_hook.kit.values import ABSENT

_WITHOUT = "show or hold the calls of LangChain's tools"

adapter.require(
    BaseTool, "_filter_injected_args", without="show the arguments that a tool's schema lacks", still_holds=True
)


@kit.fails_open
def list_tools_of(graph: Any, run: kit.RunHandle) -> None:
    for each, _ in with_subgraphs(graph, None):
        for node in each.nodes.values():
            for tool in getattr(node.bound, "tools_by_name", {}).values():
                list_tool(run, tool)


@kit.shielded
def _new_call(tool: BaseTool, given: Any, config: Any, *, is_async: bool) -> ToolCall | None:
    caller = innermost_call()
    if not kit.is_on() or (caller is not None and _is_counted(caller, tool, given)):
        return None
    call = ToolCall(tool, given, config, caller)
    if (handle := kit.prepare(call.describe(is_async=is_async))) is None:
        return None
    call.handle = handle
    list_tool(handle.run, tool)
    return call


def _is_counted(caller: kit.Handle, tool: BaseTool, given: Any) -> bool:
    """Whether the call that the running code is in is this very call."""
    if isinstance(owner := caller.owner, ToolCall):
        return isinstance(tool, StandInTool) or (owner.tool is tool and owner.sent is given)
    return caller.kind == "tool" and caller.name == tool.name


@adapter.patch(BaseTool, "invoke", without=_WITHOUT)
def _watch_invoke(original: Any) -> Any:
    def invoke(tool: BaseTool, input: Any, config: Any = None, *args: Any, **options: Any) -> Any:
        return _perform(lambda *given: original(*given, *args, **options), tool, input, config)

    return invoke


def _watch_ainvoke(original: Any) -> Any:
    async def ainvoke(tool: BaseTool, input: Any, config: Any = None, *args: Any, **options: Any) -> Any:
        def method(performer: Any, *given: Any) -> Any:
            return (original if performer is tool else BaseTool.ainvoke)(performer, *given, *args, **options)

        return await _perform_async(method, tool, input, config)

    return ainvoke


# The subclasses hand a sync function to a pool, where a hold would take one of its few threads.
for _class in (BaseTool, StructuredTool, Tool):
    if "ainvoke" in vars(_class):
        adapter.patch(_class, "ainvoke", without=_WITHOUT)(_watch_ainvoke)


@adapter.patch(BaseTool, "run", without=_WITHOUT)
def _watch_run(original: Any) -> Any:
    def run(tool: BaseTool, tool_input: Any, *args: Any, config: Any = None, **options: Any) -> Any:
        def method(performer: Any, given: Any, config: Any) -> Any:
            return original(performer, given, *args, config=config, **options)

        given = tool, tool_input, config
        return method(*given) if _is_under_way(tool) else _perform(method, *given)

    return run


@adapter.patch(BaseTool, "arun", without=_WITHOUT)
def _watch_arun(original: Any) -> Any:
    async def arun(tool: BaseTool, tool_input: Any, *args: Any, config: Any = None, **options: Any) -> Any:
        def method(performer: Any, given: Any, config: Any) -> Any:
            return original(performer, given, *args, config=config, **options)

        given = tool, tool_input, config
        return await (method(*given) if _is_under_way(tool) else _perform_async(method, *given))

    return arun


def _is_under_way(tool: BaseTool) -> bool:
    """`invoke` goes on to `run`, which is then no further call."""
    caller = innermost_call()
    return caller is not None and isinstance(caller.owner, ToolCall) and caller.owner.tool is tool


def _perform(method: Any, tool: BaseTool, given: Any, config: Any) -> Any:
    call = _new_call(tool, given, config, is_async=False)
    if call is None:
        return method(tool, given, config)
    if (earlier := call.earlier_output()) is not ABSENT:
        return earlier

    def invoke(answer: kit.Answer | None = None) -> Any:
        return call.shown(call.answering(lambda: method(*call.performer(answer))))

    call.handle.spec.play = invoke
    with call.under_way():
        return call.output(call.handle.call(lambda _: invoke()))


async def _perform_async(method: Any, tool: BaseTool, given: Any, config: Any) -> Any:
    call = _new_call(tool, given, config, is_async=True)
    if call is None:
        return await method(tool, given, config)
    if (earlier := call.earlier_output()) is not ABSENT:
        return earlier

    async def invoke(answer: kit.Answer | None = None) -> Any:
        return call.shown(await call.answering_async(lambda: method(*call.performer(answer))))

    call.handle.spec.play = invoke
    with call.under_way():
        return call.output(await call.handle.acall(lambda _: invoke()))


@kit.shielded
def note_custom_chunks(loop: Any) -> None:
    """What a tool gives the graph's stream writer is part of its answer."""
    if loop.stream is None or "custom" not in loop.stream.modes:
        return
    runtime = loop.config[CONFIGURABLE][RUNTIME]
    write, around_graph = runtime.stream_writer, innermost_call()

    def stream_writer(chunk: Any, *args: Any, **options: Any) -> Any:
        for part in parts_around(innermost_call()):
            if part.handle == around_graph:
                break
            if isinstance(part, ToolCall):
                part.note_written(chunk)
        return write(chunk, *args, **options)

    if getattr(write, "__module__", None) != __name__:  # A subgraph inherits it.
        object.__setattr__(runtime, "stream_writer", stream_writer)
