"""The main job, in a Windows Python. Wine is not Windows, but it has the same rules for open files."""

import json
import shutil
import socket
import stat

import pytest

from tests.environments import needs
from tests.harness import PATIENCE, eventually
from tests.provider import Provider, calls, says
from tests.windows.wine import ROOT, Console, on_windows

pytestmark = needs("wine", (ROOT / "prefix").exists() and shutil.which("wine"))


def test_a_program_that_listens_is_held_edited_and_read_back(windows):
    program = windows.python("shop.py", "--listen")
    pid = windows.announcement()["pid"]
    assert json.loads(windows.agdbg("ps", "--json"))["pid"] == pid
    kept = [windows.home, *windows.home.rglob("*")]
    assert len(kept) == 5 and not any(each.stat().st_mode & stat.S_IRWXO for each in kept)
    windows.exec("wait", "break tool refund", "continue", "wait", "set args.amount 90", "continue")
    assert "{'refunded': 90}" in program.finish()
    assert not any(windows.home.glob("live/*"))

    (recording,) = windows.home.glob("recordings/*")
    assert b"\r" not in recording.read_bytes()
    assert "→ 返金" in windows.agdbg("log", on_windows(recording) + "#1")
    windows.agdbg("check", "last")
    windows.agdbg("export", "last", "-o", "kept.jsonl")
    windows.agdbg("diff", "kept.jsonl", "last")


def test_attach_shows_the_hold_and_takes_its_keys_from_the_console(windows):
    program = windows.start("run", "--no-ui", "--break", "tool refund", "shop.py")
    windows.announcement()
    console = windows.enter_context(Console(windows, "attach"))
    console.shows("HELD", "refund", "900")
    eventually(lambda: console.type("c") or "{'refunded': 900}" in program.output)  # A key can come too soon.
    program.finish()
    console.shows("ENDED")
    console.type("q")
    assert console.finish() == 0
    assert "To look again: agdbg open" in console.text()


def test_the_hooks_messages_reach_a_console_with_their_letters(windows):
    console = windows.enter_context(Console(windows, "run", "--no-ui", "--break", "tool zürück", "shop.py"))
    assert console.finish() == 0
    assert "zürück" in console.text()


def test_nul_is_no_terminal_and_a_shell_gets_each_word_whole(windows):
    source = """if True:
        import subprocess, sys
        from agdbg.launch.windows import command_line
        nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        print("code", subprocess.call([sys.executable, "-m", "agdbg", "attach"], **nowhere), flush=True)
        words = [sys.executable, "-c", "import sys; print(sys.argv[1:])", "R&D\\\\", "a|b", "c d"]
        subprocess.call(command_line(words), shell=True)
    """
    assert windows.python("-c", source).finish() == "code 2\n" + str(["R&D\\", "a|b", "c d"]) + "\n"


def test_an_exit_code_above_255_is_recorded_whole(windows):
    (windows.folder / "failing.py").write_text("import shop\nshop.main(1)\nraise SystemExit(256)\n")
    windows.agdbg("run", "--no-ui", "failing.py", code=1)  # Wine's stand-in for a code that Linux has no room for.
    assert "exited with code 256" in windows.agdbg("log", "last")


def test_mcp_holds_edits_and_replays_and_ends_what_it_launched(windows):
    client = windows.python("serving_mcp.py")
    for text in ("before tool refund", "{'refunded': 90}", "2 answers, no divergence", "launch-3: held"):
        client.says(text)
    client.finish()
    eventually(lambda: "No agent is listening" in windows.agdbg("ps"))
    assert (windows.folder / "refunds.txt").read_text() == "90\n"


def test_a_killed_program_is_not_listed(windows):
    program = windows.python("shop.py", "--listen")
    windows.announcement()
    program.kill()
    eventually(lambda: "No agent is listening" in windows.agdbg("ps"))
    assert not any(windows.home.glob("live/*"))


def test_run_holds_at_a_line_and_passes_the_report_and_the_exit_code_on(windows):
    line = f"line {on_windows(windows.folder / 'Shop.py').lower()}:15"
    program = windows.start("run", "--no-ui", "--break", line, "--break", "tool *.py", "shop.py", "--fail")
    windows.announcement()
    assert "900" in windows.exec("wait", "print locals.amount")
    assert "on Windows, `restart` and `fork` need" in windows.exec("restart", code=1)
    windows.exec("continue")
    assert "never fired: no known tool matches *.py" in program.finish(3)


def test_run_imports_an_object_from_a_path_with_a_drive(windows):
    program = windows.start("run", "--no-ui", on_windows(windows.folder / "shop.py:main"))
    windows.announcement()
    windows.exec("wait", 'start {"amount": 7}')
    program.says("{'refunded': 7}")


