import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import agent_hook
from agdbg.cli.main import cli
from agdbg.console.registry import COMMANDS
from agdbg.ui.keys import KEYS
from agent_hook.adapters import ADAPTERS
from agent_hook.control.expressions import FUNCTION_NAMES, NAMES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def page(name):
    return (ROOT / name).read_text().replace("\\|", "|")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


@pytest.mark.parametrize(("name", "printed"), [("README.md", "'refunded': 900.0"), ("docs/hook.md", "APPROVE None")])
def test_the_example_runs_and_can_be_approved(lab, name, printed):
    program = lab.start(blocks(name, "python")[0])
    lab.attach(program).do("wait", "send APPROVE")
    assert printed in program.finish()


def test_the_scripted_test_example_passes(lab):
    lab.write(blocks("docs/replay.md", "python")[-1], "test_example.py")
    assert "1 passed" in lab.spawn([sys.executable, "-m", "pytest", "-q", "test_example.py"]).finish()


def test_the_example_recording_opens(lab):
    client = lab.open(lab.write(blocks("docs/protocol.md", "json")[0], "example.jsonl"))
    assert client.outline() == ["run support ok", "  tool refund ok"]
    assert client.data("print state") == {"attempts": 1}


def test_the_reference_names_everything():
    console = page("docs/console.md")
    assert [each.usage for each in COMMANDS.values() if f"| `{each.usage}` |" not in console] == []
    assert [name for name in (*NAMES, *FUNCTION_NAMES) if not re.search(rf"`{name}[`(]", console)] == []
    assert [
        word for key in KEYS for word in (key.name, *key.presses) if f"`{word}`" not in page("docs/screen.md")
    ] == []
    assert [name for name in agent_hook.__all__ if name.lower() not in page("docs/hook.md").lower()] == []
    for name, command in ((name, command) for name, command in cli.commands.items() if not command.hidden):
        rows = "".join(
            line for line in page("docs/command-line.md").splitlines() if line.startswith(f"| `agdbg {name} ")
        )
        assert rows and all(
            option.opts[-1] in rows
            for option in command.params
            if option.opts[-1].startswith("-") and option.name != "commands"
        ), name


def test_ci_runs_the_readmes_test_command():
    (command,) = [block for block in blocks("README.md", "sh") if "pytest" in block]
    assert command in page(".ci/run")


def test_links_lead_somewhere():
    links = [(path, link) for path in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", path.read_text())]
    assert links and [(path.name, link) for path, link in links if not (path.parent / link).exists()] == []


@pytest.mark.parametrize(("trigger", "adapter"), ADAPTERS.items())
def test_the_frameworks_table_says_what_each_adapter_declares(trigger, adapter, tmp_path):
    package = trigger.partition(".")[0]
    python, pins = Path(sys.executable), ".ci/constraints.txt"
    if (ROOT / (own_pins := f".ci/envs/{package.replace('_', '-')}.txt")).exists():
        python, pins = ROOT / ".envs" / Path(own_pins).stem / "bin" / "python", own_pins
        if not python.exists():
            pytest.skip(f"run {Path(own_pins).with_suffix('.sh')} first")
    elif importlib.util.find_spec(package) is None:
        pytest.skip(f"{trigger} is not installed")
    offline = os.environ | {"HOME": str(tmp_path), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    code = f"from agent_hook.adapters.{adapter} import ABILITIES as a\n"
    code += "print(a.name, a.diagram, a.hold, a.edit, a.resume, sep='|')"
    name, *cells = subprocess.check_output([python, "-c", code], text=True, env=offline).strip().split("|")
    (row,) = [line for line in page("docs/frameworks.md").splitlines() if line.startswith(f"| [{name}]")]
    *said, versions = row.strip("| ").split(" | ")[1:]
    assert said == cells
    assert all(tested.replace(" ", "==") in page(pins).split() for tested in versions.split(", "))
