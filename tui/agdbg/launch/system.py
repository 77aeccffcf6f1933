"""This system's way to start a program and reach its keeper. The two modules have the same names."""

import sys

if sys.platform == "win32":
    from agdbg.launch import windows as system
else:
    from agdbg.launch import posix as system

__all__ = ["system"]
