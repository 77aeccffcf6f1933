"""A call of one of LangChain's chat models: its edits, and its answer in a replay."""

import contextlib
import json
import uuid
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import ValidationError

from agent_hook.adapters.langgraph import reply_pieces
from agent_hook.adapters.langgraph.answers import AnswerableCall
from agent_hook.adapters.langgraph.channels import as_messages
from agent_hook.adapters.langgraph.graph_run import GraphRun
from agent_hook.adapters.langgraph.reply_pieces import Piece
from agent_hook.capture.edits import Fields, build, edit
from agent_hook.capture.shapes import is_pydantic_model
from agent_hook.capture.walk import capture
from agent_hook.engine.answer import Answer
from agent_hook.engine.chunks import ChunkRecorder
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure
from agent_hook.protocol.paths import format_path
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.values import Json, Path
from agent_hook.shield import fails_open

if TYPE_CHECKING:
    from agent_hook.process.session import Session

_NAME_FIELDS = ("model_name", "model", "model_id")
_SHOWN_SETTINGS = ("temperature", "max_tokens", "top_p")
_FOR_TRACING = ("ls_structured_output_format", "structured_output_format")
_REPLY_SHAPE = 'a reply is "TEXT", or {"content": TEXT, "tool_calls": [{"name": …, "args": {…}}]}'


class ModelCall(AnswerableCall):
    def __init__(self, session: "Session", model: Any, messages: list[BaseMessage], options: dict[str, Any]) -> None:
        fields = vars(model)
        name = next((fields[key] for key in _NAME_FIELDS if isinstance(fields.get(key), str)), type(model).__name__)
        self._settings = {key: fields[key] for key in _SHOWN_SETTINGS if fields.get(key) is not None}
        self._given_options = options
        given = {key: value for key, value in options.items() if value is not None and key not in _FOR_TRACING}
        self._shown_format = _as_schema(given.get("response_format"))
        given |= {"response_format": self._shown_format} if self._shown_format else {}
        super().__init__(session, "model", name, {"messages": list(messages), **self._settings, **given})
        self._generated: ChatResult | None = None
        self.pieces: list[Piece] = []
        self._add_said()

    def begin(self) -> None:
        self.pieces = []
        super().begin()

    def _add_said(self) -> None:
        if isinstance(self.run_record, GraphRun) and (said := self.run_record.take_said(self)):
            self.args["messages"], self.args_edited = [*self.args["messages"], *said], True

    def argument_types(self) -> Any:
        types = Fields(messages=list[dict[str, Any]])
        types.open = True
        return types

    def check_arguments(self, edited: dict[str, Any]) -> None:
        as_messages(edited["messages"])
        if self._shown_format and edited.get("response_format") != self._shown_format:
            raise Refused("response_format stands for the program's own class, into which the reply is parsed")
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
        if self._shown_format:
            options["response_format"] = self._given_options["response_format"]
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

    def fail(self, error: BaseException) -> str | None:
        self._record_rejected_reply(error)
        return super().fail(error)

    @fails_open
    def _record_rejected_reply(self, error: BaseException) -> None:
        """A reply that fails its schema is raised, with the provider's response on the error."""
        response = vars(error).get("response")
        if getattr(response, "status_code", None) == 200 and response.is_stream_consumed:  # type: ignore[union-attr]
            with contextlib.suppress(ValueError, RuntimeError):
                self._recorded_result = capture(response.json())  # type: ignore[union-attr]
                self.usage = self.usage or read_usage(self._recorded_result)
                self._count_usage()

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        described = super().describe_answer(error)
        generations = self._generated.generations if self._generated else []
        if self.pieces and isinstance(error, Exception | None):
            described["stream"] = reply_pieces.keep_pieces(self.pieces, generations[0].message if generations else None)
        if self._generated and generations and error is None:
            described["generated"] = reply_pieces.keep_generated(self._generated, self.result)
        return described

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        answer = super().revive(result, described, failure)
        if "stream" in described:
            answer.chunks = reply_pieces.restore_pieces(described["stream"])
        if "generated" in described:
            self._generated = reply_pieces.restore_generated(described["generated"], answer.result)
        return answer

    def outcome_of(self, answer: Answer) -> Any:
        if answer.error is not None:
            raise answer.error
        return answer.result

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
        if self._shown_format and isinstance(value, dict) and value.keys().isdisjoint(("content", "tool_calls")):
            value = json.dumps(value)
        fields = build({"content": value} if isinstance(value, str) else value, Any, ("result",))
        if not isinstance(fields, dict) or not fields.keys() <= {"role", *AIMessage.model_fields}:
            raise Refused(_REPLY_SHAPE)
        try:
            calls = [
                {"id": f"call_{uuid.uuid4().hex[:24]}", "args": {}} | each for each in fields.get("tool_calls", [])
            ]
            kept = {key: part for key, part in fields.items() if key not in ("role", "type")}
            reply = AIMessage(**{"content": "", **kept, "tool_calls": calls})
        except (ValueError, TypeError):
            raise Refused(_REPLY_SHAPE) from None
        if self._shown_format and not calls:  # The client would have parsed it, and LangChain reads only that.
            reply.additional_kwargs["parsed"] = _parsed(reply.text, self._given_options["response_format"])
        return reply


def _parsed(text: str, wanted: Any) -> Any:
    try:
        return wanted.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        raise Refused(f"{format_path((wanted.__name__, *problem['loc']))}: {problem['msg']}") from None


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


class _ReplyChunks(ChunkRecorder):
    """Records the text as it comes, and the whole message as the result."""

    def __init__(self, call: ModelCall) -> None:
        super().__init__(call.session.journal, call.id)
        self._reply_pieces = call.pieces

    @fails_open
    def add(self, chunk: Any, *, is_reply: bool = True) -> None:
        self._reply_pieces.append(Piece(chunk.content, chunk))
        self.add_text(chunk.text)

    @fails_open
    def whole(self) -> Json:
        reply = reply_pieces.joined([piece.message for piece in self._reply_pieces])
        return reply and capture(message_chunk_to_message(reply))


class StreamedModelCall(ModelCall):
    """`model.stream(…)`: the program reads the chunks itself."""

    was_left_early = False
    """In the recording that answers it."""

    @property
    def chunks(self) -> ChunkRecorder:
        self._chunks = self._chunks or _ReplyChunks(self)
        return self._chunks

    def forged_result(self, value: Json) -> Any:
        return _as_chunks(super().forged_result(value))

    def scripted(self, given: Any) -> Answer:
        chunks = super().scripted(given).result
        return Answer(chunks=_as_chunks(chunks) if isinstance(chunks, BaseMessage) else list(chunks))

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        skipped_with = [Piece(each.content, each) for each in self.result or ()] if error is None else []
        described = AnswerableCall.describe_answer(self, error) if error else {}
        described |= {"was_left_early": True} if not isinstance(error, Exception | None) else {}
        return described | {"stream": reply_pieces.keep_pieces([*self.pieces, *skipped_with], None)}

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        self.was_left_early = described.get("was_left_early", False)
        error = AnswerableCall.revive(self, None, described, failure).error if "error" in described else None
        pieces = reply_pieces.restore_pieces(described.get("stream"))
        return Answer(error=error, chunks=[piece.message for piece in pieces])


def _as_chunks(reply: Any) -> list[AIMessageChunk]:
    return [AIMessageChunk(content=reply.content, tool_calls=reply.tool_calls, chunk_position="last")]
