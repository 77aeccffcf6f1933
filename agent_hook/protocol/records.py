"""How the records of a data pipeline appear in a recording.

A record's passage through a step is a `function` call named `record …`. It, and each model or tool call made for
the record, has the record's id among its arguments.
"""

RECORD_ID = "source_guid"
RECORD_CALL = "record "
FAILURES = ("failed", "exhausted")
"""The outcomes that lose a record. Each is the `type` of its passage's error."""
FAILED_ACTION = "ActionFailed"
REPORT = "workflow reports"
"""Emitted last, with the `status` that the pipeline gave its own run."""


def short_id(record: str) -> str:
    return record[:8]
