"""Failures that end a command with a message. Refusals are `agent_hook.errors.Refused`."""


class BadInput(Exception):
    """Wrong usage or unreadable input: exit code 2."""
