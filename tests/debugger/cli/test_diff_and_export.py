import json
import sys

import pytest

from agdbg.sources.recording import recordings
from agdbg.sources.targets import open_file
from tests.hook.replay.test_replay import AGENT, NEW_PROMPT
from tests.screen import screen
from tests.terminal import Terminal

CALLS = """
import agent_hook
@agent_hook.model
def ask(model, n): return {"content": "ok", "usage": {"input_tokens": n, "output_tokens": 0}}
tool = lambda name: agent_hook.tool(lambda x: x, name=name)
with agent_hook.run("a"): ask("gpt-4o", 1000), tool("find")(1), tool("check")(2), tool("pay")(3)
with agent_hook.run("b"): ask("gpt-4o", 1000), tool("find")(9), tool("pay")(3), tool("mail")(4), ask("gpt-4o", 500)
"""


def test_diff_shows_the_first_difference_then_the_rest_and_the_totals(lab):
    file = lab.record(CALLS)[1].source.file
    printed = lab.agdbg("diff", f"{file}#a", f"{file}#b", code=1).stdout
    assert "first difference, after 1 matching call" in printed and "args.x  1 → 9" in printed
    assert "2 added, 1 removed, 1 changed · tokens 1.0k → 1.5k (+500) · cost ≈$" in printed
    data = json.loads(lab.agdbg("diff", "--json", f"{file}#a", f"{file}#b", code=1).stdout)
    assert [(call["change"], call["name"]) for call in data["calls"]] == [
        ("changed", "find"), ("removed", "check"), ("added", "mail"), ("added", "ask"),
    ]  # fmt: skip
    assert data["first_difference"] == data["calls"][0] and data["tokens"] == {"a": 1000, "b": 1500}
    assert "no difference in 9 calls" in lab.agdbg("diff", file, file).stdout


def test_diff_reports_what_a_step_made_of_equal_calls_once_and_no_unknown_cost(lab):
    source = """
        import agent_hook
        ask = agent_hook.model(lambda: "fine", name="ask")
        @agent_hook.step
        def decide(state): return state | {"verdict": ask() and verdict}
        @agent_hook.step
        def finish(state): return state
        for verdict in ("approve", "deny"):
            with agent_hook.run(verdict): finish(decide({}))
        """
    file = lab.record(source)[1].source.file
    printed = lab.agdbg("diff", f"{file}#1", f"{file}#2", code=1).stdout
    assert printed.count("result.verdict") == 1 and "0 removed, 1 changed · time" in printed
    lab.agdbg("diff", "--ignore", "result.verdict", f"{file}#1", f"{file}#2")


@pytest.mark.anyio
async def test_two_runs_show_side_by_side(lab):
    async with screen(target=open_file(str(lab.record(CALLS)[1].source.file))) as ui:
        await ui.shows("RECORDING")
        ui.burst(":compare a\n")
        await ui.shows("args.x  1 → 9", "2 added")
        assert any("find(x=1)" in line and " ~ " in line and "find(x=9)" in line for line in ui.lines())
        await ui.press("right_square_bracket")
        await ui.shows("── tool check")


def test_the_exported_test_passes_offline_and_fails_at_the_diverging_call(lab):
    hostile = AGENT.replace('"agent"', repr('x""" + exit(3) + """\n'))
    _, client = lab.record(hostile)
    arguments = ["export", client.source.file, "--pytest", "-o", "tests/test_agent.py", "--", "python", "agent.py"]
    lab.agdbg(*arguments)
    assert "already there" in lab.agdbg(*arguments, code=2).stderr
    assert "exit(3)" not in (lab.folder / "tests/test_agent.py").read_text()
    client.source.file.unlink()
    assert "1 passed" in lab.spawn([sys.executable, "-m", "pytest", "-q", "tests"]).finish()
    lab.write(hostile.replace("Be brief.", "Be long."))
    assert "the input of model ask differs" in lab.spawn([sys.executable, "-m", "pytest", "-q", "tests"]).finish(code=1)


