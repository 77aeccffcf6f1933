"""What an adapter can do, and what it says when a framework's internals have moved."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agent_hook import switch
from agent_hook.protocol.events import Fault
from agent_hook.shield import say


@dataclass
class Abilities:
    """One for each adapter. A refusal on one of its calls, and the manual's table, both come from here."""

    name: str
    diagram: str
    hold: str
    edit: str
    resume: str
    lost: dict[str, str] = field(default_factory=dict)
    """Console words that a missing seam took away, each with the reason."""
    _said: set[str] = field(default_factory=set)

    def require(self, owner: Any, *attributes: str, without: str, loses: tuple[str, ...] = ()) -> bool:
        """Checks an internal seam. `without` ends the sentence "agdbg can no longer …"."""
        missing = [name for name in attributes if not hasattr(owner, name)]
        if missing:
            self.lose(f"{getattr(owner, '__name__', 'its ' + type(owner).__name__)}.{missing[0]}", without, loses)
        return not missing

    def lose(self, seam: str, without: str, loses: tuple[str, ...] = ()) -> None:
        reason = f"this version of {self.name} has no {seam}, so agdbg can no longer {without}"
        self.lost |= dict.fromkeys(loses, reason)
        if reason not in self._said:
            self._said.add(reason)
            say(f"{reason}.")
            if session := switch.started_session():
                session.journal.write(Fault(message=reason))


def patch(owner: Any, name: str) -> Callable[[Callable[[Any], Any]], None]:
    """Replaces `owner.name` with what the decorated function makes of the original."""

    def replace(make: Callable[[Any], Any]) -> None:
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(make(original)))

    return replace
