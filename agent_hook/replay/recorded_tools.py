"""Which of a recording's tools can be answered, and which were only read from a model's messages."""

from agent_hook.engine.calls import Call
from agent_hook.engine.specs import Tool
from agent_hook.replay.recording import Recording


class RecordedTools:
    def __init__(self, recording: Recording) -> None:
        self._has_only_marked_tools = recording.version == 1
        self._observed: set[str] = set()
        self._answerable: set[str] = set()
        self._bodies: set[str] = set()
        """Decorated functions that carried out an observed call."""
        for each in recording.top.descendants():
            if each.kind == "tool" and each.start is not None:
                names = self._observed if each.is_observed else self._bodies if each.start.is_tool else self._answerable
                names.add(each.name)

    def is_only_observed(self, name: str) -> bool:
        if name in self._answerable or name in self._bodies:
            return False
        return name in self._observed or self._has_only_marked_tools

    def is_no_longer_bound(self, call: Call) -> bool:
        """Whether its function was found when the recording was made, and is not now."""
        is_out_of_reach = isinstance(call.spec, Tool) and call.spec.is_observed and not call.spec.is_rejected
        return is_out_of_reach and call.name in self._answerable and call.name not in self._observed