def test_ctrl_c_ends_a_held_program(windows):
    program = windows.start("run", "--no-ui", "--pause", "shop.py")
    windows.announcement()
    windows.exec("wait")
    program.ctrl_c()
    program.says("KeyboardInterrupt")
    assert program.popen.wait(PATIENCE) != 0 and not any(windows.home.glob("live/*"))
    assert not (windows.folder / "refunds.txt").exists()


def test_a_replay_answers_the_calls_and_catches_a_change(windows):
    windows.agdbg("run", "--no-ui", "--", on_windows(ROOT / "python/python.exe"), "shop.py")
    assert "2 answers, no divergence" in windows.agdbg("run", "--replay", "last", "--verify", "shop.py")
    assert "500" in windows.agdbg("run", "--replay", "last", "--verify", "shop.py", "--changed", code=1)
    assert (windows.folder / "refunds.txt").read_text() == "900\n"


def test_an_unmarked_loop_is_recorded_and_kept_as_a_test(windows):
    with Provider([calls(("refund", {"amount": 900})), says("Done.")]) as provider:
        windows.env |= provider.env
        windows.agdbg("run", "--no-ui", "http_loop.py")
    windows.agdbg("export", "last", "--pytest")
    assert "COMMAND = [sys.executable, " in (windows.folder / "test_http_loop.py").read_text()
    verdict = windows.python("-c", "from test_http_loop import *; test_http_loop()").finish()
    assert "3 answers, no divergence" in verdict
    assert (windows.folder / "refunds.txt").read_text() == "900\n"


def test_the_seal_sees_the_event_loops_connections_too(windows):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        windows.agdbg("run", "--no-ui", "connecting.py", "shell", port)
        replay = ("run", "--replay", "last", "--verify", "connecting.py")
        assert "the command echo" in windows.agdbg(*replay, "shell", port)
        for how in ("loop", "socket"):
            assert f"127.0.0.1:{port}" in windows.agdbg(*replay, how, port, code=1)
        for how in ("pipe", "handle"):
            assert rf"--allow \\.\pipe\shop-{port}" in windows.agdbg(*replay, how, port, code=1)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_event_loop_cannot_use_what_a_live_tool_left_open(windows):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        windows.agdbg("run", "--no-ui", "keeping.py", port)
        replay = ("run", "--replay", "last", "--verify", "--live", "connect", "keeping.py", port)
        assert "cannot watch" not in windows.agdbg(*replay)
        assert f"--allow 127.0.0.1:{port}" in windows.agdbg(*replay, "send", code=1)
        assert f"127.0.0.1:{port}, which a replay cannot watch" in windows.agdbg(*replay, "unseen")


def test_the_verdict_names_a_file_that_the_program_writes(windows):
    source = "import agent_hook\nagent_hook.tool(len)([])\nopen('report.txt', 'w').close()\n"
    (windows.folder / "writing.py").write_text(source)
    windows.agdbg("run", "--no-ui", "writing.py")
    assert "opened to write: report.txt" in windows.agdbg("run", "--replay", "last", "--verify", "writing.py")


def test_workers_share_a_replay(windows):
    windows.agdbg("run", "--no-ui", "workers.py")
    for mark in windows.folder.glob("ran-*"):
        mark.unlink()
    assert "6 answers, no divergence" in windows.agdbg("run", "--replay", "last", "--verify", "workers.py")
    assert not any(windows.folder.glob("ran-*"))


@pytest.mark.parametrize("options", [[], ["--read"]])
def test_the_disk_cap_rolls_and_removes_segments_unless_another_program_reads_them(windows, options):
    said = windows.python("long_run.py", *options, env={"AGDBG_DISK_CAP": "64K"}).finish()
    assert [line.startswith("agdbg: the disk cap removed") for line in said.splitlines()] == ([] if options else [True])
    sizes = [each.stat().st_size for each in windows.home.glob("recordings/*")]
    assert (sum(sizes) > 2**17) == bool(options)
    assert "299" in windows.agdbg("log", "last")


def test_the_screen_holds_restarts_and_interrupts_a_program_and_passes_its_input_on(windows):
    output = windows.python("on_screen.py").finish()
    for text in ("{'refunded': 100}\n", "restarted", "{'refunded': 200}\n", "interrupted"):
        assert text in output


def test_listen_ends_at_ctrl_c(windows):
    listener = windows.start("listen")
    listener.says("watch it with")
    listener.ctrl_c()
    assert "the recording is" in listener.finish()


def test_what_is_left_out_is_refused_in_one_line(windows):
    (windows.folder / "node.cmd").touch()
    for args in (["attach", "--via", "ssh host"], ["run", "--no-ui", "--", "node", "agent.js"]):
        (line,) = windows.agdbg(*args, code=2).splitlines()
        assert "on Windows" in line
