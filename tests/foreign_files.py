"""Writes other tools' files, and says what was read from them."""

import json


def opened(lab, content, name="trace"):
    return lab.open(saved(lab, content, name))


def saved(lab, content, name):
    path = lab.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def tool_calls(client):
    return [(call.entry.name, call.args, call.result) for call in client.calls("tool")]


def counts(client):
    """Model calls, tool calls and tokens."""
    tokens = sum(run.entry.tokens or 0 for run in client.history.runs if run.parent is None)
    return len(client.calls("model")), len(client.calls("tool")), tokens


def warnings(client):
    return [finding.code for finding in client.history.findings.values() if finding.severity != "note"]
