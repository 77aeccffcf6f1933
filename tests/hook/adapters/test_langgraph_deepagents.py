"""deepagents keeps virtual files in the state, and its tools write them past their results."""

from tests.environments import ENVS, needs
from tests.hook.adapters.langgraph_programs import BASICS, finished, piece

BIN = ENVS / "deepagents" / "bin"
pytestmark = needs("deepagents", (BIN / "agdbg").exists())

WRITING = piece("deep_writer")


def test_a_run_that_writes_a_virtual_file_replays_and_forks(lab):
    path = lab.write([BASICS, "import agent_hook", WRITING])
    original = lab.spawn([BIN / "python", path], {"AGDBG": "1"})
    assert finished(original) == ["goodbye"]
    [file] = (lab.folder / "home").rglob(f"*-{original.pid}-*.jsonl")
    replay = BIN / "agdbg", "run", "--no-ui", "--replay", file
    assert finished(lab.spawn([*replay, "--verify", path])) == ["goodbye"]

    fork = lab.spawn([*replay, "--live-from", lab.open(file).calls("tool")[1].entry.seq, path])
    client = lab.attach(fork)
    assert client.at() == "before tool edit_file"
    client.do('set args.new_string "forked"', "continue")
    assert finished(fork) == ["forked"]
