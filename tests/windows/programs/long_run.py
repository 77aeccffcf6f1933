"""Writes several times the least disk cap. With `--read`, another reader has the recording open meanwhile."""

import os
import sys
from pathlib import Path

import agent_hook


@agent_hook.tool
def fetch(number):
    return " ".join(f"line {number} {each}" for each in range(100))


agent_hook.listen()
(recording,) = Path(os.environ["AGDBG_HOME"], "recordings").glob("*.jsonl")
with agent_hook.run("long"), open(recording if "--read" in sys.argv else os.devnull):
    for number in range(300):
        fetch(number)
