"""What the debugger and the hook agree on for `agdbg run FILE.py:OBJECT`."""

STARTER = "agent_hook.starter"
"""The module that is run in place of a script."""
CHECKPOINTS_VARIABLE = "AGDBG_CHECKPOINTS"
"""Carries `--checkpoints`, whose password must not be in the recorded command line."""
START_NOTE = "start"
"""The key of the `found` event that has a start's `input`, `context` and `thread`, and whether that `is_new`."""
STORAGE_NOTE = "saved thread"
"""The key of the `found` event that says that a thread from before this process was loaded, and whether it `runs`."""


def imported_by(argv: list[str]) -> str | None:
    """The `FILE.py:OBJECT` of a process with this command line, if it has one."""
    return argv[3] if argv[1:3] == ["-m", STARTER] and argv[3:] else None
