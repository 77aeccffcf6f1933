"""A live agent loop whose model and tools answer from real runs, checked through the socket against the files."""

import json

import pytest

from tests.harness import SHARED_RUNS

FILES = sorted((SHARED_RUNS / "tau-airline").glob("*.json"))

LOOP = """
import json, sys, agent_hook
agent_hook.listen()

for file in sys.argv[1:]:
    script = json.load(open(file))["traj"]

    @agent_hook.model
    def ask(messages):
        return script[len(messages)]

    def run_tool(**arguments):
        return script[len(messages)]["content"]

    messages = []
    with agent_hook.run(file):
        while len(messages) < len(script):
            if script[len(messages)]["role"] != "assistant":
                messages.append(script[len(messages)])
                continue
            messages.append(ask(messages))
            for call in messages[-1].get("tool_calls") or []:
                tool = agent_hook.tool(run_tool, name=call["function"]["name"])
                result = tool(**json.loads(call["function"]["arguments"]))
                messages.append({**script[len(messages)], "content": result})
agent_hook.wait_for_event(["DONE"])
"""


@pytest.mark.skipif(not FILES, reason="the tau-airline runs are not beside this checkout")
def test_every_call_argument_and_result_arrives_as_in_the_file(lab):
    client = lab.attach(lab.start(LOOP, *FILES))
    client.do("wait")
    assert [run.name for run in client.history.runs[:-1]] == list(map(str, FILES))
    calls = client.calls("model", "tool")
    for run, file in zip(client.history.runs, FILES, strict=False):
        script, expected = json.loads(file.read_text())["traj"], []
        for index, message in enumerate(script):
            if message["role"] == "assistant":
                expected.append(("ask", {"messages": script[:index]}, message))
                for offset, call in enumerate(message.get("tool_calls") or [], 1):
                    arguments = json.loads(call["function"]["arguments"])
                    expected.append((call["function"]["name"], arguments, script[index + offset]["content"]))
        assert [(call.entry.name, call.args, call.result) for call in calls if call.entry.run is run] == expected, (
            file.name
        )
        assert client.history.state(run) == {"messages": script}, file.name
