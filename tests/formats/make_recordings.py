"""Records the programs in `adapters_1/` with a released agdbg. A committed recording and its program never change.

    python -m tests.formats.make_recordings PYTHON NAME...

PYTHON belongs to an environment that has the released agdbg and the frameworks of those programs. Beside each
recording goes what the program printed, without the `RAN` lines that its tools and fake models print.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.agent_actions.workflows import copy_project
from tests.conftest import TELEMETRY_OFF
from tests.provider import Provider, calls, fails, says

FOLDER = Path(__file__).parent / "adapters_1"
APPROVED = ("decorators", "langgraph", "pydantic_ai", "openai_agents", "transitions", "statemachine")
REPLIES = [
    *(calls(("refund", {"amount": 5})), says("Refunded five.")),
    *(calls(("refund", {"amount": 6})), says("Refunded six.")),
    *(calls(("refund", {"amount": 900})), fails(400)),
    *(calls(("close", {"account": "a1"})), says("Closed.")),
]


def neutral(text, folder, python):
    """The recording as it would be had the program run in /app."""
    code = "import agent_hook, sys; print(agent_hook.__path__[0], sys.prefix, sys.base_prefix, sep='\\n')"
    hook, prefix, base = subprocess.check_output([python, "-c", code], cwd=folder, text=True).splitlines()
    text = re.sub(r"(/[\w.-]+)+/site-packages/", "/app/.venv/site-packages/", text)
    places = {folder: "/app", hook: "/app/.venv/site-packages/agent_hook", prefix: "/app/.venv", base: "/usr"}
    for place, replacement in places.items():
        text = text.replace(str(place), replacement)
    return re.sub(r"127\.0\.0\.1:\d+", "models.example", text)


def record(python, name, folder):
    if name == "agent_actions":
        copy_project(folder)
        command = [Path(python).with_name("agac"), "run", "-a", "triage"]
    else:
        command = [python, Path(shutil.copy(FOLDER / f"{name}_agent.py", folder)).name]
    agdbg = [python, "-m", "agdbg"]
    options = ["--break", "interrupt"] if name in APPROVED else []
    with Provider(REPLIES) as provider:
        env = {
            "PATH": os.defpath,
            "HOME": str(folder),
            "AGDBG_HOME": str(folder / "home"),
            **provider.env,
        } | TELEMETRY_OFF
        run = [*agdbg, "run", "--no-ui", *options, "--", *command]
        with subprocess.Popen(run, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as program:
            try:
                if name in APPROVED:
                    answer = [*agdbg, "exec", "--yes", "--timeout", "120", "-c", "wait", "-c", "send approve"]
                    subprocess.run(answer, cwd=folder, env=env, check=True)
                printed = program.communicate(timeout=300)[0]
            finally:
                program.kill()
    assert program.returncode == 0, printed
    [recording] = (folder / "home" / "recordings").glob("*.jsonl")
    text = neutral(recording.read_text(), folder, python)
    assert json.loads(text.partition("\n")[0])["version"] == 1
    (FOLDER / f"{name}.jsonl").write_text(text)
    if name != "agent_actions":
        (FOLDER / f"{name}.txt").write_text(re.sub(r"(?m)^RAN .*\n", "", printed))


if __name__ == "__main__":
    for name in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as folder:
            record(sys.argv[1], name, Path(folder).resolve())
