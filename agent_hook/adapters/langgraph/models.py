"""LangChain's chat models as model calls."""

import uuid
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Any

from langchain_core.callbacks import AsyncCallbackManagerForLLMRun, CallbackManagerForLLMRun
from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatResult

from agent_hook import streams, switch
from agent_hook.adapters.abilities import patch
from agent_hook.adapters.framework_call import enclosing_model_call
from agent_hook.adapters.langgraph.channels import as_messages
from agent_hook.adapters.langgraph.editable_call import EditableCall
from agent_hook.adapters.langgraph.graph_run import GraphRun
from agent_hook.adapters.langgraph.seams import ABILITIES
from agent_hook.capture.edits import Fields, build, edit
from agent_hook.capture.walk import capture
from agent_hook.chunks import ChunkRecorder
from agent_hook.errors import Refused
from agent_hook.protocol.values import Json, Path
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.session import Session

_NAME_FIELDS = ("model_name", "model", "model_id")
_SHOWN_SETTINGS = ("temperature", "max_tokens", "top_p")
_ALREADY_STREAMED = "the reply has been streamed to the program as it was; an edit changes what the graph keeps"
_REPLY_SHAPE = 'a reply is "TEXT", or {"content": TEXT, "tool_calls": [{"name": …, "args": {…}}]}'


class ModelCall(EditableCall):
    def __init__(self, session: "Session", model: Any, messages: list[BaseMessage], options: dict[str, Any]) -> None:
        fields = vars(model)
        name = next((fields[key] for key in _NAME_FIELDS if isinstance(fields.get(key), str)), type(model).__name__)
        self._settings = {key: fields[key] for key in _SHOWN_SETTINGS if fields.get(key) is not None}
        self._given_options = options
        given = {key: value for key, value in options.items() if value is not None}
        super().__init__(session, "model", name, {"messages": list(messages), **self._settings, **given})
        self._generated: ChatResult | None = None
        self._add_said()

    def _add_said(self) -> None:
        if isinstance(self.run_record, GraphRun) and (said := self.run_record.take_said(self)):
            self.args["messages"], self.args_edited = [*self.args["messages"], *said], True

    def argument_types(self) -> Any:
        types = Fields(messages=list[dict[str, Any]])
        types.open = True
        return types

    def check_arguments(self, edited: dict[str, Any]) -> None:
        as_messages(edited["messages"])
        super().check_arguments(edited)

    def request(self, given: Any) -> tuple[Any, dict[str, Any]]:
        """The messages and the options to call the model with."""
        self._add_said()
        if not self.args_edited:
            return given, self._given_options
        options = {key: value for key, value in self.args.items() if key != "messages"}
        for key in self._settings.keys() & options.keys() - self._given_options.keys():
            if options[key] == self._settings[key]:
                del options[key]
        messages = [each if isinstance(each, BaseMessage) else as_messages([each])[0] for each in self.args["messages"]]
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

    def edited_result(self, path: Path, value: Json) -> Any:
        if len(path) == 1 and isinstance(value, str):
            path = (*path, "content")
        reply = edit(self.result, path, value, Any, in_place=False)
        if not isinstance(reply, BaseMessage):
            raise Refused(_REPLY_SHAPE)
        if "parsed" in reply.additional_kwargs and reply.content != self.result.content:
            raise Refused("the program reads this reply's structured output: set result.additional_kwargs.parsed.…")
        return _without_stale_calls(reply, self.result)

    def forged_result(self, value: Json) -> Any:
        # The console falls back to text when JSON is refused, which would turn a slip in a reply into its words.
        if isinstance(value, str) and value.startswith("{") and '"tool_calls"' in value:
            raise Refused(_REPLY_SHAPE)
        fields = build({"content": value} if isinstance(value, str) else value, Any, ("result",))
        if not isinstance(fields, dict) or not fields.keys() <= {"role", *AIMessage.model_fields}:
            raise Refused(_REPLY_SHAPE)
        try:
            calls = [
                {"id": f"call_{uuid.uuid4().hex[:24]}", "args": {}} | each for each in fields.get("tool_calls", [])
            ]
            kept = {key: part for key, part in fields.items() if key not in ("role", "type")}
            return AIMessage(**{"content": "", **kept, "tool_calls": calls})
        except (ValueError, TypeError):
            raise Refused(_REPLY_SHAPE) from None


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


