"""Runs the real `agac`, offline, on a copy of `project/`."""

import hashlib
import shutil
from pathlib import Path

from tests.environments import ENVS, needs
from tests.harness import AGDBG

AGAC = ENVS / "agent-actions" / "bin" / "agac"
needs_agac = needs("agent-actions", AGAC.exists())

COUNTS = {
    "clean": {"in": 5, "out": 4, "failed": 1},
    "measure": {"in": 5, "out": 3, "filtered": 1, "unprocessed": 1},
    "classify": {"in": 5, "out": 3, "filtered": 1, "unprocessed": 1},
    "split": {"in": 4, "out": 4, "unprocessed": 1},
    "answer": {"in": 5, "out": 3, "exhausted": 1, "unprocessed": 1},
    "digest": {"in": 5, "out": 1, "skipped": 1, "unprocessed": 1},
}
EDGES = {
    ("source", "clean", None),
    ("clean", "measure", "clean.is_spam == false"),
    ("clean", "classify", "clean.is_spam == false"),
    ("measure", "split", None),
    ("classify", "split", None),
    ("split", "answer", None),
    ("answer", "digest", None),
}
FINDINGS = ["failed-records", "failed-records", "false-success"]


def copy_project(folder):
    shutil.copytree(Path(__file__).parent / "project", folder, dirs_exist_ok=True)
    for empty in ("schema", "prompt_store"):
        (folder / empty).mkdir()


def agent_io(folder, workflow="triage"):
    return folder / "agent_workflow" / workflow / "agent_io"


def launch(lab, *options, workflow="triage", flags=(), env=None):
    return lab.spawn([*AGDBG, "run", "--no-ui", *options, "--", AGAC, "run", "-a", workflow, *flags], env)


def fingerprints(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and hashlib.sha256(path.read_bytes()).digest())
        for path in (folder, *folder.rglob("*"))
    }


def counts(client):
    return {each.entry.parent.name: each.field("data") for each in client.calls("emit") if each.entry.name == "records"}


def edges(client):
    return {(edge.source, edge.target, edge.guard) for edge in client.history.runs[0].trail.edges}


def warnings(client):
    return [finding.code for finding in client.history.findings.values() if finding.severity != "note"]


def record_of(client, ticket):
    """The start of its source_guid."""
    records = client.data("print state.records")
    return next(key for key, content in records.items() if content["source"]["ticket"] == ticket)
