"""Which recorded call each of the program's calls stands for."""

import threading
import weakref
from contextlib import AbstractContextManager

from agent_hook.engine.calls import ActiveRun, Call
from agent_hook.protocol.nesting import past_functions
from agent_hook.replay.matching import Matcher, Wanted
from agent_hook.replay.recorded import Recorded


class Counterparts:
    def __init__(self, top: Recorded, matcher: Matcher) -> None:
        self.met: weakref.WeakKeyDictionary[Call, Recorded] = weakref.WeakKeyDictionary()
        self.lock: AbstractContextManager[object] = threading.RLock()
        """Held from looking for a counterpart until it is marked as met."""
        self._top = top
        self._matcher = matcher

    def find(self, call: Call | None, first: Wanted | None = None) -> Recorded | None:
        """A run has no stop point at its start, so it is matched when something first happens in it."""
        call = past_functions(call)
        if call is None:
            return self._top
        with self.lock:
            if call not in self.met and isinstance(call, ActiveRun):
                parent = self.find(call.parent)
                runs = [each for each in self._matcher.unmet(parent) if each.kind == "run"] if parent else []
                named = [each for each in runs if _is_same_run(each, call)]
                found = self._matcher.nearest_run(named, call, first)
                if found is None and call.parent is None and len(self._top.children) == 1 and not call.frame.is_machine:
                    found = next(iter(runs), None)  # One run out of a server, replayed around a direct call.
                if found is not None:
                    found.is_met, self.met[call] = True, found
            return self.met.get(call)


def _is_same_run(recorded: Recorded, run: ActiveRun) -> bool:
    return recorded.is_implicit == run.is_implicit and (run.is_implicit or recorded.name == run.name)
