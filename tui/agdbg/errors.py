"""Failures that end a command with a message. Refusals are `agent_hook.errors.Refused`."""

from agent_hook.storage.home import home

HOW_TO_START = "Start one with `agdbg run app.py`, or call agent_hook.listen() in it."


class BadInput(Exception):
    """Wrong usage or unreadable input: exit code 2."""


def unwritable_home(error: OSError) -> BadInput:
    return BadInput(f"cannot write to {error.filename or home()}: {error.strerror}. Set AGDBG_HOME to another folder.")
