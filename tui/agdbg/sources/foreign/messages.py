"""OpenAI-style and Anthropic-style message lists. They have no timing, and none is invented."""

from collections.abc import Iterator
from dataclasses import dataclass

from agdbg.errors import BadInput
from agdbg.sources.foreign.writer import GrowingList, Writer
from agdbg.text.values import embedded_json, preview
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.walk import capture
from agent_hook.protocol.conversation import Message, Part, read_message
from agent_hook.protocol.events import Emit, End, Failure, Snapshot, Start
from agent_hook.protocol.replies import first_text, read_usage
from agent_hook.protocol.values import ABSENT, Json, is_object

_LIST_KEYS = ("messages", "traj")
_ROLES = ("system", "developer", "user", "assistant", "tool", "function", "human", "ai")
# What gives away Gemini's, Bedrock's and Vercel's lists, which would otherwise be read as having no tool calls.
_OTHER_DIALECTS = frozenset({"functionCall", "functionResponse", "toolUse", "toolResult", "toolName"})


@dataclass
class Conversation:
    messages: list[Json]
    envelope: dict[str, Json]


def _is_message(value: Json) -> bool:
    return isinstance(value, dict) and (isinstance(value.get("role"), str) or _is_item(value))


def _is_item(value: dict[str, Json]) -> bool:
    """Of the Responses API, which spreads one reply over several."""
    return str(value.get("type")) == "reasoning" or str(value.get("type")).endswith(("_call", "_call_output"))


def _problem(message: Json) -> str | None:
    if not _is_message(message):
        return "has no role"
    blocks = [block for key in ("content", "parts") if isinstance(message.get(key), list) for block in message[key]]
    is_foreign = any(isinstance(block, dict) and not _OTHER_DIALECTS.isdisjoint(block) for block in blocks)
    if is_foreign or str(message.get("role", "user")).strip().lower() not in _ROLES:
        return "is in neither OpenAI's style nor Anthropic's"
    return None


def _goes_on(earlier: Json, later: Json) -> bool:
    """Whether two assistant messages in a row are parts of one reply."""
    if _is_item(earlier) or _is_item(later) or (earlier.get("id") and earlier.get("id") == later.get("id")):
        return True
    contents = [each.get("content") for each in (earlier, later)]
    block_lists = [content for content in contents if not isinstance(content, str)]  # A string is one text block.
    are_single_blocks = all(isinstance(content, list) and len(content) == 1 for content in block_lists)
    return (
        bool(block_lists)
        and are_single_blocks
        and not all(read_message(each).of_kind("text") for each in (earlier, later))
    )


def _conversation(value: Json) -> Conversation | None:
    if isinstance(value, list) and value and _is_message(value[0]):
        return Conversation(value, {})
    key = (
        next((key for key in _LIST_KEYS if isinstance(value.get(key), list)), None) if isinstance(value, dict) else None
    )
    return None if key is None else Conversation(value[key], value)


def find_conversations(documents: list[Json]) -> list[Conversation] | None:
    """None when the documents are not message lists at all."""
    if _is_message(documents[0]):  # One message on each line.
        documents = [documents]
    runs = [
        run for each in documents for run in (each if isinstance(each, list) and not _conversation(each) else [each])
    ]
    found = [_conversation(run) for run in runs]
    if not any(found):
        return None
    for number, conversation in enumerate(found, 1):
        if conversation is None:
            raise BadInput(
                f"run {number} has no message list, bare or under messages or traj: {preview(runs[number - 1])}"
            )
        for index, message in enumerate(conversation.messages):
            if problem := _problem(message):
                raise BadInput(f"message [{index}] of run {number} {problem}: {preview(message)}")
    return [conversation for conversation in found if conversation]


def write_conversations(name: str, conversations: list[Conversation]) -> Iterator[tuple[bytes, float]]:
    """Recording lines, each batch with the fraction done."""
    writer = Writer(name, timed=False)
    total, done = sum(len(each.messages) for each in conversations), 0
    for conversation in conversations:
        run = _RunWriter(writer, conversation.envelope, name)
        for message in conversation.messages:
            run.add(message)
            done += 1
            if done % 100 == 0:
                yield writer.take(), done / total
        run.end()
    yield writer.take(), 1.0


