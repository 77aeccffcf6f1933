"""Trajectories of mini-swe-agent, SWE-agent and Harbor, and the message lists of LangChain, Gemini and Bedrock."""

import pytest

from agdbg.errors import BadInput
from tests.foreign_files import counts, opened, saved, tool_calls, warnings

TASK = {"role": "user", "content": "Add the files."}
RESPONSE = {"model": "gpt-4o", "usage": {"prompt_tokens": 100, "completion_tokens": 10}}


def bash(*commands):
    content = "\n".join(f"```bash\n{command}\n```" for command in commands)
    return {"role": "assistant", "content": content, "extra": {"response": RESPONSE}}


def output(text=""):
    return {"role": "user", "content": f"<returncode>0</returncode>\n<output>\n{text}</output>"}


@pytest.mark.parametrize("is_bare", [False, True])
def test_commands_in_a_replys_text_are_tool_calls(lab, is_bare):
    messages = [TASK, *(each for name in "abc" for each in (bash(f"touch {name}"), output()))]
    messages += [bash("cat cfg"), output("{version}"), bash("a", "b"), {"role": "user", "content": "Only one."}]
    client = opened(lab, messages if is_bare else {"messages": messages, "trajectory_format": "mini-swe-agent-1"})
    assert counts(client) == (5, 5, 550) and not warnings(client)
    assert tool_calls(client)[3] == ("bash", {"command": "cat cfg"}, output("{version}")["content"])
    assert client.calls("tool")[4].error.message == "Only one."


@pytest.mark.parametrize(("status", "found"), [("Submitted", []), ("LimitsExceeded", ["failed-run"])])
def test_mini_swe_agent_2_counts_the_replies_that_it_threw_away(lab, status, found):
    call = {"type": "function_call", "call_id": "b", "name": "bash", "arguments": '{"command": "submit"}'}
    asked = [{"id": "a", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}]
    messages = [
        TASK,
        {"role": "user", "content": "No call.", "extra": {"interrupt_type": "FormatError", "response": RESPONSE}},
        {"role": "assistant", "tool_calls": asked, "extra": {"actions": [{"command": "ls"}], "response": RESPONSE}},
        {"role": "tool", "tool_call_id": "a", "content": "x.py", "extra": {"returncode": 0}},
        {"object": "response", "output": [call], **RESPONSE, "extra": {"actions": [{"command": "submit"}]}},
        {"role": "exit", "content": "diff", "extra": {"exit_status": status}},
    ]
    client = opened(lab, {"messages": messages, "info": {"exit_status": status, "model_stats": {"api_calls": 3}}})
    assert counts(client) == (3, 2, 330) and warnings(client) == found
    assert tool_calls(client)[1] == ("bash", {"command": "submit"}, None if found else "diff")


def test_swe_agent_leaves_out_its_demonstration_and_keeps_its_totals(lab):
    history = [
        {"role": "assistant", "content": "Like so.", "action": "ls", "is_demo": True},
        TASK,
        {"role": "assistant", "content": "", "action": "ls", "tool_calls": [{"id": "a", "function": {"name": "bash"}}]},
        {"role": "tool", "content": "x.py", "tool_call_ids": ["a"]},
        {"role": "assistant", "content": "Open it.", "action": "open x.py\n"},
        {"role": "user", "content": "1: pass"},
        {"role": "assistant", "content": "Exit due to cost limit", "action": "exit_cost"},
    ]
    info = {"exit_status": "exit_cost", "model_stats": {"tokens_sent": 900, "tokens_received": 90, "api_calls": 3}}
    client = opened(lab, {"history": [each | {"agent": "main"} for each in history], "info": info})
    assert counts(client) == (3, 2, 990) and warnings(client) == ["failed-run"]
    assert tool_calls(client) == [("bash", {}, "x.py"), ("open", {"command": "open x.py"}, "1: pass")]


def trajectory(name, *steps, **more):
    return {"schema_version": "ATIF-v1.7", "agent": {"name": name, "model_name": "gpt-4o"}, "steps": steps, **more}


def step(*calls, results=(), **more):
    asked = [{"tool_call_id": key, "function_name": "run", "arguments": {"what": key}} for key in calls]
    metrics = {"prompt_tokens": 100, "completion_tokens": 10}
    observation = {"results": results}
    said = {"source": "agent", "message": "On it."}
    return said | {"tool_calls": asked, "observation": observation, "metrics": metrics} | more


