import json

import pytest

from tests.hook.adapters.dreadnode_programs import PRELUDE, PROVIDER, DreadnodeLab, agent_source, needs_dreadnode

pytestmark = [needs_dreadnode, pytest.mark.timeout(600)]


@pytest.fixture
def lab(tmp_path, monkeypatch):
    with DreadnodeLab(tmp_path, monkeypatch) as lab:
        yield lab


EVERYTHING = agent_source("everything")


def runs(client):
    """Each outermost run's rows, without their indentation."""
    found = {}
    for row in client.outline():
        if not row.startswith(" "):
            rows = found[row] = []
        else:
            rows.append(row.strip())
    return found


def step(model, *inside, status="ok"):
    return [f"step step {status}", f"model {model}", *inside]


def end(reason):
    return [f"step {reason} ok", "emit AgentEnd"]


def emitted(client, name):
    events = map(json.loads, client.source.file.read_text().splitlines())
    return [event["data"] for event in events if event["type"] == "emit" and event["name"] == name]


def test_runs_are_shown_unchanged_and_replay_without_running_anything(lab):
    source = [PRELUDE, PROVIDER, EVERYTHING]
    plain, done = lab.start(source).finish(), lab.done()
    program, client = lab.record(source)
    assert (program.stdout, lab.done()) == (plain, done)
    assert "agdbg: this version" not in program.stderr
    assert runs(client) == {
        "run busy ok": [
            *step("busy ok", "tool first ok", "tool second ok"),
            *step("busy ok", "tool decorated ok"),
            *step("busy ok", "tool broken error"),
            *step("busy ok", "tool made_up error"),
            *step("busy ok", "tool dump ok"),
            *step("busy ok", "tool delegate ok", "run inner ok", *step("inner ok"), *end("finished")),
            *step("busy ok", "tool refund error") * 2,
            *step("busy ok", "tool stop interrupted"),
            *end("finished"),
        ],
        "run stalls ok": ["emit Mood", *step("stalls ok"), "step stalled ok", "emit AgentStalled", *end("finished")],
        "run limited ok": [*step("limited ok", "tool lookup ok"), *end("max_steps_reached")],
        "run failing error": [*step("failing error", status="error"), *end("error")],
        "run fatal error": [*step("fatal ok", "tool fatal error", status="error"), *end("error")],
        "run quits ok": [*step("quits ok", "tool give_up interrupted"), *end("finished")],
        "run denied ok": [*step("denied ok", "emit ReactStep"), *step("denied ok"), *end("finished")],
        "run judged error": [*step("judged ok", "model judge ok", "emit ReactStep"), *end("error")],
        "run in_xml ok": [*step("in_xml ok", "tool lookup ok"), *step("in_xml ok"), *end("finished")],
        "run real ok": [
            *step("openai/gpt-4o error", "emit GenerationRetry", "model openai/gpt-4o ok"),
            *end("finished"),
        ],
    }
    assert emitted(client, "Mood") == [{"level": 3}]
    assert emitted(client, "ReactStep")[0]["reaction"]["feedback"] == "not allowed"
    assert "2 model calls · 35 tokens" in client.do("usage")
    first = client.calls("model")[0].usage
    assert (first.input_tokens, first.output_tokens, first.cache_read_tokens) == (10, 2, 4)
    assert client.calls("run")[2].result == {"stop_reason": "finished", "stalled": True, "output": "hm"}
    assert not client.data("lint")
    assert all(f" {code} " in client.do("findings") for code in ("stall", "budget-exhausted", "rate-limit"))

    assert lab.verify(source, client).stdout == plain
    assert lab.done() == []


def test_listening_after_the_imports_with_seams_missing(lab):
    source = agent_source("missing_seams")
    program = lab.start([PRELUDE, source])
    client = lab.attach(program)
    assert client.at() == "before step step"
    assert "has no Agent._generate_once" in client.refusal("say hello")
    assert client.at("break tool", "continue") == "before tool lookup"
    assert client.at('set args.order "B"', "continue") == "the end"
    program.finish()
    client = lab.open(client.source.file)
    assert "lookup B" in lab.done()
    assert [program.stderr.count(f"has no Agent.{seam}") for seam in ("_generate_once", "_try_backoff")] == [1, 1]
    assert runs(client)["run foreign ok"] == ["emit GenerationStep", "emit AgentEnd"]
    assert "7 tokens" in client.do("usage")

    assert (
        "its engine runs the models and tools itself"
        in lab.verify([PRELUDE, source.replace("pause=True", "")], client, code=1).stderr
    )
    assert lab.done() == []


def test_listening_before_the_imports_with_a_script_and_the_pinned_openai_client(lab):
    source = agent_source("scripted_answers")
    program, client = lab.record(
        ["import agent_hook; agent_hook.listen()", PRELUDE, PROVIDER, source], env={"AGDBG": "0"}
    )
    assert "('tool', 'scripted', [], []), ('assistant', 'paid'" in program.stdout
    assert program.stdout.endswith("bare\n")
    shared = ["run shared ok", *step("shared ok", "tool refund ok"), *step("shared ok"), *end("finished")]
    assert [row.strip() for row in client.outline()[-2 * len(shared) :]] == shared * 2
