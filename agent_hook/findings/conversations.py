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


def is_system(message: Json) -> bool:
    return read_message(message).role in ("system", "developer")


def _content(message: Message) -> tuple[str, list[Json]]:
    return message.role, [(part.kind, part.value) for part in message.parts if part.kind != "reasoning"]


def shared_start(old: list[Json], new: list[Json]) -> int:
    if new[: len(old)] == old:
        return len(old)
    for index, (left, right) in enumerate(zip(old, new, strict=False)):
        if left is not right and not says_the_same(left, right):
            return index
    return min(len(old), len(new))


def compared(old: CallView, prompt: list[Json]) -> Earlier:
    after = shared_start(old.request.prompt, prompt) + 1
    return Earlier(old, after - 1, after + shared_start(old.request.prompt[after:], prompt[after:]))


def keeps_history(earlier: Earlier) -> bool:
    """Every message is still in its place, though a system prompt may have changed."""
    old = earlier.call.request.prompt
    return earlier.is_kept_whole or (earlier.same_until == len(old) and is_system(old[earlier.shared]))


class Conversations(Detector):
    """It reports nothing, and sets each model call's `earlier`."""

    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._latest: list[CallView] = []
        """The last call of each conversation, the most recent first."""
        self._of_all_runs: list[CallView] = run.memories.setdefault("conversations", [])

    def started(self, call: CallView) -> None:
        if call.kind != "model" or not (prompt := call.request.prompt):
            return
        earlier = self._continued(prompt, call.lane) if self._latest else self._continued_from_another_run(prompt)
        if earlier is not None:
            call.earlier, call.notes, earlier.call.earlier = earlier, earlier.call.notes, None
            earlier.is_handoff = not earlier.is_kept_whole and _is_handoff(earlier, call)
        for latest in (self._latest, self._of_all_runs):
            others = [each for each in latest if earlier is None or each is not earlier.call]
            latest[:] = [call, *others[: _CONVERSATIONS_KEPT - 1]]

    def _continued_from_another_run(self, prompt: list[Json]) -> Earlier | None:
        """Only by a longer prompt that keeps its history."""
        for call in self._of_all_runs:
            old = call.request.prompt
            if len(old) < len(prompt) and says_the_same(old[-1], prompt[len(old) - 1]):
                earlier = compared(call, prompt)
                if keeps_history(earlier):
                    earlier.is_in_another_run = True
                    return earlier
        return None

    def _continued(self, prompt: list[Json], lane: object) -> Earlier | None:
        candidates = []
        for call in self._latest:
            candidates.append(compared(call, prompt))
            if candidates[-1].is_kept_whole:
                return candidates[-1]
        for candidate in (each for each in candidates if each.call.lane is lane):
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
    has_instructions = any(is_system(each.request.prompt[0]) for each in (earlier.call, call))
    return earlier.shared == 0 and has_instructions and earlier.call.steps != call.steps
