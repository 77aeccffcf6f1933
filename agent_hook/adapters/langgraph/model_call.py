"""A call of one of LangChain's chat models: its edits, and its answer in a replay."""

import contextlib
import json
import uuid
from collections.abc import Iterator
from typing import Any

from langchain_core.globals import get_llm_cache
from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.errors import GraphBubbleUp
from pydantic import ValidationError

from agent_hook import kit
from agent_hook.adapters.langgraph import reply_pieces
from agent_hook.adapters.langgraph.channels import as_messages
from agent_hook.adapters.langgraph.graph_run import GraphRun
from agent_hook.kit.values import Fields, Json, Path, build, edit, format_path, is_pydantic_model, revive

_NAME_FIELDS = ("model_name", "model", "model_id")
_SHOWN_SETTINGS = ("temperature", "max_tokens", "top_p")
_FOR_TRACING = ("ls_structured_output_format", "structured_output_format")
_REPLY_SHAPE = 'a reply is "TEXT", or {"content": TEXT, "tool_calls": [{"name": …, "args": {…}}]}'


class ModelCall:
    handle: kit.Handle

    def __init__(self, model: BaseChatModel, options: dict[str, Any], *, is_streamed: bool, is_async: bool) -> None:
        self._model, self._is_async = model, is_async
        self.is_streamed = is_streamed
        """Whether the program reads the chunks itself, from `model.stream(…)`."""
        self._pieces = reply_pieces.Pieces()
        fields = vars(model)
        names = (fields[key] for key in _NAME_FIELDS if isinstance(fields.get(key), str))
        self._name: str = next(names, type(model).__name__)
        self._settings = {key: fields[key] for key in _SHOWN_SETTINGS if fields.get(key) is not None}
        self._given_options = options
        self._shown_format = _as_schema(options.get("response_format"))
        self._generated: ChatResult | None = None

    def describe(self, messages: list[BaseMessage]) -> kit.Model:
        options = self._given_options.items()
        given = {key: value for key, value in options if value is not None and key not in _FOR_TRACING}
        given |= {"response_format": self._shown_format} if self._shown_format else {}
        reply = kit.Codec(
            from_text=self._made_up,
            from_json=self._made_up,
            reply_keys=("tool_calls",),
            edit=_edited_reply,
            keep=self._keep,
            restore=self._restore,
        )
        return kit.Model(
            self._name,
            {"messages": list(messages), **self._settings, **given},
            owner=self,
            schema=_argument_types,
            check=self._check_arguments,
            result=reply,
            chunks=self._pieces.of_messages() if self.is_streamed else self._pieces.of_callbacks(),
            control_flow=(GraphBubbleUp,),
            sampler=self._asking,
        )

    def add_said(self) -> None:
        run = self.handle.run.owner
        if isinstance(run, GraphRun) and (said := run.take_said(self.handle)):
            self.handle.change_args(messages=[*self.handle.args["messages"], *said])

    def _check_arguments(self, edited: dict[str, Any]) -> None:
        as_messages(edited["messages"])
        if self._shown_format and edited.get("response_format") != self._shown_format:
            raise kit.Refused("response_format stands for the program's own class, into which the reply is parsed")

    def request(self, given: Any) -> tuple[Any, dict[str, Any]]:
        """The messages and the options for the next attempt."""
        self._pieces.start_again()
        self.add_said()
        if not self.handle.args_edited:
            return given, dict(self._given_options)
        return self._request_of(self.handle.args)

    def _asking(self, args: dict[str, Any], name: str | None) -> kit.Asking:
        """A sample is never streamed, has no callbacks, and passes by the cache, which would repeat one reply."""
        model, (messages, options) = self._model, self._request_of(args)
        changed: dict[str, Any] = {"cache": False} if model.cache or get_llm_cache() else {}
        if name is not None:
            changed |= {key: name for key in _NAME_FIELDS if vars(model).get(key) == self._name}
            if name not in changed.values():
                raise kit.Refused(f"a {type(model).__name__} has no field with its model's name, so that cannot change")
        model = model.model_copy(update=changed) if changed else model

        async def send_async() -> BaseMessage:
            return (await model._agenerate_with_cache(messages, **options)).generations[0].message

        def send() -> BaseMessage:
            return model._generate_with_cache(messages, **options).generations[0].message

        return kit.Asking(send_async if self._is_async else send)

    def _request_of(self, args: dict[str, Any]) -> tuple[list[BaseMessage], dict[str, Any]]:
        options = dict(args)
        messages = [
            each if isinstance(each, BaseMessage) else as_messages([each])[0] for each in options.pop("messages")
        ]
        for key in self._settings.keys() & options.keys() - self._given_options.keys():
            if options[key] == self._settings[key]:
                del options[key]
        if self._shown_format:
            options["response_format"] = self._given_options["response_format"]
        return messages, options

    def reply_in(self, generated: ChatResult) -> BaseMessage | None:
        self._generated = generated
        return generated.generations[0].message if generated.generations else None

    def as_generated(self, reply: BaseMessage | None) -> ChatResult | None:
        generations = self._generated.generations if self._generated else []
        if reply is None or (generations and generations[0].message is reply):
            return self._generated
        generation = ChatGeneration(
            message=reply, generation_info=generations[0].generation_info if generations else {}
        )
        return ChatResult(
            generations=[generation, *generations[1:]], llm_output=getattr(self._generated, "llm_output", {})
        )

    @contextlib.contextmanager
    def recording_a_rejected_reply(self) -> Iterator[None]:
        """A reply that fails its schema is raised, with the provider's response on the error."""
        try:
            yield
        except Exception as error:
            self._record_response(vars(error).get("response"))
            raise

    @kit.fails_open
    def _record_response(self, response: Any) -> None:
        if getattr(response, "status_code", None) == 200 and response.is_stream_consumed:
            with contextlib.suppress(ValueError, RuntimeError):
                self.handle.record_result(response.json())

    def _keep(self, reply: BaseMessage, captured: Json) -> kit.Kept:
        generated = self._generated
        return (
            {"generated": reply_pieces.keep_generated(generated, reply)} if generated and generated.generations else {}
        )

    def _restore(self, result: Json, kept: kit.Kept) -> Any:
        reply = revive(result, kept.get("types"), ("result",))
        if "generated" in kept:
            self._generated = reply_pieces.restore_generated(kept["generated"], reply)
        return reply

    def _made_up(self, value: Json) -> AIMessage:
        if self._shown_format and isinstance(value, dict) and value.keys().isdisjoint(("content", "tool_calls")):
            value = json.dumps(value)
        fields = build({"content": value} if isinstance(value, str) else value, Any, ("result",))
        if not isinstance(fields, dict) or not fields.keys() <= {"role", *AIMessage.model_fields}:
            raise kit.Refused(_REPLY_SHAPE)
        try:
            calls = [
                {"id": f"call_{uuid.uuid4().hex[:24]}", "args": {}} | each for each in fields.get("tool_calls", [])
            ]
            kept = {key: part for key, part in fields.items() if key not in ("role", "type")}
            reply = AIMessage(**{"content": "", **kept, "tool_calls": calls})
        except (ValueError, TypeError):
            raise kit.Refused(_REPLY_SHAPE) from None
        if self._shown_format and not calls:  # The client would have parsed it, and LangChain reads only that.
            reply.additional_kwargs["parsed"] = _parsed(reply.text, self._given_options["response_format"])
        return reply


