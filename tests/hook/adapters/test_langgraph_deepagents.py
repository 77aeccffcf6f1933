"""deepagents keeps virtual files in the state, and its tools write them past their results."""

from pathlib import Path

import pytest

from tests.hook.adapters.langgraph_programs import BASICS, finished

BIN = Path(__file__).parents[3] / ".envs" / "deepagents" / "bin"
pytestmark = pytest.mark.skipif(not (BIN / "agdbg").exists(), reason="run .ci/envs/deepagents.sh first")

WRITING = """
from deepagents import create_deep_agent

class Writer(Scripted):
    @property
    def _llm_type(self):
        return "writer"

    def _stream(self, messages, *given, **options):
        turn = sum(each.type == "tool" for each in messages)
        wants = [
            ("write_file", {"file_path": "/a.md", "content": "hello"}),
            ("edit_file", {"file_path": "/a.md", "old_string": "hello", "new_string": "goodbye"}),
        ]
        calls = [{"id": f"call-{turn}", "name": name, "args": args} for name, args in wants[turn : turn + 1]]
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=calls))

agent = create_deep_agent(model=Writer(), checkpointer=InMemorySaver())
out(agent.invoke(ASK, thread("t"))["files"]["/a.md"]["content"])
"""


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