def test_export_never_replaces_its_source_and_needs_a_python_file_for_a_test(lab):
    recorded = lab.record(CALLS)[1].source.file.read_bytes()
    (source := lab.folder / "both.jsonl").write_bytes(recorded)
    (lab.folder / "link.jsonl").symlink_to(source)
    for options in (["-o", source], ["-o", "link.jsonl"], ["--pytest", "-o", "both.py", "--", "agent.py"]):
        assert "is being exported" in lab.agdbg("export", "--force", "both.jsonl#1", *options, code=2).stderr
    assert "-o names the test" in lab.agdbg("export", source, "--pytest", "-o", "c.jsonl", code=2).stderr
    assert source.read_bytes() == recorded
    assert not (lab.folder / "both.py").exists() and not (lab.folder / "c.jsonl").exists()


def test_a_command_keeps_its_first_word_when_no_file_is_named(lab):
    lab.record(CALLS)
    lab.agdbg("export", "--pytest", "-o", "test_it.py", "--", "shop", "serve", "--", "--once")
    assert 'COMMAND = ["shop", "serve", "--", "--once"]' in (lab.folder / "test_it.py").read_text()


def test_a_file_that_an_export_replaces_stays_private(lab):
    recording = lab.record(CALLS)[1].source.file
    (kept := lab.folder / "kept.jsonl").touch(0o600)
    lab.agdbg("export", recording, "--force", "-o", kept)
    assert kept.stat().st_size and kept.stat().st_mode & 0o777 == 0o600


def test_the_recorded_command_runs_in_the_recorded_folder(lab):
    lab.write(AGENT, "app/agent.py")
    lab.spawn(["sh", "-c", 'cd app && exec "$0" agent.py', sys.executable], {"AGDBG": "1"}).finish()
    (file,) = recordings()
    lab.agdbg("export", file, "--pytest", "-o", "tests/test_agent.py")
    assert "1 passed" in lab.spawn([sys.executable, "-m", "pytest", "-q", "tests"]).finish()
    (lab.folder / "app").rename(lab.folder / "moved")
    assert "name the command" in lab.agdbg("export", file, "--pytest", code=2).stderr


@pytest.mark.parametrize("words", ["diff {0} a b", "export {0} --pytest a", "run {0} --replay a agent.py"])
def test_every_command_refuses_an_ignored_path_that_could_never_match(lab, words):
    refusal = lab.agdbg(*words.format("--ignore amount").split(), code=2).stderr
    assert "--ignore amount: a path starts with args, result, state or graph" in refusal


def test_mermaid_keeps_names_as_text(lab):
    inner = {"states": {"end": {}}, "on": {"GO": 'b"]-->x[<i>'}}
    machine = {"initial": "a", "states": {"a": inner, 'b"]-->x[<i>': {"type": "final"}}}
    _, client = lab.record(f"import agent_hook\nwith agent_hook.run('r', machine={machine}): agent_hook.enter('a')")
    assert lab.agdbg("export", client.source.file, "--mermaid").stdout.splitlines() == [
        "flowchart TD",
        '    subgraph n0 ["a"]',
        '        n1["end"]',
        "    end",
        '    n2(["b#34;#93;--#62;x#91;#60;i#62;"])',
        '    n0 -.->|"GO"| n2',
    ]


def test_fork_from_the_screen_restarts_the_program_and_holds_at_the_call(lab, private_home):
    terminal = lab.enter_context(Terminal(lab, "run", lab.write(AGENT)))
    terminal.shows("exit code 0")
    lab.write(NEW_PROMPT)
    terminal.type("kkF")
    terminal.shows("These tools ran after that point", "again: search.")
    terminal.type("y")
    terminal.shows("FORK at", "HELD  before tool search (fork", "≠ taken anyway", "↺ model ask")
    terminal.type(":set args.query new\rcontinue\r")
    terminal.shows("ENDED")
    (output,) = private_home.glob("launches/*/output.log")
    assert output.read_text().partition("── forked ──\n")[2] == "REAL search\nfound new\n"
