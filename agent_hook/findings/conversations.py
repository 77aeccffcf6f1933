"""Tells which earlier prompt each one goes on from, so that the detectors after it look only at what is new."""

import re

from agent_hook.findings.observed import CallView, Detector, Earlier, RunView
from agent_hook.protocol.conversation import Message, read_message
from agent_hook.protocol.values import Json

MESSAGES_SEARCHED = 32
_CONVERSATIONS_KEPT = 8
_HANDS_OFF = re.compile(r"(?i)transfer_?to|hand_?off")


def says_the_same(left: Json, right: Json) -> bool:
    """Apart from bookkeeping such as ids and cache markers."""
    if left is right or left == right:
        return True
    texts = [each.get("content") for each in (left, right) if type(each) is dict]
    if len(texts) == 2 and all(texts) and type(texts[0]) is type(texts[1]) is str and texts[0] != texts[1]:
        return False
    return _content(read_message(left)) == _content(read_message(right))


def _content(message: Message) -> tuple[str, list[Json]]:
    return message.role, [(part.kind, part.value) for part in message.parts if part.kind != "reasoning"]


def shared_start(old: list[Json], new: list[Json]) -> int:
    if new[: len(old)] == old:
        return len(old)
    for index, (left, right) in enumerate(zip(old, new, strict=False)):
        if left is not right and not says_the_same(left, right):
            return index
    return min(len(old), len(new))


class Conversations(Detector):
    """It reports nothing, and sets each model call's `earlier`."""

    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._latest: list[CallView] = []
        """The last call of each conversation, the most recent first."""

    def started(self, call: CallView) -> None:
        if call.kind != "model" or not call.request.prompt:
            return
        if (earlier := self._continued(call.request.prompt)) is not None:
            self._latest.remove(earlier.call)
            call.earlier, call.notes, earlier.call.earlier = earlier, earlier.call.notes, None
            earlier.is_handoff = not earlier.is_kept_whole and _is_handoff(earlier, call)
        self._latest = [call, *self._latest[: _CONVERSATIONS_KEPT - 1]]

    def _continued(self, prompt: list[Json]) -> Earlier | None:
        candidates = []
        for call in self._latest:
            candidates.append(Earlier(call, shared_start(call.request.prompt, prompt)))
            if candidates[-1].is_kept_whole:
                return candidates[-1]
        for candidate in candidates:
            old, shared = candidate.call.request.prompt, candidate.shared
            # One-off prompts share a system message or examples, and differ only in their last message.
            if len(old) < 3 or (shared == len(old) - 1 and len(prompt) == len(old)):
                continue
            keeps_last = any(says_the_same(old[-1], message) for message in prompt[-MESSAGES_SEARCHED:])
            if keeps_last or any(read_message(message).role != "system" for message in old[: min(shared, 3)]):
                return candidate
        return None


def _is_handoff(earlier: Earlier, call: CallView) -> bool:
    """The model asked for one, or another step has put its own instructions in front."""
    if any(_HANDS_OFF.search(part.name) for part in earlier.call.reply.of_kind("call")):
        return True
    roles = {read_message(each.request.prompt[0]).role for each in (earlier.call, call)}
    return earlier.shared == 0 and bool(roles & {"system", "developer"}) and earlier.call.steps != call.steps
