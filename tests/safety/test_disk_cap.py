import os
import re
import shutil
import time

from agdbg.launch.folder import Launch
from agdbg.sources.recording import FileSource, recordings
from agent_hook.protocol.values import is_whole
from agent_hook.replay.recording import Recording
from agent_hook.storage import retention
from agent_hook.storage.home import write_locked
from agent_hook.storage.replay_settings import Settings, write_settings
from tests.harness import eventually
from tests.programs import ONE_RUN, SHOP, source_of
from tests.terminal import Terminal

CAP = 128 * 1024
CAPPED = {"AGDBG": "1", "AGDBG_DISK_CAP": "128K"}

LONG_RUN = source_of("safety/programs/long_run.py")


def used(home):
    sizes = {}
    for path in (home / "recordings").iterdir():
        try:
            sizes[path.stat().st_ino] = path.stat().st_size
        except FileNotFoundError:
            continue
    return sum(sizes.values())


def numbers(client):
    return [call.args["n"] for call in client.calls("tool") if call.entry.name == "work"]


def gaps(client):
    return [each for each in client.calls("fault") if each.first and each.first.is_gap]


def aged(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)
    return path


def test_the_oldest_automatic_recordings_go_first_and_nothing_that_is_needed(lab, private_home):
    _, client = lab.record([SHOP, ONE_RUN])
    model, folder = client.source.file, private_home / "recordings"

    def automatic(days, ending=""):
        path = folder / f"20250101-000000-app.py-{days}-0123abcd{ending}.jsonl"
        path.write_bytes(model.read_bytes() + b" " * 10_000)
        return aged(path, days)

    opened, replayed, queued, parent, ancient = (automatic(days) for days in (99, 98, 97, 96, 95))
    readers = FileSource(opened), Recording(replayed)
    write_settings(Launch.create([], paused=False).folder, Settings(file=str(queued)))
    lab.verify([SHOP, ONE_RUN], parent)
    writer = lab.start([SHOP, "agent_hook.listen()\nfind_order('1')\nprint('ready')\ninput()"])
    writer.printed("ready")
    written = aged(folder / os.path.basename(writer.announcement().recording), 100)

    lab.agdbg("export", ancient, "-o", folder / "kept.jsonl")
    assert "could remove it" in lab.agdbg("export", ancient, "-o", parent, "--force", code=2).stderr
    foreign = [aged(folder / "kept.jsonl", 200), aged(lab.write("x" * CAP, "home/recordings/notes.txt"), 200)]
    (link := folder / "20250101-000000-app.py-1-0123abcd.jsonl").symlink_to(aged(lab.write("mine", "mine.txt"), 200))
    others = [automatic(days) for days in range(20, 10, -1)]

    assert lab.start([SHOP, "find_order('1')"], env=CAPPED).finish() == ""
    assert all(path.exists() for path in (opened, replayed, queued, parent, written, model, link, *foreign))
    there = [path.exists() for path in (ancient, *others)]
    assert there == sorted(there) and not there[1] and there[-1]
    assert used(private_home) - sum(path.stat().st_size for path in foreign) <= CAP

    del readers
    retention.prune(CAP / 2)
    assert not opened.exists() and not replayed.exists() and written.exists()


def test_captured_output_counts_and_stale_launches_go(private_home):
    stale, ended, running = (Launch.create([], paused=False) for _ in range(3))
    for launch in (ended, running):
        launch.output_file.write_bytes(b"x" * CAP)
    lock = write_locked(running.keeper_lock, b"")
    (private_home / "launches" / "mine").mkdir()
    for folder in (stale.folder, running.folder, private_home / "launches" / "mine"):
        aged(folder, 8)
    retention.prune(4 * CAP)
    assert not stale.folder.exists() and ended.output_file.exists()
    retention.prune(CAP)
    assert not ended.output_file.exists() and ended.plan.read()
    assert running.output_file.exists() and (private_home / "launches" / "mine").exists()
    os.close(lock)


def test_a_launch_whose_program_only_prints_keeps_to_the_cap_too(lab, monkeypatch):
    old = aged(lab.write("x" * 100_000, "home/recordings/20250101-000000-a-1-0123abcd.jsonl"), 9)
    monkeypatch.setenv("AGDBG_DISK_CAP", "128K")
    terminal = lab.enter_context(Terminal(lab, "run", lab.write("print('word ' * 200_000)\ninput()")))
    eventually(lambda: terminal.text() and not old.exists())
    (output,) = lab.folder.glob("home/launches/*/output.log")
    eventually(lambda: "the rest is not kept" in output.read_text() and "the disk cap removed" in output.read_text())
    assert len(re.sub("agdbg: the disk cap removed.*\n", "", output.read_text())) < CAP / 4 + 100


def test_the_number_of_files_is_capped_too(lab, monkeypatch):
    paths = [aged(lab.write("x", f"home/recordings/20250101-000000-a-{n}-0123abcd.jsonl"), 9 - n) for n in range(5)]
    monkeypatch.setattr(retention, "MOST_FILES", 2)
    retention.prune(CAP)
    assert recordings() == paths[3:]


def test_a_cap_that_cannot_be_read_removes_nothing(lab, monkeypatch):
    assert retention.disk_cap() == 2 * 2**30
    for text, size in (("500M", 500 * 2**20), ("1.5 GiB", 1.5 * 2**30), ("none", float("inf"))):
        monkeypatch.setenv("AGDBG_DISK_CAP", text)
        assert retention.disk_cap() == size
    program = lab.start([SHOP, "find_order('1')"], env=CAPPED | {"AGDBG_DISK_CAP": "500"})
    program.finish()
    assert len(program.stderr.splitlines()) == 1 and "no recording is removed" in program.stderr


