"""Runs the workflow in `workflow/` as the `agac` command does."""

import os
import sys
from pathlib import Path

from agent_actions.cli.main import main_entrypoint

os.chdir("workflow")
for empty in ("schema", "prompt_store"):
    Path(empty).mkdir(exist_ok=True)
mode = "sequential" if sys.argv[1] == "sync" else "parallel"
sys.exit(main_entrypoint(["run", "-a", "support", "--execution-mode", mode]))
