"""A model request that is about to be sent.

A hold must lie outside the SDK's timeout and retries. There, the SDK has the request only as a function without
arguments, so it is read from that function's variables. An edit is made later, as the SDK calls the `Model`.
"""

import copy
import functools
import inspect
import threading
import types
from collections.abc import Callable
from typing import Any

from agents.model_settings import ModelSettings
from agents.models.interface import Model

from agent_hook import kit
from agent_hook.kit import values

_VARIABLES = ("model", "filtered", "model_settings", "all_tools", "handoffs", "output_schema")
# The other settings are the SDK's own, or may hold credentials.
_SETTINGS = ("temperature", "top_p", "frequency_penalty", "presence_penalty", "max_tokens", "tool_choice",
             "parallel_tool_calls", "truncation", "reasoning", "verbosity", "store")  # fmt: skip
_FIXED = ("tools", "response_format")
_EDITED_PARAMETERS = ("system_instructions", "input", "model_settings")
"""The first parameters of both `Model.get_response` and `Model.stream_response`."""
_editing = threading.RLock()


def are_readable_in(*turns: Callable[..., object]) -> bool:
    return all(set(_VARIABLES) <= set(inspect.unwrap(turn).__code__.co_cellvars) for turn in turns)


def argument_types() -> kit.Fields:
    hints = values.type_hints(ModelSettings)
    settings = {name: hints.get(name, Any) for name in _SETTINGS}
    return kit.Fields(instructions=str | None, messages=list[Any], **dict.fromkeys(_FIXED, Any), **settings)


class Request:
    def __init__(self, send: types.FunctionType) -> None:
        self.send = send
        cells = dict(zip(send.__code__.co_freevars, send.__closure__ or (), strict=True))
        model, prompt, settings, self.tools, handoffs, output = (cells[name].cell_contents for name in _VARIABLES)
        self._model: Model = model
        name = getattr(model, "model", None)
        self.model_name = name if isinstance(name, str) else type(model).__name__

        tools = [
            _describe(tool.name, getattr(tool, "description", ""), getattr(tool, "params_json_schema", None))
            for tool in self.tools
        ]
        tools += [_describe(each.tool_name, each.tool_description, each.input_json_schema) for each in handoffs]
        is_structured = output is not None and not output.is_plain_text()
        found = {
            "instructions": prompt.instructions,
            # An input filter may give an iterator, which only the SDK may consume.
            "messages": list(prompt.input) if isinstance(prompt.input, list) else None,
            "tools": tools or None,
            "response_format": (
                {"type": "json_schema", "name": output.name(), "schema": output.json_schema()}
                if is_structured
                else None
            ),
            **{name: getattr(settings, name, None) for name in _SETTINGS},
        }
        self.args = {name: value for name, value in found.items() if value is not None}

    def check(self, edited: dict[str, Any]) -> None:
        for name in _FIXED:
            if edited.get(name) != self.args.get(name):
                raise kit.Refused(f"args.{name} cannot change: the SDK reads the reply by the agent's own {name}")

    def send_with(self, method: str, args: dict[str, Any]) -> object:
        """Like `send`, with these arguments. The model's `method` is wrapped only for the moment that this takes."""
        attributes = vars(self._model)
        with _editing:
            own, wrapper = attributes.get(method), _with_edits(getattr(self._model, method), args)
            attributes[method] = wrapper
            try:
                return self.send()
            finally:
                del attributes[method]
                if own is not None:
                    attributes[method] = own


def _with_edits(ask: Callable[..., object], args: dict[str, Any]) -> Callable[..., object]:
    thread = threading.get_ident()

    @functools.wraps(ask)
    def ask_edited(*positional: Any, **named: Any) -> object:
        if threading.get_ident() != thread:  # A run on another thread shares the model.
            return ask(*positional, **named)
        settings = copy.copy(positional[2] if positional else named["model_settings"])
        vars(settings).update({name: args.get(name) for name in _SETTINGS})
        edited = args.get("instructions"), list(args["messages"]), settings
        if positional:
            return ask(*edited, *positional[len(edited) :], **named)
        return ask(**named | dict(zip(_EDITED_PARAMETERS, edited, strict=True)))

    return ask_edited


def _describe(name: str, description: str, schema: values.Json) -> dict[str, values.Json]:
    return {"name": name, "description": description, "parameters": schema}
