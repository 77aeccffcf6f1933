"""Codex's rollouts. They hold the items of the Responses API, and apart from those each request's usage."""

import re
from pathlib import Path

from agdbg.errors import BadInput
from agdbg.sources.foreign.transcripts.calls import (
    calls_in,
    checked,
    could_be_a_call,
    results_in,
    unknown,
    with_named_input,
)
from agdbg.sources.foreign.transcripts.turns import (
    Context,
    Cut,
    Missing,
    Note,
    Reply,
    Result,
    Said,
    Transcript,
    seconds,
)
from agent_hook.protocol.conversation import Part, read_message
from agent_hook.protocol.events import Failure, Usage
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.replies import first_text
from agent_hook.protocol.values import Json

NAME = "a Codex rollout"
_COUNTS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
_NOTED_EVENTS = ("error", "turn_aborted", "thread_rolled_back")
_CONTEXT_ITEMS = ("compaction", "compaction_summary", "context_compaction", "agent_message")
_OTHER_RECORDS = ("world_state", "inter_agent_communication", "inter_agent_communication_metadata")
# These lines before a command's output differ each time, and would hide that the output does not.
_BOOKKEEPING = re.compile(r"\A(?:Chunk ID: \w+\n|(Exit code: -?\d+\n))?Wall time: [\d.]+ seconds\n")


def recognises(record: Json) -> bool:
    return (
        (record.get("type") in ("session_meta", "response_item") and "payload" in record)
        or record.get("type") == "thread.started"
        or record.get("record_type") == "state"
    )


def read(records: list[Json], path: Path) -> list[Transcript]:
    rollouts = [_Rollout()]
    for number, record in enumerate(records, 1):
        if record.get("type") == "thread.started":
            raise BadInput(
                "it is the output of `codex exec --json`, which leaves out the model calls. "
                "Open the same session's rollout, in ~/.codex/sessions"
            )
        if rollouts[-1].is_over_at(record):
            rollouts.append(_Rollout())
        rollouts[-1].add(record, f"record {number} of {NAME}")
    for rollout in rollouts:
        rollout.settle_usage()
    return [rollout.transcript for rollout in rollouts]