def test_a_process_that_outgrows_the_cap_rolls_and_every_reader_sees_the_gap(lab, private_home):
    program = lab.start(LONG_RUN, 1500, env=CAPPED)
    away = lab.attach(program)
    away.until(lambda: away.history.tool_calls)

    def go_away():
        away.source._pause = 3600
        away.source._connection.transport.abort()

    away._portal.call(go_away)
    away.until(lambda: away.source.condition == "reconnecting")
    program.type()
    program.printed("worked")
    eventually(lambda: used(private_home) <= CAP)
    late = lab.attach(program)
    shutil.copy(late.source.file, lab.folder / "alone.jsonl")
    away._portal.start_task_soon(away.source.follow)
    away.until(lambda: away.source.condition == "live")
    program.type()
    program.finish()
    (path,) = recordings()
    assert used(private_home) <= CAP
    [said] = program.stderr.splitlines()
    assert "the disk cap removed the oldest" in said

    for client in (late, away):
        client.until(lambda client=client: client.source.is_over)
    for client in (late, away, lab.open(path)):
        seen, run = numbers(client), client.history.runs[0]
        assert seen == [*range(seen[0], 1500), 0] and seen[0] > 0
        assert [(each.name, each.entry.status) for each in client.history.runs] == [("long", "ok"), ("short", "ok")]
        assert {gap.entry.run for gap in gaps(client)} == {run, None}
        assert all(is_whole(each.contents()) for each in client.calls("step", "tool"))
        assert client.history.state(run)["n"] == 1499
    assert "tool brief unfinished" in [line.strip() for line in away.outline()]

    assert late.calls("step")[0].args == {"words": ["word"] * 30}

    # Each segment alone holds what was going on when it began.
    alone = lab.open(lab.folder / "alone.jsonl")
    run = alone.history.runs[0]
    assert gaps(alone) and is_whole(alone.history.state(run))
    assert [each.entry.name for each in alone.calls("enter")] == ["b"] and "a" in run.trail.nodes
    assert all(is_whole(alone.history.state(run, each.seq)) for each in run.states)
    assert "work" in alone.history.declared_tools

    assert "gap: events 1 to" in lab.agdbg("log", path).stdout
    assert "gap: events 1 to" in lab.agdbg("check", path, code=2).stderr
    lab.agdbg("export", f"{path}#long", "-o", "long.jsonl")
    for name in (path, "long.jsonl"):
        assert "cannot be replayed: gap: events" in lab.verify("", name, code=2).stderr
    lab.verify(
        [LONG_RUN.partition("with agent_hook")[0], "with agent_hook.run('short'): work(0, 'alone')"], f"{path}#short"
    )


THREADS = """
import threading, agent_hook

@agent_hook.model
def ask(messages):
    return {"role": "assistant", "content": f"{len(messages)} " * 60}

def converse(number):
    messages = [{"role": "user", "content": f"{number} " * 100}]
    with agent_hook.run("chat"):
        for _ in range(60):
            messages.append(ask(messages))

threads = [threading.Thread(target=converse, args=[number]) for number in range(6)]
[each.start() for each in threads], [each.join() for each in threads]
"""


def test_no_segment_needs_another_however_threads_meet_the_roll(lab, private_home):
    keep_all = (
        "import sys, agent_hook.storage.retention as r; r._remove = lambda path: True; sys.setswitchinterval(1e-5)"
    )
    lab.start([keep_all, "import agent_hook; agent_hook.listen()", THREADS], env={"AGDBG_DISK_CAP": "64K"}).finish()
    segments, seen = list((private_home / "recordings").iterdir()), set()
    for number, segment in enumerate(segments):
        alone = lab.open(shutil.copy(segment, lab.folder / f"alone-{number}.jsonl"))
        assert all(is_whole(call.contents()) for call in alone.calls("model"))
        assert all(is_whole(alone.history.state(run)) for run in alone.history.runs)
        seen |= {call.entry.seq for call in alone.calls("model") if call.last}
    assert len(segments) > 3 and len(seen) == 360


def test_segments_that_are_all_there_read_and_replay_as_one_recording(lab):
    source = LONG_RUN.replace("input()", "pass").replace("int(sys.argv[1])", "160")
    program = lab.launch(source, "--pause", "--break", "finding tool-error", env={"AGDBG_DISK_CAP": "256K"})
    live = lab.attach(program)
    live.do("wait", "continue")
    program.finish()
    live.until(lambda: live.source.is_over)
    (path,) = recordings()
    assert list(path.parent.glob("*.jsonl.1")) and "goes on" not in program.stderr
    opened = lab.open(path)
    assert numbers(live) == [*range(160), 0] and not gaps(live) and not gaps(opened)
    assert live.outline() == opened.outline()
    lab.verify(source, path)


def test_a_torn_earlier_segment_costs_only_its_own_end(lab):
    source = LONG_RUN.replace("input()", "pass").replace("int(sys.argv[1])", "160")
    lab.launch(source, env={"AGDBG_DISK_CAP": "256K"}).finish()
    (path,) = recordings()
    (first,) = path.parent.glob("*.jsonl.1")
    first.write_bytes(first.read_bytes()[:-700])
    opened = lab.open(path)
    seen = [call.args.get("n") for call in opened.calls("tool") if call.entry.name == "work"]
    assert seen[:3] == [0, 1, 2] and seen[-2:] == [159, 0] and 150 < len(set(seen) - {None}) < 160
    assert any("line" in each.entry.name for each in opened.calls("fault"))
