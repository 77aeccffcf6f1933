import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agent_hook.storage.discovery import live_processes
from tests.harness import AGDBG, PATIENCE, eventually
from tests.programs import ONE_RUN, SHOP

SELF_PORTRAIT = """
import json, os, signal, sys
print(json.dumps([sys.argv, __name__, os.getcwd(), sys.path, sys.stdin.read(), str(signal.getsignal(signal.SIGTERM))]))
sys.exit(7)
"""

SERVER = """
import agent_hook
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

@agent_hook.tool
async def refund(amount: int):
    return amount * FACTOR

async def endpoint(request):
    async with agent_hook.run("request"):
        return JSONResponse(await refund(int(request.path_params["amount"])))

app = Starlette(routes=[Route("/{amount}", endpoint)])
FACTOR = 1
"""


@pytest.mark.parametrize(
    "form", [["app.py"], ["-m", "app"], ["--", sys.executable, "app.py"]], ids=["script", "module", "command"]
)
def test_the_program_sees_what_it_would_without_agdbg(lab, form):
    lab.write(SELF_PORTRAIT, "app.py")
    arguments = ["--pause", "--", "-m", "two words"]
    bare = form[1:] if form[0] == "--" else [sys.executable, *form]
    expected = subprocess.run([*bare, *arguments], cwd=lab.folder, capture_output=True, text=True, input="")
    done = lab.agdbg("run", "--no-ui", *form, *arguments, code=7)
    assert done.stdout == expected.stdout
    said = [line.partition(".")[0] for line in done.stderr.splitlines()]
    assert said == ["agdbg: no model call, tool call or step was seen"]


def test_a_signal_reaches_the_program_and_its_exit_shows_it(lab):
    program = lab.launch("print('up')\ninput()")
    program.printed("up")
    program.process.send_signal(signal.SIGTERM)
    program.finish(code=-signal.SIGTERM)


def test_an_existing_sitecustomize_still_runs(lab):
    site = lab.write("import builtins\nbuiltins.MARK = 'theirs'\nVALUE = 1", "site/sitecustomize.py").parent
    program = lab.launch("import sitecustomize\nprint(MARK, sitecustomize.VALUE)", env={"PYTHONPATH": str(site)})
    assert program.finish() == "theirs 1\n"


def bare_environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder / "bin" / "python"


def with_agdbg(python):
    (site,) = python.parent.parent.glob("lib/*/site-packages")
    (site / "outer.pth").write_text("\n".join(path for path in sys.path if os.path.isdir(path)))


def test_a_script_runs_in_the_active_or_the_projects_environment(lab):
    project, active = bare_environment(lab.folder / ".venv"), bare_environment(lab.folder / "other")
    script = lab.write("import sys\nprint(sys.executable)", "src/app.py")
    lacking = lab.agdbg("run", "--no-ui", script, code=2)
    assert f"{project} -m pip install " in lacking.stderr and lacking.stdout == ""
    with_agdbg(project), with_agdbg(active)
    assert lab.agdbg("run", "--no-ui", script).stdout == f"{project}\n"
    assert lab.agdbg("run", "--no-ui", script, env={"VIRTUAL_ENV": str(lab.folder / "other")}).stdout == f"{active}\n"


def test_uv_run_works(lab):
    with_agdbg(bare_environment(lab.folder / ".venv"))
    uv = Path(sys.executable).with_name("uv")
    command = [
        *AGDBG,
        "run",
        "--no-ui",
        "--break",
        "tool refund",
        "--",
        uv,
        "run",
        "--offline",
        lab.write([SHOP, ONE_RUN]),
    ]
    program = lab.spawn(command, {"UV_CACHE_DIR": str(lab.folder / "cache")})
    lab.agdbg("exec", "-c", "wait", "-c", "set args.amount 1", "-c", "continue", "--timeout", PATIENCE)
    assert "refunded 8812 1.0" in program.finish()


def test_children_appear_only_once_they_run_an_agent_and_have_the_current_breakpoints(lab):
    lab.write([SHOP, "print('child up')\ninput()", ONE_RUN], "child.py")
    program = lab.launch("import subprocess, sys\nsubprocess.run([sys.executable, 'child.py'])")
    program.printed("child up")
    assert [process.pid for process in live_processes()] == [program.pid]
    client = lab.attach(program)
    client.do("break tool refund")
    program.type()
    assert client.at() == "before tool refund"
    assert client.debugger.source.name == "child.py"
    client.do("delete 1", "continue")
    assert "refunded" in program.finish()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--break", "tool x if 1 +", "agent.py"], "column"),
        (["missing.py"], "there is no script missing.py"),
        (["--", "no-such-command"], "there is no command"),
        (["--", sys.executable, "-I", "agent.py"], "keeps the hook from loading"),
        ([], "name a script"),
    ],
)
def test_a_launch_that_cannot_work_is_refused_before_the_program_runs(lab, arguments, cause):
    lab.write("print('ran')")
    done = lab.agdbg("run", "--no-ui", *arguments, code=2)
    assert cause in done.stderr and done.stdout == ""


def test_a_breakpoint_is_never_dropped_because_the_server_cannot_start(lab, private_home):
    private_home.mkdir()
    (private_home / "live").write_text("in the way")
    script = lab.write("print('ran')")
    assert lab.agdbg("run", "--no-ui", "--pause", script, code=2).stdout == ""
    assert lab.agdbg("run", "--no-ui", script).stdout == "ran\n"


def test_a_break_option_that_quotes_a_credential_leaves_it_nowhere(lab, private_home):
    script = lab.write("print('ran')")
    done = lab.agdbg("run", "--no-ui", "--break", 'tool login if args.password == "hunter22"', script, code=2)
    assert "cannot test for one" in done.stderr and done.stdout == ""
    assert "hunter22" not in done.stderr + "".join(each.read_text() for each in private_home.rglob("*.*"))


def get(port, amount):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/{amount}", timeout=PATIENCE) as response:
        return json.load(response)


def serve(lab, *options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    lab.write(SERVER, "app.py")
    arguments = ["--break", "tool refund if args.amount > 500", "-m", "uvicorn", "app:app", "--port", port, *options]
    program = lab.spawn([*AGDBG, "run", "--no-ui", *arguments])
    program.printed("Application startup complete")
    program.printed("Uvicorn running")
    return program, port


def test_one_request_is_held_while_the_server_goes_on_serving(lab):
    program, port = serve(lab)
    client = lab.attach(program)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(get, port, 900)
        assert client.at() == "before tool refund"
        assert [get(port, amount) for amount in (1, 2)] == [1, 2]
        assert not held.done()
        client.do("set args.amount 90", "continue")
        assert held.result() == 90


def test_under_a_reloader_the_client_follows_the_new_worker_and_keeps_the_old_runs(lab):
    program, port = serve(lab, "--reload", "--reload-delay", "0.05")
    client = lab.attach(program, as_screen=True)
    assert get(port, 1) == 1
    client.until(lambda: client.history.runs)
    first = client.debugger.source
    client.do("break tool refund if args.amount == 2")

    def reloaded():
        if "Reloading" not in program.stderr:  # The watcher takes its first look at a moment of its own.
            lab.write(SERVER.replace("FACTOR = 1", "FACTOR = 10"), "app.py")
        return program.stderr.count("Application startup complete") > 1

    eventually(reloaded)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(get, port, 2)
        assert client.at() == "before tool refund"
        assert client.debugger.source is not first
        client.do("continue")
        assert held.result() == 20
    assert len({run["pid"] for run in client.data("runs")}) >= 2