class _ReplyChunks(ChunkRecorder):
    """Records the text as it comes, and the whole message as the result."""

    def __init__(self, call: ModelCall) -> None:
        super().__init__(call.session.journal, call.id)
        self._messages: list[Any] = []

    @shielded
    def add(self, chunk: Any, *, is_reply: bool = True) -> None:
        self._messages.append(chunk)
        self.add_text(chunk.text)

    @shielded
    def whole(self) -> Json:
        first, *rest = self._messages or [None]
        return first and capture(message_chunk_to_message(first + rest if rest else first))


class StreamedModelCall(ModelCall):
    """`model.stream(…)`: the program reads the chunks itself."""

    @property
    def chunks(self) -> ChunkRecorder:
        self._chunks = self._chunks or _ReplyChunks(self)
        return self._chunks

    def forged_result(self, value: Json) -> Any:
        reply = super().forged_result(value)
        return [AIMessageChunk(content=reply.content, tool_calls=reply.tool_calls, chunk_position="last")]


def install() -> None:
    seams = "_generate_with_cache", "_agenerate_with_cache", "_convert_input"
    if ABILITIES.require(BaseChatModel, *seams, without="show or hold the calls of LangChain's chat models"):
        patch(BaseChatModel, "_generate_with_cache")(_watch_generate)
        patch(BaseChatModel, "_agenerate_with_cache")(_watch_agenerate)
        patch(BaseChatModel, "stream")(_watch_stream)
        patch(BaseChatModel, "astream")(_watch_astream)
        patch(CallbackManagerForLLMRun, "on_llm_new_token")(_watch_token)
        patch(AsyncCallbackManagerForLLMRun, "on_llm_new_token")(_watch_async_token)


@shielded
def _new_call(cls: type[ModelCall], model: Any, prompt: Any, options: dict[str, Any]) -> ModelCall | None:
    session = switch.session()
    if session is None or enclosing_model_call() is not None:
        return None
    try:
        messages = prompt if cls is ModelCall else model._convert_input(prompt).to_messages()
    except (ValueError, NotImplementedError):  # The model is about to say so itself.
        return None
    return cls(session, model, messages, options)


def _watch_generate(original: Any) -> Any:
    def generate(model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> Any:
        call = _new_call(ModelCall, model, messages, {"stop": stop, **options})
        if call is None:
            return original(model, messages, stop=stop, run_manager=run_manager, **options)

        def invoke() -> Any:
            prompt, edited = call.request(messages)
            return call.reply_in(original(model, prompt, run_manager=run_manager, **edited))

        return call.as_generated(call.run(invoke))

    return generate


def _watch_agenerate(original: Any) -> Any:
    async def agenerate(model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> Any:
        call = _new_call(ModelCall, model, messages, {"stop": stop, **options})
        if call is None:
            return await original(model, messages, stop=stop, run_manager=run_manager, **options)

        async def invoke() -> Any:
            prompt, edited = call.request(messages)
            return call.reply_in(await original(model, prompt, run_manager=run_manager, **edited))

        return call.as_generated(await call.run_async(invoke))

    return agenerate


def _streamer(original: Any, call: ModelCall, model: Any, given: Any, config: Any) -> Any:
    def invoke() -> Any:
        prompt, edited = call.request(given)
        return original(model, prompt, config, **edited)

    return invoke


def _watch_stream(original: Any) -> Any:
    def stream(model: Any, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        call = _new_call(StreamedModelCall, model, input, options)
        if call is None:
            yield from original(model, input, config, **options)
        else:
            yield from streams.stream(call, _streamer(original, call, model, input, config))

    return stream


def _watch_astream(original: Any) -> Any:
    def astream(model: Any, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        call = _new_call(StreamedModelCall, model, input, options)
        if call is None:
            return original(model, input, config, **options)  # type: ignore[no-any-return]
        return streams.stream_async(call, _streamer(original, call, model, input, config))

    return astream


def _watch_token(original: Any) -> Any:
    def on_llm_new_token(manager: Any, token: Any, **details: Any) -> Any:
        _record_token(token, details.get("chunk"))
        return original(manager, token, **details)

    return on_llm_new_token


def _watch_async_token(original: Any) -> Any:
    async def on_llm_new_token(manager: Any, token: Any, **details: Any) -> Any:
        _record_token(token, details.get("chunk"))
        return await original(manager, token, **details)

    return on_llm_new_token


@shielded
def _record_token(token: Any, chunk: Any) -> None:
    call = enclosing_model_call()
    if type(call) is ModelCall:
        call.warning = _ALREADY_STREAMED
        call.chunks.add_text(token if isinstance(token, str) else getattr(chunk, "text", ""))
