"""Cursor's agent transcripts: a role and a message on each line, often without the tools' results."""

from pathlib import Path

from agdbg.sources.foreign.transcripts.calls import checked, could_be_a_call, unknown
from agdbg.sources.foreign.transcripts.counts import usage_in
from agdbg.sources.foreign.transcripts.turns import Reply, Said, Transcript, Turn
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.replies import first_text
from agent_hook.protocol.values import ABSENT, Json

NAME = "a Cursor transcript"


def recognises(record: Json) -> bool:
    return (
        record.get("role") in ("system", "user", "assistant") and lookup(record, ("message", "content")) is not ABSENT
    )


def read(records: list[Json], path: Path) -> list[Transcript]:
    turns: list[Turn] = []
    for number, record in enumerate(records, 1):
        if recognises(record):
            message = checked({**record["message"], "role": record["role"]}, f"record {number} of {NAME}")
            is_reply = record["role"] == "assistant"
            model = first_text(message, (("model",),))
            turns.append(Reply([message], model, usage_in(message)) if is_reply else Said(message))
        elif could_be_a_call(record):
            raise unknown(f"record {number} of {NAME} is of another kind", record)
    return [Transcript(turns=turns)]