class _Rollout:
    def __init__(self) -> None:
        self.transcript = Transcript()
        self._turns = self.transcript.turns
        self._time = 0.0
        self._reply: Reply | None = None
        """The latest, unless someone has spoken since."""
        self._takes_items = False
        self._totals = [0] * len(_COUNTS)
        # Some versions write a request's usage before its items, and each call directly before its result.
        self._early_usage: Usage | None = None
        self._was_counted_early = False
        self._own_from = 0
        """A sub-agent's rollout begins with a copy of its parent's, up to this ordinal."""
        self._is_copy = False
        self._recorded_usage: Usage | None = None
        """Newer versions write it at once, and again as a count when the tools have answered."""
        self._threads: set[str | None] = set()

    def is_over_at(self, record: Json) -> bool:
        """Files may have been joined. A fork also repeats the first line of its parent, but before anything is said."""
        if record.get("type") != "session_meta" or not self._turns:
            return False
        return bool(record["ordinal"] == 0 if "ordinal" in record else record["payload"].get("id") not in self._threads)

    def add(self, record: Json, where: str) -> None:
        self._time = seconds(record.get("timestamp"))
        self._is_copy = record.get("ordinal", self._own_from) < self._own_from
        kind, payload = record.get("type"), record.get("payload")
        if "payload" not in record:  # The first versions wrote bare items, after one line about the session.
            kind, payload = "response_item" if kind else "session_meta", record
        if kind == "response_item":
            self._item(payload, where)
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "token_usage_record":
            self._recorded_usage = _usage(_counts(payload.get("usage")))
            self._count(self._recorded_usage)
        elif kind == "session_meta":
            self._threads.add(payload.get("id"))
            self._session(payload)
        elif kind == "turn_context":
            self.transcript.model = first_text(payload, (("model",),)) or self.transcript.model
            self._was_counted_early = False
        elif kind == "compacted":
            self._compacted(payload)
        elif kind not in _OTHER_RECORDS and (could_be_a_call(record) or could_be_a_call(payload)):
            raise unknown(f"{where} is of type {kind}", record)

    def _session(self, meta: Json) -> None:
        if self.transcript.thread_id is None:
            self.transcript.thread_id = first_text(meta, (("id",),))
            paths = (("base_instructions", "text"), ("base_instructions",), ("instructions",))
            self.transcript.request = {"instructions": first_text(meta, paths)}
            self._own_from = meta.get("subagent_history_start_ordinal") or 0

    def _item(self, item: Json, where: str) -> None:
        kind = item.get("type")
        if self._is_copy or kind in _CONTEXT_ITEMS:
            self._turns.append(Context(item, self._time))
            self._takes_items = False
        elif results := results_in(item):
            for part in results:
                value = _BOOKKEEPING.sub(r"\1", part.value) if isinstance(part.value, str) else part.value
                self._turns.append(Result(part._replace(value=value), item, self._time))
            self._takes_items &= self._was_counted_early
        elif "role" in item and item["role"] != "assistant":
            self._turns.append(Said(checked(item, where), self._time))
            self._reply = None
        elif read_message(item).role == "assistant" or calls_in(item):
            self._output(checked(item, where))
        elif could_be_a_call(item):
            raise unknown(f"{where} is an item of type {kind}", item)
        elif kind != "ghost_snapshot":
            self._turns.append(Note(str(kind), item, self._time))

    def _output(self, item: Json) -> None:
        if self._reply is None or not self._takes_items:
            self._reply = Reply([], self.transcript.model, self._early_usage)
            self._turns.append(self._reply)
            self._takes_items, self._was_counted_early, self._early_usage = True, bool(self._early_usage), None
        self._reply.items.append(with_named_input(item))
        self._reply.time, self.transcript.error = self._time, None
        if item.get("name") == "spawn_agent":
            self._turns.append(Missing("the calls of a sub-agent are not counted: it has its own rollout", self._time))
        if (kind := item.get("type", "")).endswith("_call") and not calls_in(item):  # A search, which the provider ran.
            call_id = f"{kind} {len(self._turns)}"
            self._reply.commands.append(Part("call", item.get("action"), kind.removesuffix("_call"), call_id))
            outcome = Part("result", item.get("status"), call_id=call_id, is_error=item.get("status") == "failed")
            self._turns.append(Result(outcome, time=self._time))

    def _event(self, event: Json) -> None:
        """The others repeat what the items say."""
        kind = event.get("type")
        if kind in _NOTED_EVENTS and not self._is_copy:
            self._turns.append(Note(event["type"], event, self._time))
        elif kind == "token_count" and (usage := self._new_usage(event)):
            recorded, self._recorded_usage = self._recorded_usage, None
            self._count(None if usage == recorded else usage)
        error = event if kind == "error" else event.get("error") if kind == "task_complete" else None
        if error and not self._is_copy:
            self.transcript.error = Failure(type="TurnError", message=first_text(error, (("message",),)) or "")

    def _count(self, usage: Usage | None) -> None:
        if usage is not None and not self._is_copy:
            self._takes_items = False
            if self._reply is not None and self._reply.usage is None:
                self._reply.usage = usage
            else:
                self.settle_usage()
                self._early_usage = usage

    def _new_usage(self, event: Json) -> Usage | None:
        """The event is sent again, unchanged, with each update of the rate limits."""
        total, last = (_counts(lookup(event, ("info", key))) for key in ("total_token_usage", "last_token_usage"))
        if total == self._totals:
            return None
        if total is not None:
            last = last or [max(0, now - before) for now, before in zip(total, self._totals, strict=True)]
            self._totals = total
        return _usage(last or _counts(event))

    def settle_usage(self) -> None:
        """Usage that no items followed is of a request whose reply is not kept, as for a compaction."""
        if self._early_usage is not None:
            self._turns.append(Reply([], self.transcript.model, self._early_usage, self._time))
            self._early_usage = None

    def _compacted(self, payload: Json) -> None:
        self.settle_usage()
        self._reply, summary = None, payload.get("message")
        history = payload.get("replacement_history") or [{"role": "user", "content": summary}]
        self._turns += [Note("compaction", summary, self._time), Cut(), *map(Context, history)]


def _usage(counts: list[int] | None) -> Usage | None:
    read, written, cached, stored = counts or [0] * len(_COUNTS)
    usage = Usage(
        input_tokens=read, output_tokens=written, cache_read_tokens=cached or None, cache_write_tokens=stored or None
    )
    return usage if usage.tokens else None


def _counts(block: Json) -> list[int] | None:
    return [int(block.get(key) or 0) for key in _COUNTS] if isinstance(block, dict) else None
