import contextlib
import json
import shutil
import sqlite3
import subprocess
import zlib

import msgspec
import pytest

from agdbg.model.branches import change_around
from agdbg.sources.foreign.agent_actions import store
from agdbg.sources.foreign.agent_actions.problems import Problems
from agent_hook.protocol.changes import changes
from tests.agent_actions.workflows import (
    AGAC,
    COUNTS,
    EDGES,
    FINDINGS,
    agent_io,
    copy_project,
    counts,
    edges,
    fingerprints,
    needs_agac,
    record_of,
    warnings,
)

pytestmark = needs_agac


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    copy_project(project)
    subprocess.run([AGAC, "run", "-a", "triage"], cwd=project, check=True, capture_output=True)
    return agent_io(project)


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "a ?#% name" / "agent_io")


def alter(folder, statement, *values):
    with contextlib.closing(sqlite3.connect(folder / "store" / "triage.db")) as connection, connection:
        connection.execute(statement, values)


def faults(client):
    return "\n".join(entry.name for entry in client.history.entries if entry.kind == "fault")


def test_it_shows_the_graph_the_counts_and_each_records_output_as_a_diff(lab, folder):
    client = lab.open(folder)
    assert (edges(client), counts(client), client.data("lint"), faults(client)) == (EDGES, COUNTS, [], "")
    history, run, record = client.history, client.history.runs[0], record_of(client, "T-5")
    step = next(each for each in client.data(f"lineage {record}") if each["action"] == "measure")
    for seq in (step["seq"], *step["calls"]):
        old, new = (history.state(run, moment) for moment in change_around(run, history.entry(seq), seq))
        assert [(each.path, each.new) for each in changes(old, new)] == [(("records", record, "measure"), {"words": 5})]
    model = client.calls("model")[0]
    assert model.args["prompt"] == "Name the topic of: Where is my parcel? Can I get a refund?"
    assert model.result == [client.data("print state.records")[record_of(client, "T-1")]["classify"]]
    assert "not in this history" in client.refusal("find hunter2")
    assert "unknown message" not in lab.agdbg("log", "--diffs", folder.parent).stdout


@pytest.mark.parametrize(
    ("ticket", "action", "outcome", "reason"),
    [
        ("T-3", "clean", "failed", "the ticket is empty"),
        ("T-2", "classify", "filtered", "guard_filter [clean.is_spam == false]"),
        ("T-4", "answer", "exhausted", "Retry exhausted after 1 attempts"),
    ],
)
def test_a_lost_record_has_its_reason_and_input(lab, folder, ticket, action, outcome, reason):
    client = lab.open(folder)
    (step,) = [each for each in client.data(f"lineage {record_of(client, ticket)}") if each["action"] == action]
    assert step["outcome"] == outcome and reason in step["reason"]
    assert step["input"]["source"]["ticket"] == ticket and action not in step["input"]
    assert ("measure" in step["input"]) == (action == "answer")


def test_lineage_follows_a_record_through_a_split_and_a_merge_and_still_finds_values(lab, folder):
    client = lab.open(folder)
    whole = client.data(f"lineage {record_of(client, 'T-1')}")
    parent = whole[0]["source_guid"]
    first, second = next(step["into"] for step in whole if step["action"] == "split")
    assert {step["source_guid"] for step in whole if step["action"] == "answer"} == {first, second}
    part = client.data(f"lineage {second}")
    assert [(step["action"], step["source_guid"]) for step in part] == [
        *((action, parent) for action in ("clean", "measure", "classify", "split")),
        ("split", second),
        ("answer", second),
        ("digest", first),
        ("digest", second),
    ]
    assert client.data(f"lineage {second[:6].upper()}") == part
    assert "Can I get a refund?" in client.do(f"lineage {second}")
    for value in ("T-2", "WIN A PRIZE"):
        assert all("paths" in sighting for sighting in client.data(f"lineage {value}"))
    assert "not in this history" in client.refusal("lineage 00000000-0000")


