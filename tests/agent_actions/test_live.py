import json
import shutil

import pytest

from agdbg.sources.recording import recordings
from tests.agent_actions.workflows import (
    COUNTS,
    EDGES,
    FINDINGS,
    agent_io,
    copy_project,
    counts,
    edges,
    fingerprints,
    launch,
    needs_agac,
    record_of,
    warnings,
)
from tests.provider import INPUT_TOKENS, OUTPUT_TOKENS, Provider, says

pytestmark = needs_agac


@pytest.fixture(autouse=True)
def project(lab):
    copy_project(lab.folder)


def test_a_workflow_is_drawn_held_and_edited_and_is_never_replayed(lab):
    program = launch(lab, "--break", "state clean", "--break", "state measure", "--break", "state classify")
    client = lab.attach(program)
    assert client.at() == "before step clean"
    assert edges(client) == EDGES and client.data("lint") == []
    assert "tidied" not in program.stdout
    assert "hold at one of its model or tool calls" in client.refusal("return 1")

    # Parallel actions are held apart: one runs to its end while the other waits.
    client.do("continue")
    holds = {hold.name: hold.id for hold in client.holds(2)}
    client.do(f"select {holds['measure']}", "continue")
    client.until(lambda: "measure" in counts(client))
    assert "asked" not in program.stdout

    before = fingerprints(agent_io(lab.folder))
    assert any(path.name.endswith("-wal") for path in before)
    so_far = lab.open(agent_io(lab.folder))
    assert {action: counts(so_far)[action] for action in ("clean", "measure")} == counts(client)
    assert so_far.history.runs[0].entry.status == "unfinished" and warnings(so_far) == ["failed-records"]
    assert fingerprints(agent_io(lab.folder)) == before

    client.do('break model if "log in" in args.prompt and "Answer" in args.prompt', "break tool merge_answers")
    assert client.at("continue") == "before model mock"
    assert "only args.prompt and args.data" in client.refusal('set args.source_guid "other"')
    assert "warning: the store keeps the prompt" in client.do('set args.prompt "Be brief"')
    assert client.at("finish") == "after model mock"
    assert client.at('set result[0].reply "By hand"', "continue") == "before tool merge_answers"
    assert client.data("print args.data[-1]") == {"reply": "By hand"}
    assert client.at('set args.data[0].reply "Changed"', "finish") == "after tool merge_answers"
    client.do("set result.outputs[0].data.answers 30", "continue")
    assert "asked: Be brief" in program.finish() and "The program goes on" not in program.stderr

    live, stored = lab.open(recording := recordings()[-1]), lab.open(agent_io(lab.folder))
    for each in (live, stored):
        assert (counts(each), warnings(each)) == (COUNTS, FINDINGS)
    assert live.data("print state") == stored.data("print state")
    ways = [each.data(f"lineage {record_of(each, 'T-1')}") for each in (live, stored)]
    assert [step["output"] for step in ways[0] if step["action"] == "digest"] == [{"answers": 30}, None]
    assert "Changed" not in json.dumps(stored.data("print state"))
    assert len(ways[0]) == len(ways[1]) and all(step["calls"] for step in ways[0] if "made_from" not in step)
    assert "hunter2" not in recording.read_text() and "DEBUG" not in recording.read_text()
    lab.agdbg("check", recording, code=1)

    before = fingerprints(agent_io(lab.folder))
    replay = launch(lab, "--replay", recording, "--verify", flags=["--fresh"])
    assert replay.process.wait() != 0 and "cannot be replayed" in replay.stderr
    assert "tidied" not in replay.stdout and fingerprints(agent_io(lab.folder)) == before


def test_a_run_that_was_aborted_goes_on_with_the_failures_of_the_first(lab):
    program = launch(lab, "--break", "finding failed-records", flags=["--execution-mode", "sequential"])
    client = lab.attach(program)
    assert client.at() == "after step clean"
    client.do("abort")
    assert program.process.wait() != 0 and "asked" not in program.stdout

    program = launch(lab, "--break", "tool count_words", "--break", "state split after")
    client = lab.attach(program)
    assert client.at() == "before tool count_words"
    assert client.at("finish") == "after tool count_words"
    assert client.at("retry") == "after tool count_words"
    assert client.at("continue") == "before tool count_words"
    assert client.at("delete 1", 'return {"words": 99}') == "after step split"
    assert client.data("print state.records")[record_of(client, "T-4")]["measure"] == {"words": 99}
    client.do("continue")
    assert "tidied" not in program.finish()
    for each in (lab.open(recordings()[-1]), lab.open(agent_io(lab.folder))):
        assert (counts(each), warnings(each), edges(each)) == (COUNTS, FINDINGS, EDGES)
        assert [step.entry.name for step in each.calls("step") if "from_earlier_run" in step.result] == ["clean"]
        assert len(each.data('filter status == "filtered"')) == 2


def test_many_records_alike_versions_tokens_and_a_failed_action(lab):
    answers = [{"text": f"I like the new blue one very much, says customer {number}"} for number in range(260)]
    lab.write(json.dumps(answers), "agent_workflow/survey/agent_io/staging/answers.json")
    with Provider([says('{"verdict": "yes"}')]) as provider:
        launch(lab, workflow="survey", env=provider.env).finish(1)
    shutil.rmtree(agent_io(lab.folder, "survey") / "staging")
    for each in (lab.open(recordings()[-1]), lab.open(agent_io(lab.folder, "survey"))):
        assert warnings(each) == ["failed-action"]
        assert counts(each)["count"] == {"in": 260, "out": 260}
        assert [len(page) for page in each.data("print state").values()] == [250, 10]
        assert {edge[:2] for edge in edges(each)} == {
            ("source", "count"),
            *(("count", voter) for voter in ("vote_1", "vote_2")),
            *((voter, "tally") for voter in ("vote_1", "vote_2")),
        }
        run = each.history.runs[0]
        assert run.entry.status == "error" and run.total("model_calls") == 10
        assert run.total("tokens") == 10 * (INPUT_TOKENS + OUTPUT_TOKENS)
        assert "records start with" in each.refusal("lineage f")
