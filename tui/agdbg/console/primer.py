"""What a coding agent is told of the console, made from the registry."""

from agdbg.console.registry import COMMANDS, GROUPS
from agdbg.model.payloads import ENTRY_NAMES

_NEED_A_PERSON = ("edit", "copy")
_EXPLAINED = ("break", "into", "list", "print", "lineage", "reload")


def primer() -> str:
    """It is short, because some MCP clients cut a description at 2,048 characters."""
    offered = [each for each in COMMANDS.values() if each.name not in _NEED_A_PERSON]
    groups = [f"- {group}: {'; '.join(each.usage for each in offered if each.group == group)}" for group in GROUPS]
    explained = [f"- {name}: {COMMANDS[name].summary}" for name in _EXPLAINED]
    names = ", ".join(sorted(ENTRY_NAMES))
    expressions = f"EXPR is Python syntax over JSON, without methods or comprehensions. Its names: {names}."
    return "\n".join([*groups, "", "`help COMMAND` explains any of them.", *explained, "", expressions])