def test_atif_follows_sub_agents_and_continuations(lab):
    references = [{"trajectory_id": "t"}, {"trajectory_path": "helper.json"}, {"trajectory_path": "../outside.json"}]
    first = step("a", results=[{"source_call_id": "a", "content": "A", "subagent_trajectory_ref": references}])
    saved(lab, trajectory("outside", step()), "outside.json")
    saved(lab, trajectory("helper", step()), "run/helper.json")
    rest = trajectory("main", first | {"is_copied_context": True}, step(), continued_trajectory_ref="main.json")
    saved(lab, rest, "run/rest.json")
    main = trajectory(
        "main",
        {"source": "user", "message": "Go."},
        first,
        step("b", "c", results=[{"content": "screen"}]),
        step("d", llm_call_count=0, metrics=None),
        subagent_trajectories=[trajectory("inner", step(), trajectory_id="t")],
        continued_trajectory_ref="rest.json",
    )
    client = opened(lab, main, "run/main.json")
    assert counts(client) == (5, 4, 550) and not warnings(client)
    assert [result for _, _, result in tool_calls(client)] == ["A", None, "screen", None]
    assert [(run.name, run.entry.parent.kind) for run in client.history.runs[1:]] == [
        ("inner", "tool"),
        ("helper", "tool"),
    ]


def test_atif_totals_count_only_what_the_steps_leave_out(lab):
    totals = {"total_prompt_tokens": 300, "total_completion_tokens": 10}
    assert counts(opened(lab, trajectory("main", step(), final_metrics=totals))) == (1, 0, 310)


def test_a_malformed_trajectory_is_refused_with_the_place(lab):
    with pytest.raises(BadInput, match=r"ATIF trajectory, but is malformed: .*robot.*steps\[1\].source"):
        opened(lab, trajectory("main", step(), {"source": "robot"}))


@pytest.mark.parametrize("how", ["model_dump", "messages_to_dict", "dumpd"])
def test_langchains_own_dumps_open(lab, how):
    kinds, load = pytest.importorskip("langchain_core.messages"), pytest.importorskip("langchain_core.load")
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110, "input_token_details": {"cache_read": 80}}
    messages = [
        kinds.SystemMessage("Be brief."),
        kinds.HumanMessage("Count A."),
        kinds.AIMessage(
            [{"type": "tool_use", "id": "c", "name": "stock", "input": {"sku": "A"}}],
            tool_calls=[{"name": "stock", "args": {"sku": "A"}, "id": "c"}],
            usage_metadata=usage,
            response_metadata={"model_name": "gpt-4o"},
        ),
        kinds.ToolMessage("3", tool_call_id="c"),
        kinds.AIMessageChunk("Three.", response_metadata={"token_usage": RESPONSE["usage"]}),
    ]
    dumps = {
        "model_dump": {"values": {"messages": [each.model_dump() for each in messages]}},
        "messages_to_dict": kinds.messages_to_dict(messages),
        "dumpd": load.dumpd({"messages": messages}),
    }
    client = opened(lab, dumps[how])
    assert counts(client) == (2, 1, 220) and tool_calls(client) == [("stock", {"sku": "A"}, "3")]
    assert client.calls("model")[0].entry.name == "gpt-4o" and not warnings(client)


GEMINI = [
    {"parts": [{"text": "Count A."}]},
    {"role": "model", "parts": [{"text": "Looking.", "function_call": None}]},
    {"role": "model", "parts": [{"text": None, "function_call": {"name": "stock", "args": {"sku": "A"}}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "stock", "response": {"left": 3}}}]},
    {"role": "model", "parts": [{"text": "Three."}]},
]
BEDROCK = [
    {"role": "user", "content": [{"text": "Count A."}]},
    {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "stock", "input": {"sku": "A"}}}]},
    {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": [{"json": {"left": 3}}]}}]},
    {"role": "assistant", "content": [{"text": "Three."}]},
]


@pytest.mark.parametrize(
    "content",
    [GEMINI, {"contents": GEMINI}, BEDROCK, {"messages": BEDROCK[:3], "output": {"message": BEDROCK[3]}}],
    ids=["gemini", "gemini's request", "bedrock", "bedrock's request and response"],
)
def test_geminis_and_bedrocks_lists_open(lab, content):
    client = opened(lab, content)
    assert counts(client) == (2, 1, 0) and tool_calls(client) == [("stock", {"sku": "A"}, {"left": 3})]
    assert not warnings(client)


@pytest.mark.parametrize("spelled", [float, str])
def test_counts_survive_a_data_frame(lab, spelled):
    usage = {"prompt_tokens": spelled(100), "completion_tokens": 10}
    assert counts(opened(lab, [TASK, {"role": "assistant", "content": "Done.", "usage": usage}])) == (1, 0, 110)
