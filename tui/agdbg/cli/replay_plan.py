"""What `agdbg run --replay` does before it starts the program."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from agdbg.cli.names import file_named
from agdbg.cli.output import print_error
from agdbg.errors import BadInput
from agent_hook.errors import Refused
from agent_hook.replay import preflight
from agent_hook.replay.recording import Recording
from agent_hook.storage.replay_settings import Settings, split_run


def plan_replay(name: str, how: dict[str, Any], confirm: Callable[[], object]) -> tuple[Settings, Recording]:
    """Checks the options against the recording, and says what will really run before anything does."""
    if how["live_from"] is not None and (how["verify"] or how["live_model"]):
        raise click.UsageError("--live-from goes with neither --verify nor --live-model")
    file, run = split_run(file_named(name))
    settings = Settings(file=os.path.abspath(file), run=run, **how)
    try:
        recording = Recording(Path(file), run)
        if settings.live_from is not None:
            settings.live_from = preflight.fork_point(recording, settings.live_from)
        preflight.check(settings, recording)
        effects = list(preflight.what_really_runs(settings, recording))
    except Refused as refusal:
        raise BadInput(str(refusal)) from None
    for effect in effects:
        print_error(effect)
    if settings.live_from is not None and effects[-1].startswith("These"):
        confirm()
    return settings, recording
