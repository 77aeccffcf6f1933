"""Gemini CLI's saved chats: one document, or JSON Lines in which a message is written again whenever it changes."""

from pathlib import Path

from agdbg.sources.foreign.transcripts.calls import checked, could_be_a_call, results_in, unknown
from agdbg.sources.foreign.transcripts.counts import usage_in
from agdbg.sources.foreign.transcripts.turns import Note, Reply, Said, Transcript, Turn
from agent_hook.protocol.replies import first_text
from agent_hook.protocol.values import Json

NAME = "a Gemini CLI session"
_COUNTS = {
    "input": "promptTokenCount", "output": "candidatesTokenCount", "cached": "cachedContentTokenCount",
    "thoughts": "thoughtsTokenCount", "tool": "toolUsePromptTokenCount",
}  # fmt: skip


def recognises(record: Json) -> bool:
    return "sessionId" in record and "projectHash" in record


def read(records: list[Json], path: Path) -> list[Transcript]:
    sessions: dict[str, dict[object, Json]] = {}
    latest: dict[object, Json] = {}
    for record in records:
        if recognises(record):
            latest = sessions.setdefault(str(record["sessionId"]), {} if sessions else latest)
        holder = record.get("$set") or record
        for message in holder.get("messages") or () if recognises(record) or "$set" in record else [record]:
            latest[message.get("id") or len(latest)] = message
    return [Transcript(turns=_turns(list(saved.values())), thread_id=key) for key, saved in sessions.items()]


def _turns(saved: list[Json]) -> list[Turn]:
    turns: list[Turn] = []
    answered: set[str | None] = set()
    for message in saved:
        kind = message.get("type")
        if kind == "gemini":
            calls = message.get("toolCalls") or []
            turns.append(_reply(message, calls))
            turns += [Said(_answer(call)) for call in calls if call.get("result") is not None]
            answered = {call.get("id") for call in calls if call.get("result") is not None}
        elif kind == "user":
            said = checked({"role": "user", "parts": _parts(message.get("content"))}, f"a message of {NAME}")
            if not any(result.call_id in answered for result in results_in(said)):
                turns.append(Said(said))
        elif could_be_a_call(message) or "tokens" in message:
            raise unknown(f"{NAME} has a message of type {kind}", message)
        else:
            turns.append(Note(str(kind or "record"), message.get("content", message)))
    return turns


def _parts(content: Json) -> list[Json]:
    parts = content if isinstance(content, list) else [content] if content else []
    return [{"text": part} if isinstance(part, str) else part for part in parts]


def _reply(message: Json, calls: list[Json]) -> Reply:
    thoughts = [f"{each.get('subject')}: {each.get('description')}" for each in message.get("thoughts") or ()]
    parts = [
        *({"text": thought, "thought": True} for thought in thoughts),
        *(part for part in _parts(message.get("content")) if not (calls and "functionCall" in part)),
        *({"functionCall": {"id": call.get("id"), "name": call["name"], "args": call.get("args")}} for call in calls),
    ]
    counts = {_COUNTS[key]: count for key, count in (message.get("tokens") or {}).items() if key in _COUNTS}
    reply = checked({"role": "model", "parts": parts}, f"a message of {NAME}")
    return Reply([reply], first_text(message, (("model",),)), usage_in({"usageMetadata": counts}))


def _answer(call: Json) -> Json:
    parts = _parts(call["result"])
    if not results_in({"parts": parts}):
        key = "error" if call.get("status") == "error" else "output"
        parts = [{"functionResponse": {"id": call.get("id"), "name": call["name"], "response": {key: call["result"]}}}]
    return {"role": "user", "parts": parts}
