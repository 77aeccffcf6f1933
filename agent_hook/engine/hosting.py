"""The session of this process, for code that the program calls and that must not start one."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent_hook.engine.calls import Host

started: "Host | None" = None
