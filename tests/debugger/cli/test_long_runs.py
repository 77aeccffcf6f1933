"""What the commands do instead of repeating or drawing everything."""

import pytest

from agdbg.sources.recording import recordings
from agdbg.sources.targets import open_file
from agent_hook.protocol.deltas import apply
from agent_hook.protocol.values import tag_of
from tests.screen import screen

CONVERSATIONS = """
import agent_hook
ask = agent_hook.model(lambda messages: "fine", name="ask")
for edited_at in (None, 12):
    messages = []
    with agent_hook.run("chat"):
        for turn in range(30):
            messages.append({"role": "user", "content": f"question {turn} " * 400})
            if turn == edited_at:
                messages[3] = {"role": "user", "content": "never mind"}
            ask(messages)
"""
SIDE_BY_SIDE = """
import asyncio, agent_hook
ask = agent_hook.model(lambda messages: "fine", name="ask")
async def chat(topic):
    messages = []
    with agent_hook.run("chat"):
        for turn in range(30):
            messages.append({"role": "user", "content": f"{topic} {turn} " * 600})
            ask(messages)
            await asyncio.sleep(0)
async def main(): await asyncio.gather(chat("refund"), chat("parcel"))
asyncio.run(main())
"""
POLLS = """
import agent_hook
poll = agent_hook.tool(lambda job: "pending", name="poll")
for jobs in ([1, 2] * 1050, [1, 2] * 10 + [3] + [1, 2] * 1030 + [4] + [1, 2] * 10):
    with agent_hook.run("polls"):
        for job in jobs: poll(job)
"""
TANGLE = """
import agent_hook
with agent_hook.run("tangle"):
    for stride in (1, 7, 31, 59):
        for number in range(121):
            agent_hook.enter(f"s{number * stride % 120}")
"""


@pytest.mark.parametrize("program", [CONVERSATIONS, SIDE_BY_SIDE], ids=["in turn", "side by side"])
def test_log_prints_large_values_as_changes_from_which_they_can_be_rebuilt(lab, program):
    file = lab.record(program)[1].source.file
    short, full = lab.agdbg_json("log", file), lab.agdbg_json("log", "--full", file)
    assert len(str(short)) < len(str(full)) / 4
    by_seq = {line["seq"]: line for line in short if "args" in line}
    for line in by_seq.values():
        if tag_of(line["args"]) == "changed":
            line["args"] = apply(by_seq[line["args"]["since"]]["args"], line["args"]["operations"])
    assert short == full


def test_diff_finds_an_old_message_that_was_edited_later_and_names_it_once(lab):
    file = lab.record(CONVERSATIONS)[1].source.file
    printed = lab.agdbg("diff", f"{file}#1", f"{file}#2", code=1).stdout
    assert "after 12 matching calls" in printed and printed.count("args.messages[3].content") == 1


def test_diff_finds_two_added_calls_far_apart_among_thousands_that_repeat(lab):
    file = lab.record(POLLS)[1].source.file
    assert "2 added, 0 removed, 0 changed" in lab.agdbg("diff", f"{file}#1", f"{file}#2", code=1).stdout


def test_a_prompt_reads_the_same_whichever_was_shown_before_it(lab):
    _, client = lab.record(CONVERSATIONS)
    calls = client.calls("model")
    plain, edited = (f"show {calls[index].entry.seq}" for index in (20, 50))
    first = client.do(plain)
    assert "never mind" in client.do(edited) and "never mind" not in first
    assert client.do(plain) == first and first.count("user [") == 21


@pytest.mark.anyio
async def test_a_tangled_graph_is_drawn_around_one_node_and_can_be_walked(lab):
    lab.start(TANGLE, env={"AGDBG": "1"}).finish()
    async with screen(target=open_file(str(recordings()[-1]))) as ui:
        diagram = ui.panes.diagram
        await ui.shows("RECORDING", "9 of 120 nodes")
        assert set(diagram.drawn.boxes) == {f"s{step % 120}" for step in (0, 1, 7, 31, 59, -1, -7, -31, -59)}
        before = set(diagram.drawn.boxes)
        await ui.press("1", "down", "enter")
        await ui.until(lambda: set(diagram.drawn.boxes) != before)
        assert len(diagram.drawn.boxes) == 9 and "s0" in diagram.drawn.boxes
