"""A graph's input: the schema of its form, and what the user typed as that input."""

import dataclasses
from typing import Any

from langchain_core.messages import convert_to_messages
from langgraph.graph.message import add_messages

from agent_hook import kit
from agent_hook.adapters.langgraph import channels
from agent_hook.kit.starting import fields_schema
from agent_hook.kit.values import Json, convert, is_pydantic_model, json_schema, suggest

_MESSAGES = {"type": "array", "default": [{"role": "user", "content": ""}]}


class Input:
    def __init__(self, graph: Any) -> None:
        self._declared = graph.builder.input_schema if hasattr(graph, "builder") else None
        self._channels: dict[str, Any] = dict(graph.builder.schemas[self._declared]) if self._declared else {}
        self._channels = {key: each for key, each in self._channels.items() if hasattr(each, "UpdateType")}
        self._whole = self._channels.pop("__root__", None)
        """The channel of an input that has no keys, such as that of an `@entrypoint`."""
        if self._declared is None and isinstance(graph.input_channels, str):
            self._whole = graph.channels[graph.input_channels]
        elif self._declared is None:
            self._channels = {key: graph.channels[key] for key in graph.input_channels}
        if self._whole is not None:
            self._channels = {"input": self._whole}
        self.message_key = next((key for key, each in self._channels.items() if _holds_messages(key, each)), None)

    def schema(self) -> Json:
        """A `next_turn` has the message alone, since any other key would replace what the thread has."""
        types = {key: _MESSAGES if key == self.message_key else each.UpdateType for key, each in self._channels.items()}
        schema = fields_schema(types, self._defaults())
        return schema | {"next_turn": [self.message_key]} if self.message_key else schema

    def _defaults(self) -> dict[str, Any]:
        if self._declared and is_pydantic_model(self._declared):
            fields = self._declared.model_fields.items()
            return {key: each.default for key, each in fields if not (each.is_required() or each.default_factory)}
        declared = dataclasses.fields(self._declared) if dataclasses.is_dataclass(self._declared) else ()
        return {each.name: each.default for each in declared if each.default is not dataclasses.MISSING}

    def read(self, given: Json) -> Any:
        if not isinstance(given, dict):
            given = self._from_bare_value(given)
        elif self._whole is not None and given.keys() != {"input"}:
            given = {"input": given}
        for key in given.keys() - self._channels.keys():  # LangGraph would drop it without a word.
            known = ", ".join(self._channels)
            raise kit.Refused(f"the graph's input has no {key}{suggest(key, self._channels)} (it has: {known})")
        if not given:
            raise kit.Refused(f"the graph needs some input: {', '.join(self._channels)}")
        values = {key: self._convert(key, value) for key, value in given.items()}
        return values if self._whole is None else values["input"]

    def _from_bare_value(self, given: Json) -> dict[str, Json]:
        """Text is the next message, or else the value of the first key that takes text."""
        if self.message_key is not None:
            if not isinstance(given, str):
                raise kit.Refused(f'give the next message as text, or {{"{self.message_key}": […]}}')
            return {self.message_key: [{"role": "user", "content": given}]}
        if len(self._channels) == 1:
            [(key, channel)] = self._channels.items()
            is_item = json_schema(channel.UpdateType).get("type") == "array" and not isinstance(given, list)
            return {key: [given] if is_item else given}
        texts = [key for key, each in self._channels.items() if _takes_text(json_schema(each.UpdateType))]
        if not (texts and isinstance(given, str)):
            raise kit.Refused(f"the graph takes an object, with any of these keys: {', '.join(self._channels)}")
        return {texts[0]: given}

    def _convert(self, key: str, value: Json) -> Any:
        channel = self._channels[key]
        if key == self.message_key and (_merges_messages(channel) or "Message" in repr(channel.UpdateType)):
            try:
                return convert_to_messages(value if isinstance(value, list) else [value])
            except (ValueError, TypeError, KeyError, NotImplementedError) as error:
                raise kit.Refused(f"{key}: that is not a list of messages ({str(error).splitlines()[0]})") from None
        try:
            return convert(value, channel.UpdateType, (key,))
        except kit.Refused:
            if not channels.has_reducer(channel) or isinstance(value, dict | list):
                raise
            return value  # A reducer may well take one item for a list.


def _merges_messages(channel: Any) -> bool:
    reducer = getattr(channel, "operator", None)
    return getattr(reducer, "func", reducer) is add_messages


def _holds_messages(key: str, channel: Any) -> bool:
    return _merges_messages(channel) or (key == "messages" and not repr(channel.UpdateType).endswith("[str]"))


def _takes_text(schema: Json) -> bool:
    return any(each.get("type") == "string" for each in schema.get("anyOf", [schema]))
