"""LangChain's tools as `tools` lists them and `call` runs them."""

import weakref
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from agent_hook import kit
from agent_hook.kit.values import Json, convert

_by_name: weakref.WeakValueDictionary[str, BaseTool] = weakref.WeakValueDictionary()


def list_tool(run: kit.RunHandle, tool: BaseTool) -> None:
    _by_name[tool.name] = tool
    run.offer_tools([kit.ToolInfo(tool.name, weakref.ref(tool), _describe, _call, _validate)])


def schema_of(tool: BaseTool) -> dict[str, Json]:
    """It is closed unless it says otherwise, because LangChain drops an unknown argument without a word."""
    schema = convert_to_openai_tool(tool)["function"].get("parameters", {})
    return {"type": "object", "properties": {}, "additionalProperties": not schema.get("properties"), **schema}


def schema_named(name: str) -> dict[str, Json]:
    tool = _by_name.get(name)
    return {"type": "object"} if tool is None else schema_of(tool)


def _describe(tool: BaseTool) -> tuple[str, Json]:
    return tool.description, schema_of(tool)


def _validate(tool: BaseTool, args: dict[str, Json]) -> dict[str, Any]:
    schema, fields = schema_of(tool), getattr(tool.args_schema, "model_fields", {})
    injected = [key for key, field in fields.items() if field.is_required() and key not in schema["properties"]]
    if injected:
        raise kit.Refused(f"{tool.name} takes {', '.join(injected)} from a running graph, so it cannot run apart")
    convert(args, schema, ("args",))
    return args


def _call(tool: BaseTool, args: dict[str, Any]) -> Any:
    is_async_only = getattr(tool, "coroutine", None) and not getattr(tool, "func", None)
    return (tool.ainvoke if is_async_only else tool.invoke)(args, {"callbacks": []})
