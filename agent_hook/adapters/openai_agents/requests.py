"""A model request that is about to be sent, read from the function that the SDK will call to send it.

Only that closure has the whole request outside the model's timeout and retries, where a hold does no harm.
"""

import copy
import inspect
import types
from typing import Any

from agents.model_settings import ModelSettings
from agents.run_config import ModelInputData

from agent_hook.capture.edits import Fields
from agent_hook.capture.schemas import type_hints

_VARIABLES = ("model", "filtered", "model_settings", "all_tools", "handoffs", "output_schema")
# The other settings are the SDK's own, or may hold credentials.
_SETTINGS = ("temperature", "top_p", "frequency_penalty", "presence_penalty", "max_tokens", "tool_choice",
             "parallel_tool_calls", "truncation", "reasoning", "verbosity", "store")  # fmt: skip
FIXED_ARGUMENTS = ("tools", "response_format")


def can_read_requests_of(turn: Any) -> bool:
    return set(_VARIABLES) <= set(inspect.unwrap(turn).__code__.co_cellvars)


class Request:
    def __init__(self, send: types.FunctionType) -> None:
        self.send = send
        self._cells = dict(zip(send.__code__.co_freevars, send.__closure__ or (), strict=True))
        model, self._prompt, self._settings, self.tools, self._handoffs, self._output = (
            self._cells[name].cell_contents for name in _VARIABLES
        )
        name = getattr(model, "model", None)
        self.model_name = name if isinstance(name, str) else type(model).__name__

    @property
    def is_readable(self) -> bool:
        """An input filter may give an iterator, which only the SDK may consume."""
        return isinstance(self._prompt.input, list)

    def arguments(self) -> dict[str, Any]:
        tools = [
            _describe(tool.name, getattr(tool, "description", ""), getattr(tool, "params_json_schema", None))
            for tool in self.tools
        ]
        tools += [_describe(each.tool_name, each.tool_description, each.input_json_schema) for each in self._handoffs]
        found = {
            "instructions": self._prompt.instructions,
            "messages": list(self._prompt.input),
            "tools": tools or None,
            "response_format": self._response_format(),
            **{name: getattr(self._settings, name, None) for name in _SETTINGS},
        }
        return {name: value for name, value in found.items() if value is not None}

    def _response_format(self) -> dict[str, Any] | None:
        if self._output is None or self._output.is_plain_text():
            return None
        return {"type": "json_schema", "name": self._output.name(), "schema": self._output.json_schema()}

    @staticmethod
    def argument_types() -> Fields:
        hints = type_hints(ModelSettings)
        settings = {name: hints.get(name, Any) for name in _SETTINGS}
        return Fields(instructions=str | None, messages=list[Any], **dict.fromkeys(FIXED_ARGUMENTS, Any), **settings)

    def send_with(self, args: dict[str, Any]) -> types.FunctionType:
        """Like `send`, with these arguments. The SDK's own variables keep their values."""
        settings = copy.copy(self._settings)
        for name in _SETTINGS:
            setattr(settings, name, args.get(name))
        prompt = ModelInputData(input=list(args["messages"]), instructions=args.get("instructions"))
        cells = self._cells | {"filtered": types.CellType(prompt), "model_settings": types.CellType(settings)}
        return types.FunctionType(self.send.__code__, self.send.__globals__, closure=tuple(cells.values()))


def _describe(name: str, description: str, schema: Any) -> dict[str, Any]:
    return {"name": name, "description": description, "parameters": schema}
