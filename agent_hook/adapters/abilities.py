"""What an adapter can do, and what it says when a framework's internals have moved."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agent_hook import adapters
from agent_hook.shield import record, say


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

    def require(
        self, owner: Any, *attributes: str, without: str, loses: tuple[str, ...] = (), still_holds: bool = False
    ) -> bool:
        """Checks an internal seam. `without` ends the sentence "agdbg can no longer …".

        Unless every call `still_holds` without the seam, its loss is a blind spot, which no armed program may pass.
        """
        missing = [name for name in attributes if not hasattr(owner, name)]
        if missing:
            seam = f"{getattr(owner, '__name__', 'its ' + type(owner).__name__)}.{missing[0]}"
            self.lose(seam, without, loses, still_holds=still_holds)
        return not missing

    def lose(self, seam: str, without: str, loses: tuple[str, ...] = (), *, still_holds: bool = False) -> None:
        reason = f"this version of {self.name} has no {seam}, so agdbg can no longer {without}"
        self.lost |= dict.fromkeys(loses, reason)
        if reason in self._said:
            return
        self._said.add(reason)
        if adapters.is_installing() and not still_holds:
            adapters.note_blind_spot(reason)
        else:
            record(reason)
            say(f"{reason}.")


def patch(owner: Any, name: str) -> Callable[[Callable[[Any], Any]], None]:
    """Replaces `owner.name` with what the decorated function makes of the original."""

    def replace(make: Callable[[Any], Any]) -> None:
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(make(original)))

    return replace
