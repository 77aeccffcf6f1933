import json
import subprocess

import pytest

from agdbg.sources.recording import recordings
from tests.harness import AGDBG
from tests.programs import ONE_RUN, SHOP, WITH_APPROVAL


def test_ps_and_exec_find_and_resume_an_idle_agent(lab):
    program = lab.start([SHOP, WITH_APPROVAL], env={"AGDBG": "1"})
    waited = lab.agdbg_json("exec", "-c", "wait", "--timeout", 50)[0]
    assert list(waited["data"]["accepts"]) == ["APPROVE", "REJECT"]
    (row,) = lab.agdbg_json("ps")
    assert row == {
        "pid": program.pid,
        "name": "agent.py",
        "status": "idle",
        "url": row["url"],
        "recording": str(recordings()[0]),
    }
    for target in (program.pid, "agent.py", row["url"]):
        assert "waiting for APPROVE" in lab.agdbg("exec", target, "-c", "holds").stdout
    assert (
        lab.agdbg("exec", "-c", "send APPROVE", "-c", "wait").stdout == "sent APPROVE to idle 1\nthe process exited\n"
    )
    assert lab.agdbg_json("ps") == []
    assert [row["status"] for row in lab.agdbg_json("ps", "--all")] == ["ended"]


def test_exec_stops_at_the_first_refusal_and_leaves_the_hold(lab):
    program, client = lab.debug([SHOP, ONE_RUN], "tool refund")
    done = lab.agdbg("exec", "-c", "set args.amount []", "-c", "continue", code=1)
    assert "args.amount" in done.stderr
    assert client.at() == "before tool refund" and program.stdout == ""


def test_exec_times_out(lab):
    lab.launch("input()").announcement()
    assert "timed out after 0.2 s, at `wait`" in lab.agdbg("exec", "-c", "wait", "--timeout", 0.2, code=1).stderr


def test_a_target_that_is_missing_ambiguous_or_locked_is_explained(lab):
    assert "no agent is listening" in lab.agdbg("exec", "-c", "holds", code=2).stderr
    first, second = (lab.launch("input()").announcement() for _ in range(2))
    assert f"{second.pid}  agent.py" in lab.agdbg("log", code=2).stderr
    assert "did you mean agent.py?" in lab.agdbg("attach", "agnt.py", code=2).stderr
    assert "AGDBG_TOKEN" in lab.agdbg("log", first.url, env={"AGDBG_TOKEN": "wrong"}, code=2).stderr
    lab.agdbg("log", first.url, env={"AGDBG_TOKEN": first.token})
    assert "needs a terminal" in lab.agdbg("attach", first.pid, code=2).stderr


def test_the_debugger_does_not_list_itself(lab):
    assert lab.agdbg("ps", "--json", env={"AGDBG": "1"}).stdout == ""


def test_log_prints_an_indented_trace(lab):
    lab.record([SHOP, "@agent_hook.tool\ndef bad(): raise KeyError('x')", ONE_RUN, "try: bad()\nexcept KeyError: pass"])
    trace = [line[6:] for line in lab.agdbg("log", recordings()[0], "--diffs").stdout.splitlines()]
    for start in (
        "enter run support",
        "  enter step triage",
        '    enter tool find_order(order="8812")',
        '    exit  tool find_order → {"order": "8812", "total": 900}',
        "    log   warning paying 900",
        "    ~ attempts  0 → 1",
        "  fail  tool bad  KeyError: 'x'",
    ):
        assert any(line.startswith(start) for line in trace), start
    failed = lab.agdbg("log", recordings()[0], "--filter", "status == 'error'").stdout
    assert [line.split()[1] for line in failed.splitlines()] == ["enter", "fail"]
    assert "support" not in lab.agdbg("log", f"{recordings()[0]}#2").stdout
    assert "there is no run 3" in lab.agdbg("log", f"{recordings()[0]}#3", code=2).stderr
    ends = [event for event in lab.agdbg_json("log", recordings()[0]) if event["type"] == "end"]
    assert ends[1]["result"] == {"order": "8812", "total": 900}


def test_log_follows_until_the_process_ends(lab):
    program, client = lab.debug([SHOP, ONE_RUN], "tool refund")
    log = lab.spawn([*AGDBG, "log", "--follow"])
    log.printed("before tool refund")
    client.do("continue")
    assert "exit  run support" in log.finish()
    program.finish()


def test_an_agents_text_cannot_drive_the_terminal_or_forge_a_line(lab):
    lab.record(
        [SHOP, "text = '[/x] \\x1b]0;t\\x07 \\x9b \\0 \\n    9 exit'\nwith agent_hook.run(text): find_order(text)"]
    )
    for args in (["log"], ["exec", "-c", "show", "-c", "runs", "-c", "print args.order", "-c", "find [/x]"]):
        printed = lab.agdbg(args[0], recordings()[0], *args[1:]).stdout
        assert "[/x]" in printed and not set(printed) & set("\x1b\x07\x9b\0")
    assert len(lab.agdbg("log", recordings()[0]).stdout.splitlines()) == 5


def test_piped_output_survives_head(lab):
    lab.record([SHOP, "for n in range(3000): find_order(str(n))"])
    log = subprocess.Popen([*AGDBG, "log", recordings()[0]], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    log.stdout.readline()
    log.stdout.close()
    assert log.stderr.read() == b""
    log.wait()


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n\n"),
        lambda data: data.rstrip(),
    ],
    ids=["bom", "crlf", "blank lines", "no last newline"],
)
def test_a_recording_reads_the_same_however_it_was_saved(lab, resave):
    lab.record([SHOP, ONE_RUN])
    copy = lab.folder / "copy.jsonl"
    copy.write_bytes(resave(recordings()[0].read_bytes()))
    assert lab.agdbg("log", copy, "--diffs").stdout == lab.agdbg("log", recordings()[0], "--diffs").stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"hello\n", "it is not JSON"),
        (b'{"a":\n"\xff"}', "line 2 is not UTF-8"),
        (
            json.dumps({"type": "header", "format": "agdbg", "version": 99, "pid": 1, "name": "", "time": 0}).encode(),
            "format 99",
        ),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(lab, content, cause):
    (lab.folder / "file.jsonl").write_bytes(content)
    assert cause in lab.agdbg("open", "file.jsonl", code=2).stderr
