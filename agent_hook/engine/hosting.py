"""The session of this process, for code that the program calls and that must not start one."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent_hook.engine.calls import Host

started: "Host | None" = None
first_start: tuple[dict[str, str], str] | None = None
"""The environment and the folder in which `agdbg run` started this process, if it is the first of its launch."""
