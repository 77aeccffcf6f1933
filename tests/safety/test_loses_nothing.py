import contextlib
import json
import re
from pathlib import Path

import anyio
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agdbg.errors import BadInput
from agdbg.model.payloads import Payload
from agdbg.sources.recording import FileSource
from agdbg.text.trace import trace_lines
from agent_hook.errors import Refused
from agent_hook.protocol.events import FORMAT_VERSION
from agent_hook.protocol.values import ABSENT, is_whole, tag_of
from agent_hook.replay.recording import Recording
from tests.programs import source_of

KILLER = source_of("safety/programs/killer.py")

AGENT = """
import agent_hook

state = {"log": list(range(20)), "prompt": "Be careful. " * 20}

@agent_hook.model
def talk():
    yield from ("one ", "two")

@agent_hook.tool
def work(n, prompt):
    state["log"].append(n)
    return n * 2

@agent_hook.step
def turn(n):
    "".join(talk())
    work(n, state["prompt"])

with agent_hook.run("r", state=state, machine={"initial": "turn", "states": {"turn": {}}}):
    for n in range(3):
        turn(n)
        agent_hook.enter("turn")
"""


def opened(path):
    source = FileSource(path)
    anyio.run(source.follow)
    assert source.condition == "recording", source.problem
    return source


def faults(source):
    return [entry.name for entry in source.history.entries if entry.kind == "fault"]


def test_after_kill_9_at_100_random_moments_every_completed_call_is_there(lab):
    reports = [json.loads(line) for line in lab.start(KILLER).finish().splitlines()]
    in_flight = rolled = 0
    for number, entered, returned in reports:
        (path,) = (lab.folder / "homes" / str(number) / "recordings").glob("[!.]*.jsonl")
        source = opened(path)
        calls = {(call := Payload(source.history, entry)).args["n"]: call for entry in source.history.tool_calls}
        first = min(calls) if any(fault.startswith("gap") for fault in faults(source)) else 1
        assert first == 1 or number % 2
        assert [calls[n].result for n in range(first, returned + 1)] == [n * 2 for n in range(first, returned + 1)]
        assert all(is_whole(call.args) for call in calls.values())
        assert entered < first or entered in calls
        run = source.history.runs[0]
        assert source.history.state(run)["log"][:returned] == list(range(1, returned + 1))
        assert source.status_of(run.entry) == "unfinished"
        in_flight += any(source.status_of(call.entry) == "unfinished" for call in calls.values())
        rolled += any(path.parent.glob("*.jsonl.*"))
    assert len(reports) == 100 and in_flight and rolled


@pytest.fixture
def lines(lab):
    return lab.record(AGENT)[1].source.file.read_bytes().splitlines(keepends=True)


def states(source):
    """By the number of each call."""
    history = source.history
    return {entry.seq: history.state(entry.run, entry.seq) for entry in history.tool_calls}


@pytest.mark.parametrize(
    "damage", [lambda line: line[: len(line) // 2] + b"\n", lambda line: b"\0" * len(line) + b"\n"]
)
def test_whichever_line_is_damaged_it_is_reported_and_nothing_wrong_is_shown(lab, lines, damage):
    path = lab.folder / "damaged.jsonl"
    path.write_bytes(b"".join(lines))
    whole = opened(path)
    truth = {entry.seq: Payload(whole.history, entry) for entry in whole.history.entries}
    unknown = set()
    for index, line in enumerate(lines):
        path.write_bytes(b"".join([*lines[:index], damage(line), *lines[index + 1 :]]))
        source, kind = opened(path), json.loads(line)["type"]
        assert [fault.partition(" of")[0] for fault in faults(source)] == [f"line {index + 1}"]
        calls = [entry for entry in source.history.entries if entry.kind in ("run", "step", "model", "tool")]
        assert len(calls) == 10
        for entry in calls:
            shown, real = Payload(source.history, entry), truth[entry.seq]
            assert shown.args == real.args or not is_whole(shown.args)
            assert shown.result in (real.result, ABSENT) and (shown.last or source.status_of(entry) == "unfinished")
            unknown |= {kind} if (shown.args, shown.result) != (real.args, real.result) else set()
        for seq, state in states(source).items():
            assert state == states(whole)[seq] or state is ABSENT or not is_whole(state)
            unknown |= {kind} if tag_of(state) == "lost" else set()
        with pytest.raises(Refused, match="cannot be replayed"):
            Recording(path)
    assert unknown >= {"start", "end", "value", "snapshot"}


def test_damage_survives_an_export_and_a_torn_end_costs_only_its_line(lab, lines):
    (lab.folder / "bad.jsonl").write_bytes(b"".join([*lines[:8], b"\xff\n", *lines[9:]]))
    lab.agdbg("export", "bad.jsonl", "-o", "kept.jsonl")
    assert "line 9" in lab.agdbg("check", "kept.jsonl", code=2).stderr
    with pytest.raises(Refused, match="line 9"):
        Recording(lab.folder / "kept.jsonl")
    (torn := lab.folder / "torn.jsonl").write_bytes(b"".join(lines)[:-9])
    assert len(faults(opened(torn))) == 1 and len(opened(torn).history.tool_calls) == 3
    assert Recording(torn).exit is None


def test_a_newer_format_is_refused_by_name(lab, lines):
    (path := lab.folder / "new.jsonl").write_bytes(
        b"".join(lines).replace(b'"version":%d' % FORMAT_VERSION, b'"version":7', 1)
    )
    for reader in (FileSource, Recording):
        with pytest.raises((BadInput, Refused), match=r"format 7.*upgrade"):
            reader(path)


SAMPLES = [
    next(Path(__file__).parents[1].glob("formats/*.jsonl")).read_bytes(),
    b'[{"role":"user","content":"hi"},{"role":"assistant","content":null,"tool_calls":[{"id":"1","function":'
    b'{"name":"t","arguments":"{}"}}]},{"role":"tool","tool_call_id":"1","content":"ok"}]',
    b'{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"a","spanId":"b","name":"chat","startTimeUnixNano":"1",'
    b'"endTimeUnixNano":"2","attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}}]}]}]}]}',
]
SCALAR = re.compile(rb'(?<=:)(?:[\d.]+|"[^"\\]*")')
NOISE = st.sampled_from([b"", b"\n", b"0", b"9", b"-1", b"null", b"[]", b"{}", b'"', b"\xff", b"1e999", b"true"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=400)
@given(st.sampled_from(SAMPLES), st.randoms(use_true_random=False), st.lists(NOISE, min_size=1, max_size=3))
def test_any_mangled_file_opens_or_is_refused(tmp_path, data, chance, noises):
    """Half of the changes keep the JSON valid, and only make its meaning wrong."""
    for noise in noises:
        start = chance.randrange(len(data))
        if chance.random() < 0.5 and (value := SCALAR.search(data, start)):
            data = data[: value.start()] + noise + data[value.end() :]
        else:
            data = data[:start] + noise + data[start + chance.randrange(3) :]
    (path := tmp_path / "mangled.jsonl").write_bytes(data)
    with contextlib.suppress(Refused):
        Recording(path)
    with contextlib.suppress(BadInput):
        source, heard = FileSource(path), []
        source.history.listeners.append(lambda event, entry: heard.append((event, entry)))
        anyio.run(source.follow)
        for event, entry in heard:
            list(trace_lines(source.history, event, entry, diffs=True))
        for entry in source.outline.rows:
            Payload(source.history, entry).contents()
