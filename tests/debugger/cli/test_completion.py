"""Tab is pressed in real shells."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests import terminal as terminals
from tests.environments import needs
from tests.programs import ONE_RUN, SHOP

SHELLS = {
    "bash": (["--norc", "--noprofile"], 'eval "$(agdbg completion bash)"'),
    "zsh": (["-f"], 'autoload compinit; compinit -u -D; eval "$(agdbg completion zsh)"'),
    "fish": (["--no-config", "-C", "set fish_autosuggestion_enabled 0"], "agdbg completion fish | source"),
}
OTHER_SHELLS = [pytest.param(name, marks=needs("shells", shutil.which(name))) for name in ("zsh", "fish")]


@pytest.mark.parametrize("shell", ["bash", *OTHER_SHELLS])
def test_tab_completes(lab, shell):
    lab.record([SHOP, "agent_hook.listen('nightly')", ONE_RUN])
    live = lab.start("import agent_hook\nagent_hook.listen('worker')\ninput()", name="script.py").announcement()
    lab.start("import agent_hook\nagent_hook.listen('work;reboot')\ninput()", name="odd.py").announcement()
    lab.write("", "traces/kept.jsonl")
    lab.write("", "nightfall.jsonl")
    options, setup = SHELLS[shell]
    # Opening the terminal by its name makes it the controlling one, which fish insists on.
    command = ["sh", "-c", 'exec "$0" "$@" <>"$(tty)"', shell]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {"PATH": path, "HOME": str(lab.folder), "INPUTRC": os.devnull}
    terminal = lab.enter_context(terminals.Terminal(lab, *options, env=env, command=command))
    terminal.type(f"{setup}; echo set''up\r")
    terminal.shows("setup")
    cases = {
        "att": "attach",
        "check --sk": "check --skip",
        "check --skip osc": "check --skip oscillation",
        "attach wor": "attach worker",
        "log traces/k": "log traces/kept.jsonl",
        "run --replay nightl": "run --replay nightly",
        "run --pause scr": "run --pause script.py",
    }
    if shell == "bash":
        cases |= {"export la": "export last", "run --no": "run --no-ui", "exec -c conti": "exec -c continue"}
    for typed, completed in cases.items():
        terminal.type(f"\x15agdbg {typed}\t")
        terminal.shows(f"agdbg {completed}")
    if shell == "bash":
        terminal.type("\x15agdbg log \t\t")
        terminal.shows(str(live.pid), "nightly", "nightfall.jsonl", "traces/")
