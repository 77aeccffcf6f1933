"""A streamed reply in a recording, and on its way from there to the program."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import BaseMessage, BaseMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from agent_hook.capture.walk import capture
from agent_hook.codec.describing import keep
from agent_hook.codec.reviving import restore
from agent_hook.engine.answer import Answer
from agent_hook.protocol.values import Json, is_whole


@dataclass
class Piece:
    """One call of `on_llm_new_token`, or with an `event`, of `on_stream_event`."""

    content: Any = None
    message: Any = None
    info: Any = None
    event: Any = None

    def announce(self, manager: Any) -> Any:
        """An async manager returns something to await."""
        if self.event is not None:
            return manager.on_stream_event(self.event)
        chunk = self.message and ChatGenerationChunk(message=self.message, generation_info=self.info)
        return manager.on_llm_new_token(self.content, chunk=chunk)


def keep_pieces(pieces: list[Piece], reply: BaseMessage | None) -> Json:
    """Each as its difference from the one before, which is mostly its text alone.

    None if together they hold a credential, since the redactor does not know one by its pieces.
    """
    messages = [piece.message for piece in pieces if piece.message is not None]
    text = "".join(piece.content for piece in pieces if isinstance(piece.content, str))
    if not is_whole(capture([text, reply, joined(messages)])):
        return None
    kept: list[Any] = []
    last = None
    for piece in pieces:
        if piece.event is not None:
            kept += [{"event": piece.event}] * (reply is not None)
            continue
        is_alike = last is not None and type(last) is type(piece.message)
        fields = {key: part for key, part in piece.message if part != getattr(last, key, None)} if is_alike else {}
        parts = {"fields": fields} if is_alike else {"message": piece.message}
        parts |= {"info": piece.info} if piece.info else {}
        parts |= {} if piece.message and piece.content == piece.message.content else {"content": piece.content}
        is_text = len(parts) == 1 and fields.keys() == {"content"} and isinstance(piece.content, str)
        kept.append(piece.content if is_text else parts)
        last = piece.message
    return keep(kept)


def restore_pieces(kept: Json) -> list[Piece]:
    pieces: list[Piece] = []
    last: Any = None
    for each in restore(kept, "stream"):
        parts = {"fields": {"content": each}} if isinstance(each, str) else each
        if "event" in parts:
            pieces.append(Piece(event=parts["event"]))
            continue
        last = last.model_copy(update=parts["fields"]).model_copy(deep=True) if "fields" in parts else parts["message"]
        pieces.append(Piece(parts.get("content", last and last.content), last, parts.get("info")))
    return pieces


def joined(messages: list[Any]) -> Any:
    first, *rest = messages or [None]
    return first + rest if rest else first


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
    def of(cls, model: Any, answer: Answer) -> "StandInModel":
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
