"""What a user installs: the archives, and the main job in clean environments. Run by `pytest .ci/test_package.py`."""

import json
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.harness import AGDBG
from tests.terminal import Terminal

pytest_plugins = ["tests.conftest"]
pytestmark = pytest.mark.timeout(900)

ROOT = Path(__file__).parents[1]
PINS = ROOT / ".ci" / "constraints.txt"
AGENT = """
import sys
import agent_hook

@agent_hook.model
def plan(messages):
    return {"role": "assistant", "content": "refund it"}

@agent_hook.tool
def refund(order: str, amount: float) -> dict:
    with open("ledger.txt", "a") as ledger:
        print(order, amount, file=ledger)
    return {"paid": amount}

with agent_hook.run("support"):
    plan([{"role": "user", "content": "order 8812 is broken"}])
    print(refund("8812", 900.0))
print(agent_hook.__file__, file=sys.stderr)
"""


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """uv builds the wheel from the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "uv", "build", "-q", "-b", PINS, "-o", folder, ROOT], check=True)
    return folder


def test_the_archives_hold_the_tracked_files_and_no_others(dist):
    tracked = set(subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines())
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist, zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        sources = {name.partition("/")[2] for name in sdist.getnames()} - {"PKG-INFO"}
        installed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert sources <= tracked
    assert installed == {name.removeprefix("tui/") for name in tracked if name.startswith(("tui/", "agent_hook/"))}
    assert installed >= {
        "agdbg/demo/langgraph_agent.py",
        "agdbg/demo/support_agent.py",
        "agdbg/launch/bootstrap/sitecustomize.py",
        "agdbg/py.typed",
        "agdbg/ui/app.tcss",
        "agdbg/xstate/preload.cjs",
        "agent_hook/py.typed",
    }


@pytest.fixture(params=["wheel", "git"])
def environment(request, dist, tmp_path, monkeypatch):
    """A clean one, whose `agdbg` the harness then runs."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    folder, original = tmp_path / "clean", AGDBG.copy()
    source = next(dist.glob("*.whl")) if request.param == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin" / "pip", "install", "-q", "-c", PINS, source], check=True, cwd=tmp_path)
    AGDBG[:] = [str(folder / "bin" / "agdbg")]
    yield folder
    AGDBG[:] = original


def test_the_main_job(environment, lab):
    ledger = lab.folder / "ledger.txt"
    program = lab.launch(AGENT, "--break", "tool refund if args.amount > 500")
    assert "before tool refund" in lab.agdbg("exec", "-c", "wait", "--timeout", 60).stdout
    assert not ledger.exists()
    lab.agdbg("exec", "-c", "set args.amount 90", "-c", "continue")
    assert program.finish() == "{'paid': 90.0}\n"
    assert ledger.read_text() == "8812 90.0\n"
    assert str(environment) in program.stderr

    checked = json.loads(lab.agdbg("check", "last", "--json").stdout)
    assert (checked["tool_calls"], checked["model_calls"], checked["findings"]) == (1, 1, [])

    assert lab.verify(AGENT, "last").stdout == "{'paid': 90.0}\n"
    assert "args.order" in lab.verify(AGENT.replace('"8812"', '"8813"'), "last", code=1).stderr
    assert ledger.read_text() == "8812 90.0\n"

    # Only an installed package's files are listed where pytest looks for plugins that were imported too early.
    subprocess.run([environment / "bin" / "pip", "install", "-q", "-c", PINS, "pytest"], check=True)
    lab.write("[pytest]\nfilterwarnings = error\n", "strict/pytest.ini")
    test = lab.write("def test_nothing():\n    pass\n", "strict/test_nothing.py")
    assert "1 passed" in lab.agdbg("run", "--no-ui", "-m", "pytest", "-q", test).stdout

    demo = lab.enter_context(Terminal(lab, "demo", env={"AGDBG_DEMO_PACE": "0"}))
    demo.shows("waiting for APPROVE | REJECT")
    demo.type(":send APPROVE\r")
    demo.shows("waiting for NEXT_TICKET")
    demo.escape()
    demo.type("q")
    assert demo.finish() == 0
