"""Follows each recipe of the guide as it is written, on an agent that has the symptom."""

import shlex
import sys
from pathlib import Path

import pytest

from tests.harness import AGDBG
from tests.manual.pages import assert_shows, blocks, page, sections, transcript

AGENT = Path(__file__).with_name("shop_agent.py").read_text()
RECIPES = {
    symptom: transcript(block)
    for symptom, text in sections("docs/guide.md").items()
    for block in blocks(text, "console")
}
AFTERWARDS = "you-cannot-reproduce-it"


@pytest.mark.parametrize("symptom", [each for each in RECIPES if each != AFTERWARDS])
def test_a_recipe_shows_what_it_says_and_cures_the_agent(lab, symptom):
    lab.write(AGENT, "app.py")
    (_, start, said), *typed = RECIPES[symptom]
    _, command, *words = shlex.split(start)
    program = lab.spawn([*AGDBG, command, "--no-ui", *words], {"SYMPTOM": symptom})
    client = lab.attach(program)
    assert_shows(client.do("wait"), said)
    for _, line, said in typed:
        assert_shows(client.do(line) + "\n" + client.do("wait"), said)
    if client.debugger.hold is not None:
        assert client.at("continue") == "the end"
    assert program.finish() == "refunded\n"
    assert "cancel" not in [call.entry.name for call in client.calls("tool")]
    assert all(call.usage.input_tokens < 1000 for call in client.calls("model"))


def test_a_bad_run_is_kept_compared_replayed_and_made_a_test(lab, monkeypatch):
    monkeypatch.setenv("SYMPTOM", AFTERWARDS)
    lab.write(AGENT, "app.py")
    for name, amount in (("good", "90"), ("bad", "900")):
        lab.agdbg("run", "--no-ui", "app.py", env={"AMOUNT": amount})
        lab.agdbg("export", "last", "-o", f"{name}.jsonl")
    for _, line, said in RECIPES[AFTERWARDS]:
        done = lab.agdbg(*shlex.split(line)[1:], code=int(line.startswith("agdbg diff")))
        assert_shows(done.stdout + done.stderr, said)
    assert "1 passed" in lab.spawn([sys.executable, "-m", "pytest", "-q", "tests"]).finish()


def test_the_limit_for_an_unwatched_run_ends_a_loop(lab):
    assert "--break 'if tool_calls > 50 then abort'" in page("docs/guide.md")
    endless = AGENT.replace("for _ in range(8)", "while True")
    program = lab.launch(endless, "--break", "if tool_calls > 50 then abort", env={"SYMPTOM": "it-loops"})
    program.finish(1)
    assert "loop" in lab.agdbg("check", "last", code=1).stdout