def _argument_types() -> Fields:
    types = Fields(messages=list[dict[str, Any]])
    types.open = True
    return types


def _edited_reply(earlier: BaseMessage, path: Path, value: Json) -> Any:
    if len(path) == 1 and isinstance(value, str):
        path = (*path, "content")
    reply = edit(earlier, path, value, Any, in_place=False)
    if not isinstance(reply, BaseMessage):
        raise kit.Refused(_REPLY_SHAPE)
    if "parsed" in reply.additional_kwargs and reply.content != earlier.content:
        raise kit.Refused("the program reads this reply's structured output: set result.additional_kwargs.parsed.…")
    return _without_stale_calls(reply, earlier)


def _parsed(text: str, wanted: Any) -> Any:
    try:
        return wanted.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        raise kit.Refused(f"{format_path((wanted.__name__, *problem['loc']))}: {problem['msg']}") from None


def _as_schema(wanted: Any) -> dict[str, Any] | None:
    if not is_pydantic_model(wanted):
        return None
    try:
        return {"type": "json_schema", "json_schema": {"name": wanted.__name__, "schema": wanted.model_json_schema()}}
    except (TypeError, ValueError, RuntimeError):  # The model is about to say so itself.
        return None


def _without_stale_calls(reply: Any, earlier: Any) -> Any:
    """Providers fall back on their raw copy of the tool calls, which would bring deleted ones back."""
    if getattr(reply, "tool_calls", None) == getattr(earlier, "tool_calls", None):
        return reply
    kept = {call["id"] for call in reply.tool_calls}
    content = reply.content
    if isinstance(content, list):
        gone = {call["id"] for call in earlier.tool_calls} - kept
        content = [part for part in content if isinstance(part, str) or part.get("call_id", part.get("id")) not in gone]
    extra = {key: part for key, part in reply.additional_kwargs.items() if key != "tool_calls"}
    return reply.model_copy(update={"content": content, "additional_kwargs": extra})