def test_check_fails_a_success_with_failed_records_and_nothing_is_written(lab, folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = fingerprints(folder)
    (result,) = map(json.loads, lab.agdbg("check", "--json", folder, code=1).stdout.splitlines())
    assert [each["code"] for each in result["findings"] if each["severity"] != "note"] == FINDINGS
    assert result["findings"][-1]["message"].endswith("records failed: 1 in clean, 1 in answer")
    assert fingerprints(folder) == before


def test_diff_passes_over_the_new_ids_of_split_records(lab, folder, finished):
    part = next(step["into"][0] for step in lab.open(folder).data("lineage e42311bb") if "into" in step)
    for table, column in (("prompt_trace", "source_guid"), ("record_disposition", "record_id")):
        alter(folder, f"UPDATE {table} SET {column} = 'another' WHERE {column} = ?", part)
    reader = store.Store(folder / "store" / "triage.db", Problems())
    for action in ("split", "answer", "digest"):
        rows = msgspec.json.encode(reader.rows(action)).decode().replace(part, "another")
        alter(folder, "UPDATE target_data SET data = ? WHERE action_name = ?", rows, action)
    lab.agdbg("diff", finished, folder)
    alter(folder, "UPDATE prompt_trace SET compiled_prompt = 'Be brief' WHERE source_guid = 'another'")
    assert "args.prompt" in lab.agdbg("diff", finished, folder, code=1).stdout


def test_actions_that_an_earlier_run_completed_are_timed_from_its_log(lab, folder):
    expected = [step.entry.seconds for step in lab.open(folder).calls("step")]
    lines = (folder / "logs" / "events.json").rename(folder / "logs" / "events.1.json").read_text().splitlines(True)
    (folder / "logs" / "events.json").write_text("".join(line for line in lines if '"code": "W00' in line))
    client = lab.open(folder)
    assert [step.entry.seconds for step in client.calls("step")] == expected and edges(client) == EDGES


def test_an_unknown_version_message_or_disposition_is_named_and_the_rest_shown(lab, folder):
    alter(folder, "UPDATE workflow_metadata SET value = '9' WHERE key = 'storage_format_version'")
    alter(folder, "UPDATE record_disposition SET disposition = 'parked' WHERE disposition = 'skipped'")
    with (folder / "logs" / "events.json").open("a") as log:
        log.write('{"event_type": "QuotaEvent", "code": "W001"}\n{"event_type": "Half')
    client = lab.open(folder)
    assert counts(client) == COUNTS | {"digest": {"in": 5, "out": 1, "parked": 1, "unprocessed": 1}}
    assert "unknown storage_format_version 9" in faults(client) and "line" not in faults(client)
    assert client.data("find QuotaEvent")
    checked = lab.agdbg("check", folder, code=2)
    assert "false-success" in checked.stdout and "storage_format_version 9" in checked.stderr


@pytest.mark.parametrize(
    ("part", "content", "said"),
    [
        ("logs/events.json", None, "logs/events.json cannot be read"),
        ("logs/events.json", b"\xff{\n[]\n", "line 1 of logs/events.json cannot be read: Expecting value (and 1 more)"),
        ("logs/.manifest.json", b"[]", "logs/.manifest.json cannot be read"),
        (".agent_status.json", b"{", ".agent_status.json cannot be read"),
    ],
)
def test_the_store_is_shown_without_another_part(lab, folder, part, content, said):
    (folder / part).unlink() if content is None else (folder / part).write_bytes(content)
    client = lab.open(folder)
    assert said in faults(client) and (counts(client), warnings(client)) == (COUNTS, FINDINGS)
    assert {edge[:2] for edge in edges(client)} == {edge[:2] for edge in EDGES}


@pytest.mark.parametrize(
    ("content", "said"), [(None, "there is no store/triage.db"), (b"?" * 4096, "file is not a database")]
)
def test_the_log_is_shown_without_the_store(lab, folder, content, said):
    path = folder / "store" / "triage.db"
    path.unlink() if content is None else path.write_bytes(content)
    client = lab.open(folder)
    assert said in faults(client) and edges(client) == EDGES and counts(client) == {}
    assert [step.entry.name for step in client.calls("step")] == list(COUNTS)
    assert client.data("find the ticket is empty")


@pytest.mark.parametrize(
    ("payload", "said"),
    [
        (bytes(4) + zlib.compress(bytes(2**21)), "it unpacks to more than 1 MiB"),
        (bytes(4) + zlib.compress(b"[1, 2, 3]")[:-6], "it is cut off"),
        (bytes(4) + b"no zlib", "incorrect header check"),
        (b"\0\0\xff\xff" + zlib.compress(b"[]"), "its dictionary 65535 is missing"),
        ("[" * 100_000, "recursion"),
        ("[7]", "Expected `object`"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_damaged_payload_costs_only_itself(lab, folder, monkeypatch, payload, said):
    monkeypatch.setattr(store, "MAX_PAYLOAD_BYTES", 2**20)
    alter(folder, "UPDATE target_data SET data = ? WHERE action_name = 'measure'", payload)
    client = lab.open(folder)
    assert "target_data of measure" in faults(client) and said in faults(client)
    assert counts(client)["answer"] == COUNTS["answer"] and warnings(client) == FINDINGS


def test_another_folder_is_refused_with_what_to_name(lab):
    assert "not that of an agent-actions workflow" in lab.agdbg("log", lab.folder, code=2).stderr
    for name in ("first", "second"):
        agent_io(lab.folder, name).mkdir(parents=True)
    assert "several workflows; name one" in lab.agdbg("log", lab.folder, code=2).stderr
