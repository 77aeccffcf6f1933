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
from agents.models.interface import Model, ModelTracing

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
        self._settings, self._rest = settings, (self.tools, output, handoffs, ModelTracing.DISABLED)
        self._stored_prompt = cells["prompt_config"].cell_contents if "prompt_config" in cells else None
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

    def apart(self, method: str, args: dict[str, Any], name: str | None) -> Callable[[], Any]:
        """Calls the model itself, since `send` also tells the run that its request has gone out."""
        model: Any = self._model
        if name is not None:
            if not isinstance(getattr(model, "model", None), str):
                raise kit.Refused(f"a {type(model).__name__} does not have its model's name, so that cannot change")
            model = copy.copy(model)
            model.model = name
        fresh = {"previous_response_id": None, "conversation_id": None, "prompt": self._stored_prompt}
        return functools.partial(getattr(model, method), *_edited(self._settings, args), *self._rest, **fresh)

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


def _edited(settings: ModelSettings, args: dict[str, Any]) -> tuple[Any, ...]:
    """The values of `_EDITED_PARAMETERS`."""
    settings = copy.copy(settings)
    vars(settings).update({name: args.get(name) for name in _SETTINGS})
    return args.get("instructions"), list(args["messages"]), settings


def _with_edits(ask: Callable[..., object], args: dict[str, Any]) -> Callable[..., object]:
    thread = threading.get_ident()

    @functools.wraps(ask)
    def ask_edited(*positional: Any, **named: Any) -> object:
        if threading.get_ident() != thread:  # A run on another thread shares the model.
            return ask(*positional, **named)
        edited = _edited(positional[2] if positional else named["model_settings"], args)
        if positional:
            return ask(*edited, *positional[len(edited) :], **named)
        return ask(**named | dict(zip(_EDITED_PARAMETERS, edited, strict=True)))

    return ask_edited


def _describe(name: str, description: str, schema: values.Json) -> dict[str, values.Json]:
    return {"name": name, "description": description, "parameters": schema}
