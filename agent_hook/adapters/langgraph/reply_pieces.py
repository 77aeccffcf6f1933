"""A streamed reply in a recording, and on its way from there to the program."""

from collections.abc import AsyncIterator, Iterator
from typing import Any, TypedDict

from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, BaseMessage, BaseMessageChunk, message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from agent_hook import kit
from agent_hook.kit.values import Json, keep, restore


class Piece(TypedDict, total=False):
    """One call of `on_llm_new_token`, or with an `event`, of `on_stream_event`."""

    message: Any
    info: dict[str, Any]
    content: Any
    """The token, where it is not the message's content."""
    event: Any


def piece_of(token: Any, chunk: object) -> Piece:
    piece = Piece(message=getattr(chunk, "message", None))
    if info := getattr(chunk, "generation_info", None):
        piece["info"] = info
    if piece["message"] is None or token != piece["message"].content:
        piece["content"] = token
    return piece


def announce(piece: Piece, manager: Any) -> Any:
    """Tells a model's callbacks of a recorded piece. An async manager returns something to await."""
    if "event" in piece:
        return manager.on_stream_event(piece["event"])
    message = piece["message"]
    chunk = message and ChatGenerationChunk(message=message, generation_info=piece.get("info"))
    return manager.on_llm_new_token(piece.get("content", message and message.content), chunk=chunk)


def _text_of(piece: Piece) -> str:
    token = piece.get("content")
    return token if isinstance(token, str) else getattr(piece.get("message"), "text", "")


def _joined(messages: list[Any]) -> BaseMessage | None:
    first, *rest = messages or [None]
    return first and message_chunk_to_message(first + rest if rest else first)


def _as_chunks(reply: Any) -> list[Any]:
    if not isinstance(reply, BaseMessage):  # A test's script may give the chunks themselves.
        return list(reply)
    return [AIMessageChunk(content=reply.content, tool_calls=getattr(reply, "tool_calls", []), chunk_position="last")]


class Pieces:
    """Describes the pieces of a reply. One that repeats the last with other text is kept as that text alone."""

    def __init__(self) -> None:
        self._last_kept: tuple[type, dict[str, Any]] | None = None
        self._last_restored: Any = None

    def start_again(self) -> None:
        """Each attempt has a transcript of its own."""
        self._last_kept = None

    def of_callbacks(self) -> kit.Chunks:
        """For `invoke`, where the model's callbacks get each `Piece`."""
        return kit.Chunks(
            text=_text_of,
            join=lambda pieces: _joined([each["message"] for each in pieces if each.get("message")]),
            split=lambda reply: [],
            codec=kit.Codec(dump=self._shortened, load=self._restored),
        )

    def of_messages(self) -> kit.Chunks:
        """For `stream`, where the program reads each message."""
        codec = kit.Codec(
            dump=lambda message: self._shortened(Piece(message=message)),
            load=lambda kept: self._restored(kept)["message"],
        )
        return kit.Chunks(text=lambda message: message.text, join=_joined, split=_as_chunks, codec=codec)

    def _shortened(self, piece: Piece) -> Piece | str:
        if (message := piece.get("message")) is None:
            return piece
        last, self._last_kept = self._last_kept, (type(message), vars(message) | {"content": None})
        is_text = len(piece) == 1 and type(message.content) is str and last == self._last_kept
        return message.content if is_text else piece

    def _restored(self, kept: Piece | str) -> Piece:
        if isinstance(kept, str):
            return Piece(message=self._last_restored.model_copy(update={"content": kept}, deep=True))
        self._last_restored = kept.get("message") or self._last_restored
        return kept


def keep_generated(generated: ChatResult, reply: BaseMessage) -> Json:
    """What surrounds the reply. LangChain copies most of that into the reply's metadata, so names are enough."""

    def split(values: dict[str, Any] | None) -> Any:
        shared = reply.response_metadata
        return values and [key if shared.get(key, ...) == part else [key, part] for key, part in values.items()]

    first, *others = generated.generations
    return keep({"info": split(first.generation_info), "output": split(generated.llm_output), "others": others})


def restore_generated(kept: Json, reply: BaseMessage) -> ChatResult:
    def join(items: Any) -> Any:
        return items and dict(
            (each, reply.response_metadata[each]) if isinstance(each, str) else each for each in items
        )

    parts = restore(kept, "generations")
    first = ChatGeneration(message=reply, generation_info=join(parts["info"]))
    return ChatResult(generations=[first, *parts["others"]], llm_output=join(parts["output"]))


class StandInModel(BaseChatModel):
    """Streams an answer under another model's name and callbacks. It has no way to make a request."""

    model: Any
    answer: Any

    @classmethod
    def of(cls, model: Any, answer: kit.Answer) -> "StandInModel":
        shared = {name: getattr(model, name) for name in ("callbacks", "tags", "metadata", "verbose")}
        is_whole_reply = any(not isinstance(each, BaseMessageChunk) for each in answer.chunks or ())
        name = model.get_name()
        return cls(model=model, answer=answer, name=name, cache=False, disable_streaming=is_whole_reply, **shared)

    @property
    def _llm_type(self) -> str:
        return str(self.model._llm_type)

    def _get_ls_params(self, stop: Any = None, **options: Any) -> Any:
        return self.model._get_ls_params(stop=stop, **options)

    def _generate(self, *args: Any, **options: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self.answer.chunks[0])])

    def _stream(self, *args: Any, **options: Any) -> Iterator[ChatGenerationChunk]:
        yield from (ChatGenerationChunk(message=each) for each in self.answer.chunks or ())
        if self.answer.error is not None:
            raise self.answer.error

    async def _astream(self, *args: Any, **options: Any) -> AsyncIterator[ChatGenerationChunk]:
        for chunk in self._stream():
            yield chunk