class _RunWriter:
    def __init__(self, writer: Writer, envelope: dict[str, Json], file_name: str) -> None:
        self._writer = writer
        label = next((f"{key} {envelope[key]}" for key in ("task_id",) if key in envelope), None)
        name = first_text(envelope, (("name",), ("id",))) or label or file_name
        self._run = writer.write(Start(kind="run", name=safe_text(name)[:200]))
        self._model = safe_text(first_text(envelope, (("model",),)) or "assistant")
        self._request = {
            key: writer.shared(envelope[key]) for key in ("system", "tools", "response_format") if envelope.get(key)
        }
        self._messages = GrowingList(writer)
        self._unanswered: list[tuple[Part, int]] = []
        self._reply: list[Json] = []

    def add(self, raw: Json) -> None:
        captured = capture(raw)
        message = read_message(captured)
        if self._reply and not (message.role == "assistant" and _goes_on(self._reply[-1], captured)):
            self._model_call()
        if message.role == "assistant":
            self._reply.append(captured)
        else:
            self._extend([captured], self._input(message))

    def _extend(self, messages: list[Json], writer: int) -> None:
        for message in messages:
            self._messages.append(message)
        self._writer.write(Snapshot(call=writer, state={"messages": self._messages.reference()}))

    def _model_call(self) -> None:
        items, self._reply = self._reply, []
        self._give_up_on_results()
        name = first_text(items[-1], (("model",),)) or self._model
        args = {**self._request, "messages": self._messages.reference()}
        call = self._writer.write(Start(call=self._run, kind="model", name=name, args=args))
        result = items[0] if len(items) == 1 else {"output": items}
        self._writer.write(End(call=call, result=result, usage=read_usage(items[-1])))
        self._extend(items, call)
        for part in (part for item in items for part in read_message(item).of_kind("call")):
            start = Start(call=self._run, kind="tool", name=part.name, args=_arguments(part.value))
            self._unanswered.append((part, self._writer.write(start)))

    def _input(self, message: Message) -> int:
        call = self._run
        for part in message.of_kind("result"):
            call = self._result(part)
        if message.role == "user" and message.text:
            self._writer.write(Emit(call=self._run, name="user", data=capture(message.text)))
        return call

    def _result(self, result: Part) -> int:
        # Models reuse ids, so a result belongs to the oldest unanswered call with its id; without ids, its name.
        fitting = [pair for pair in self._unanswered if pair[0].call_id == result.call_id]
        if not fitting and (result.call_id is None or all(part.call_id is None for part, _ in self._unanswered)):
            fitting = self._unanswered
        pair = next((pair for pair in fitting if pair[0].name == result.name), fitting[0] if fitting else None)
        if pair is None:
            self._writer.write(Emit(call=self._run, name="result without a call", data=result.value))
            return self._run
        self._unanswered.remove(pair)
        value = _joined(result.value)
        error = Failure(type="ToolError", message=str(value) if isinstance(value, str) else preview(value, 2000))
        self._writer.write(
            End(call=pair[1], status="error", error=error) if result.is_error else End(call=pair[1], result=value)
        )
        return pair[1]

    def _give_up_on_results(self) -> None:
        for _, call in self._unanswered:
            self._writer.write(End(call=call, status="unfinished"))
        self._unanswered = []

    def end(self) -> None:
        if self._reply:
            self._model_call()
        self._give_up_on_results()
        self._writer.write(End(call=self._run))


def _arguments(raw: Json) -> Json:
    decoded = embedded_json(raw.strip() or "{}") if isinstance(raw, str) else ABSENT
    value = raw if decoded is ABSENT else capture(decoded)
    return value if is_object(value) else {} if value is None else {"arguments": value}


def _joined(content: Json) -> Json:
    """A result that is only text blocks, as its text."""
    if isinstance(content, list) and content and all(is_object(b) and isinstance(b.get("text"), str) for b in content):
        return capture("\n".join(block["text"] for block in content))
    return content
