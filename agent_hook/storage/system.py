"""This system's way with private, locked and shared files. The two modules have the same functions."""

import sys

if sys.platform == "win32":
    from agent_hook.storage import windows as system
else:
    from agent_hook.storage import posix as system

__all__ = ["system"]
