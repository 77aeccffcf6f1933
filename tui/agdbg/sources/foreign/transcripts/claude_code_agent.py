"""The records of one agent in a Claude Code session: the main one, or a sub-agent."""

from agdbg.sources.foreign.transcripts.calls import calls_in, checked, could_be_a_call, results_in, unknown
from agdbg.sources.foreign.transcripts.counts import usage_in
from agdbg.sources.foreign.transcripts.turns import Context, Cut, Missing, Note, Reply, Said, Transcript, seconds
from agent_hook.protocol.conversation import read_message
from agent_hook.protocol.events import Failure, Usage
from agent_hook.protocol.replies import first_text
from agent_hook.protocol.usage import add_usage
from agent_hook.protocol.values import Json

# These look like calls, but only tell of those that other records hold.
_ECHOES = (
    "progress", "tool_progress", "tool_use_summary", "stream_event", "attachment", "system", "api-request",
    "api-request-blob",
)  # fmt: skip


class Agent:
    def __init__(self, reply_ids: set[str]) -> None:
        """`reply_ids` are those of the whole session."""
        self.transcript = Transcript()
        self.prompt: str | None = None
        self.replies: dict[str, Reply] = {}
        self.calls: dict[str, tuple[Reply, Json]] = {}
        """By its id, the reply that asked for a call, and the arguments."""
        self._reply_ids = reply_ids
        self._turns = self.transcript.turns
        self._length = 0
        """How many messages the next prompt has."""
        self._asked_after: dict[str, int] = {}
        """By its parent's `uuid`, how many messages came before something that the user said."""
        self._copied_calls: set[str | None] = set()

    def add(self, record: Json, where: str) -> None:
        kind = record.get("type")
        if kind in ("user", "assistant"):
            message, time = checked({**record["message"], "role": kind}, where), seconds(record.get("timestamp"))
            self.transcript.time = self.transcript.time or time
            (self._said if kind == "user" else self._replied)(record, message, time)
        elif kind == "system" and record.get("subtype") == "compact_boundary":
            unseen = Missing("the model calls of a compaction are not counted: Claude Code does not save them")
            self._turns += [Note("compaction", record.get("compactMetadata")), unseen, Cut()]
            self._length, self._asked_after = 0, {}
        elif kind == "result":
            self._finished(record)
        elif kind in ("custom-title", "ai-title"):
            self.transcript.name = first_text(record, (("customTitle",), ("aiTitle",)))
        elif kind not in _ECHOES and could_be_a_call(record):
            raise unknown(f"{where} is of type {kind}", record)

    def _said(self, record: Json, message: Json, time: float) -> None:
        results = results_in(message)
        if not results and not record.get("isMeta"):
            self.prompt = self.prompt or read_message(message).text
            # A second prompt with the same parent takes the place of the first, and of all that followed it.
            parent = record.get("parentUuid")
            if parent and self._asked_after.setdefault(parent, self._length) < self._length:
                self._length = self._asked_after[parent]
                self._turns.append(Cut(self._length, time))
        is_copy = any(result.call_id in self._copied_calls for result in results)
        is_context = is_copy or (not results and (record.get("isMeta") or record.get("isCompactSummary")))
        self._turns.append((Context if is_context else Said)(message, time))
        self._length += 1

    def _replied(self, record: Json, message: Json, time: float) -> None:
        self.transcript.error = None
        if message.get("model") == "<synthetic>":  # Claude Code's own words, in place of a reply.
            text, is_error = read_message(message).text, record.get("isApiErrorMessage")
            self._turns.append(Note("API error" if is_error else "notice", text, time))
            self.transcript.error = Failure(type="APIError", message=text) if is_error else None
            return
        key = first_text(message, (("id",),)) or first_text(record, (("requestId",),)) or str(len(self._reply_ids))
        if key not in self.replies:
            self._length += 1
            if key in self._reply_ids:  # A forked sub-agent begins with a copy of its parent's conversation.
                self._turns.append(Context(message, time))
                self._copied_calls |= {call.call_id for call in calls_in(message)}
                return
            self._reply_ids.add(key)
            self.replies[key] = Reply([{"role": "assistant", "content": []}], first_text(message, (("model",),)))
            self._turns.append(self.replies[key])
        self._extend(self.replies[key], message, time)

    def _extend(self, reply: Reply, message: Json, time: float) -> None:
        """Each block of a reply has a line of its own. They all have its usage, but only the last one's is final."""
        whole, content = reply.items[0], message["content"]
        blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
        whole["content"] += [block for block in blocks if block not in whole["content"]]
        whole |= {key: message[key] for key in ("id", "stop_reason") if message.get(key)}
        reply.usage, reply.time = usage_in(message) or reply.usage, time
        self.calls |= {call.call_id: (reply, call.value) for call in calls_in(message) if call.call_id}

    def add_last_reply(self, report: Json, time: float) -> None:
        """The printed stream has a sub-agent's last reply only in the report that its caller gets."""
        if self._turns and isinstance(self._turns[-1], Said) and report.get("content") and usage_in(report):
            message = {"role": "assistant", "content": report["content"]}
            model = next((reply.model for reply in self.replies.values()), first_text(report, (("resolvedModel",),)))
            self._turns.append(Reply([message], model, usage_in(report), max(time, self._turns[-1].time)))

    def _finished(self, record: Json) -> None:
        """Its `usage` leaves out the sub-agents. `modelUsage` has them, and also all earlier results."""
        recent, so_far = (_of_all_models(record.get(key)) for key in ("model_usage_since_last_result", "modelUsage"))
        if (usage := recent or so_far or usage_in(record)) is not None:
            self.transcript.total = usage if usage is so_far else add_usage(self.transcript.total, usage)
            self.transcript.model = next((reply.model for reply in self.replies.values()), None)
        if record.get("is_error") or str(record.get("subtype")).startswith("error"):
            kind = str(record.get("subtype")).replace("success", "APIError")
            self.transcript.error = Failure(type=kind, message=first_text(record, (("result",), ("errors", 0))) or "")


def _of_all_models(by_model: Json) -> Usage | None:
    names = {
        "input_tokens": "inputTokens", "output_tokens": "outputTokens",
        "cache_read_input_tokens": "cacheReadInputTokens", "cache_creation_input_tokens": "cacheCreationInputTokens",
    }  # fmt: skip
    if not by_model:
        return None
    counts = {name: sum(int(each.get(key) or 0) for each in by_model.values()) for name, key in names.items()}
    return usage_in({"usage": counts})
