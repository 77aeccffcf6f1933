"""The console's commands. Importing a module here registers its words."""

from agdbg.console import answer, breaks, change, findings, look, move, program, search

__all__ = ["answer", "breaks", "change", "findings", "look", "move", "program", "search"]
